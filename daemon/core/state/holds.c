/* What clients can do with locks and elections. */
#include "common/names.h"
#include "daemon/core/state/internal.h"

bool call_may_hold(Call *call, const Pb__Op *op) {
    /* A witness runs no work, but it votes, and so needs a slot to reboot. */
    bool is_reboot_slot = op->type == PB__OP__TYPE__HOLD_ACQUIRE && op->kind == PB__KIND__LOCK &&
                          op->hold->persistent && g_str_has_prefix(op->name, REBOOT_LOCK_PREFIX);
    if (call->member->profile.role == ROLE_WITNESS && !is_reboot_slot)
        return call_fail(call, INVALID,
                         "This host is a witness, which holds nothing but reboot slots. Use another host.");
    return !call->member->leaving || call_fail(call, NOT_CONFIGURED, "This host is leaving the cluster.");
}

static bool fail_busy(Call *call, const Pb__Op *op, const Queue *queue) {
    if (!queue || !queue->holders.head)
        return call_fail(call, BUSY, "This host is drained, so it wins no election. Undrain it first.");
    const Hold *holder = queue->holders.head->data;
    return call_fail(call, BUSY, "The %s '%s' is held on %s. Wait for it, or try again later.",
                     kind_name(op->kind), op->name, state_member(call->state, holder->host)->profile.name);
}

/* In front of those of lower priority, and behind all others. */
static void take_place(Hold *hold) {
    GQueue *waiters = &hold->queue->waiters;
    GList *before = hold->link.prev;
    while (before && ((Hold *)before->data)->priority < hold->priority)
        before = before->prev;
    g_queue_unlink(waiters, &hold->link);
    g_queue_insert_after_link(waiters, before, &hold->link);
}

bool op_hold_acquire(Call *call, const Pb__Op *op) {
    State *state = call->state;
    const Queue *queue = state_queue(state, op->kind, op->name);
    if (!call_may_hold(call, op) || !call_authorize(call, op->kind, op->name, queue))
        return false;
    if (queue && queue->slots != MAX(op->hold->slots, 1))
        return call_fail(call, CONFLICT, "The %s '%s' is in use with %u slots. Ask for the same number.",
                         kind_name(op->kind), op->name, queue->slots);
    bool granted = queue_admits(state, queue, op->kind, call->member, op->hold->shared);
    if (op->try_once && !granted)
        return fail_busy(call, op, queue);

    if (*call->request->new_password_hash && !queue && !state_object(state, op->kind, op->name)) {
        Object *record = call_next_version(call, op->kind, op->name, (ProtobufCBinaryData){0}, NULL);
        call_protect(call, record);
        call_change(call, NULL, record, NULL);
        if (!call_keep(call))
            return false;
    }

    uint64_t id = state->revision + 1;
    Hold *hold =
        hold_insert(state, call->member, op->kind, op->name, op->hold, op->value, id, granted ? id : 0);
    hold->uid = call->request->uid;
    g_array_append_val(call->holds, id);
    emit_hold(state, granted ? EVENT_GRANTED : EVENT_QUEUED, hold);
    if (!granted && op->kind == PB__KIND__ELECTION) {
        take_place(hold);
        queue_advance(state, hold->queue);
    }
    return true;
}

static bool fail_not_owner(Call *call) {
    return call_fail(call, NOT_OWNER, "Only the user and host that took a hold may change it.");
}

bool op_hold_release(Call *call, const Pb__Op *op) {
    Hold *hold = g_tree_lookup(call->state->holds, &op->id);
    if (hold && hold->host != call->member->id)
        return fail_not_owner(call);
    if (hold)
        hold_end(call->state, hold);
    return true;
}

bool op_hold_set_value(Call *call, const Pb__Op *op) {
    Hold *hold = g_tree_lookup(call->state->holds, &op->id);
    if (!hold || hold->revoked)
        return call_fail(call, STALE_TOKEN, "The hold has ended. Acquire it again.");
    if (hold->host != call->member->id || hold->uid != call->request->uid ||
        hold->queue->kind == PB__KIND__LEADER)
        return fail_not_owner(call);
    if (hold->queue->kind == PB__KIND__KEY)
        return call_fail(call, INVALID, "This hold keeps an ephemeral key. Set the key instead.");
    g_bytes_unref(hold->value);
    hold->value = g_bytes_new(op->value.data, op->value.len);
    emit_hold(call->state, EVENT_CHANGED, hold);
    return true;
}

static bool fail_not_held(Call *call, const Pb__Op *op) {
    return call_fail(call, NOT_FOUND, "The %s '%s' has no such holder.", kind_name(op->kind), op->name);
}

bool op_hold_break(Call *call, const Pb__Op *op) {
    if (!call->request->force)
        return call_fail(call, DENIED, "Breaking a hold needs the permission org.coord.override.");
    const Queue *queue = state_queue(call->state, op->kind, op->name);
    if (!queue)
        return fail_not_held(call, op);

    /* Listed first, because ending one may grant the next, who is not meant. */
    g_autoptr(GPtrArray) broken = g_ptr_array_new();
    Hold *named = g_tree_lookup(call->state->holds, &op->id);
    if (named && named->queue == queue)
        g_ptr_array_add(broken, named);
    for (GList *link = queue->holders.head; link && op->id == 0; link = link->next)
        g_ptr_array_add(broken, link->data);
    for (size_t i = 0; i < broken->len; i++)
        hold_revoke(call->state, broken->pdata[i]);
    return broken->len > 0 || fail_not_held(call, op);
}

static bool holds_on(const Queue *queue, HostId host) {
    for (const GList *link = queue->holders.head; link; link = link->next)
        if (((const Hold *)link->data)->host == host)
            return true;
    return false;
}

bool op_hold_move(Call *call, const Pb__Op *op) {
    Queue *queue = g_tree_lookup(call->state->queues[op->kind], op->name);
    if (!call_may_change(call, op->kind, op->name))
        return false;
    if (!queue)
        return fail_not_held(call, op);
    if (holds_on(queue, op->id))
        return true;

    Hold *next = NULL;
    for (GList *link = queue->waiters.head; link && !next; link = link->next) {
        Hold *waiter = link->data;
        const Member *member = state_member(call->state, waiter->host);
        if ((op->id == 0 ? !holds_on(queue, member->id) : op->id == member->id) && !member->drained &&
            member->presence != PRESENCE_OFFLINE)
            next = waiter;
    }
    if (!next)
        return call_fail(
            call, NOT_FOUND,
            "The %s '%s' has no candidate on %s that is online and not drained. Start one there.",
            kind_name(op->kind), op->name, op->id == 0 ? "another host" : "that host");
    /* Nobody may overtake it now, least of all the old holder when it queues again. */
    next->priority = INT32_MAX;
    g_queue_unlink(&queue->waiters, &next->link);
    g_queue_push_head_link(&queue->waiters, &next->link);
    for (GList *link = queue->holders.head; link; link = link->next)
        hold_ask(call->state, link->data);
    queue_advance(call->state, queue);
    return true;
}
