/* Holds and their queues: the one mechanism behind locks, elections, /Leader and ephemeral keys.
 *
 * A hold's ID and its token are revisions, so both only rise (P2). A queue exists while it has holds. */
#include "daemon/core/state/internal.h"

const Queue *state_queue(const State *state, Pb__Kind kind, const char *name) {
    return g_tree_lookup(state->queues[kind], name);
}

const Queue *state_queue_after(const State *state, Pb__Kind kind, const char *after) {
    return tree_node_value(g_tree_upper_bound(state->queues[kind], after));
}

const Hold *state_hold(const State *state, uint64_t id) {
    return g_tree_lookup(state->holds, &id);
}

const Hold *state_hold_by_token(const State *state, uint64_t token) {
    return g_tree_lookup(state->grants, &token);
}

const Hold *state_leader(const State *state) {
    const Queue *queue = state_queue(state, PB__KIND__LEADER, "");
    return queue && queue->holders.head ? queue->holders.head->data : NULL;
}

uint64_t hold_span_usec(const Hold *hold) {
    uint64_t usec = hold->lease_usec + hold->stop_allowance_usec;
    return hold->persistent ? NEVER : usec + usec / 50;
}

int compare_spans(const void *a, const void *b) {
    int order = compare_numbers(hold_span_usec(a), hold_span_usec(b));
    return order != 0 ? order : compare_numbers(((const Hold *)a)->id, ((const Hold *)b)->id);
}

void hold_free(void *pointer) {
    Hold *hold = pointer;
    g_bytes_unref(hold->value);
    g_free(hold->command);
    g_free(hold);
}

void queue_free(void *pointer) {
    Queue *queue = pointer;
    g_free(queue->name);
    g_free(queue);
}

static void touch(State *state, const Hold *hold) {
    if (state->hooks.hold_touched)
        state->hooks.hold_touched(state->hooks.userdata, hold);
}

static void add_holder(State *state, Hold *hold, uint64_t token) {
    hold->token = token;
    hold->since_wall_usec = state->wall_usec;
    g_queue_push_tail_link(&hold->queue->holders, &hold->link);
    g_tree_insert(state->grants, &hold->token, hold);
    state->holds_digest += hold->id * token;
}

Hold *hold_insert(State *state, Member *member, Pb__Kind kind, const char *name, const Pb__HoldSpec *spec,
                  ProtobufCBinaryData value, uint64_t id, uint64_t token) {
    Queue *queue = g_tree_lookup(state->queues[kind], name);
    if (!queue) {
        queue = g_new(Queue, 1);
        *queue = (Queue){.kind = kind, .name = g_strdup(name), .slots = MAX(spec->slots, 1)};
        g_tree_insert(state->queues[kind], queue->name, queue);
    }
    Hold *hold = g_new(Hold, 1);
    *hold = (Hold){
        .id = id,
        .queue = queue,
        .host = member->id,
        .pid = spec->pid,
        .command = g_strdup(spec->command),
        .value = g_bytes_new(value.data, value.len),
        .since_wall_usec = state->wall_usec,
        .lease_usec = spec->lease_usec,
        .stop_allowance_usec = spec->stop_allowance_usec,
        .priority = spec->priority,
        .persistent = spec->persistent,
        .shared = spec->shared,
        .link.data = hold,
        .seen_usec = state->now_usec,
    };
    g_tree_insert(state->holds, &hold->id, hold);
    g_tree_insert(member->holds, hold, hold);
    state->holds_digest += id;
    if (token != 0)
        add_holder(state, hold, token);
    else
        g_queue_push_tail_link(&queue->waiters, &hold->link);
    touch(state, hold);
    return hold;
}

/* Returns the queue, unless that has gone with it. */
static Queue *unlink_hold(State *state, Hold *hold) {
    Queue *queue = hold->queue;
    touch(state, hold);
    state->holds_digest -= hold->id + hold->id * hold->token;
    g_queue_unlink(hold->token != 0 ? &queue->holders : &queue->waiters, &hold->link);
    g_tree_remove(state->grants, &hold->token);
    g_tree_remove(state->revoked, &hold->id);
    g_tree_remove(state_member(state, hold->host)->holds, hold);
    g_tree_remove(state->holds, &hold->id);
    if (queue->holders.length + queue->waiters.length > 0)
        return queue;
    g_tree_remove(state->queues[queue->kind], queue->name);
    return NULL;
}

void hold_remove(State *state, Hold *hold) {
    unlink_hold(state, hold);
}

static bool has_room(const Queue *queue, bool shared) {
    const Hold *first = queue->holders.head ? queue->holders.head->data : NULL;
    return !first || (shared ? first->shared : !first->shared && queue->holders.length < queue->slots);
}

static bool is_passed_over(Pb__Kind kind, const Member *member) {
    return member->leaving || (kind == PB__KIND__ELECTION && member->drained);
}

static Hold *next_waiter(const State *state, const Queue *queue) {
    for (GList *link = queue->waiters.head; link; link = link->next) {
        Hold *hold = link->data;
        if (!is_passed_over(queue->kind, state_member(state, hold->host)))
            return hold;
    }
    return NULL;
}

bool queue_admits(const State *state, const Queue *queue, Pb__Kind kind, const Member *member, bool shared) {
    return !is_passed_over(kind, member) &&
           (!queue || (has_room(queue, shared) && !next_waiter(state, queue)));
}

void queue_advance(State *state, Queue *queue) {
    for (Hold *hold; (hold = next_waiter(state, queue)) && has_room(queue, hold->shared);) {
        g_queue_unlink(&queue->waiters, &hold->link);
        add_holder(state, hold, state->revision + 1);
        emit_hold(state, EVENT_GRANTED, hold);
        touch(state, hold);
    }
}

void hold_end(State *state, Hold *hold) {
    if (hold->queue->kind == PB__KIND__KEY) {
        const Object *key = state_object(state, PB__KIND__KEY, hold->queue->name);
        emit_object(state, key, NULL);
        objects_replace(state, key, NULL);
    } else {
        emit_hold(state, hold->token != 0 ? EVENT_RELEASED : EVENT_WITHDRAWN, hold);
    }
    Queue *queue = unlink_hold(state, hold);
    if (queue)
        queue_advance(state, queue);
}

void hold_revoke(State *state, Hold *hold) {
    if (hold->token == 0 || hold->persistent) {
        hold_end(state, hold);
        return;
    }
    if (hold->revoked)
        return;
    hold->revoked = true;
    hold->revoked_usec = state->now_usec;
    g_tree_insert(state->revoked, &hold->id, hold);
    ((Member *)state_member(state, hold->host))->revoked_index = state->index;
    if (hold->queue->kind != PB__KIND__KEY)
        emit_hold(state, EVENT_REVOKED, hold);
    touch(state, hold);
}

void hold_ask(State *state, Hold *hold) {
    if (hold->asked || hold->revoked)
        return;
    hold->asked = true;
    emit_hold(state, EVENT_ASKED, hold);
    touch(state, hold);
}

GArray *member_hold_ids(const Member *member) {
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (int granted = 0; granted <= 1; granted++)
        FOREACH_IN_TREE (Hold, hold, member->holds)
            if ((hold->token != 0) == granted)
                g_array_append_val(ids, hold->id);
    return ids;
}
