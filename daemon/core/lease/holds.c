/* The holder's side of a lease. A hold's deadline is only ever the send time of a confirmed renewal, or of
 * the request that made it, plus its lease (rule 2). Once lost, it stays lost (rule 6). */
#include "daemon/core/internal.h"

#define RENEWALS_PER_LEASE 5

typedef struct OwnHold {
    HoldStatus status;
    uint64_t lease_usec, stop_allowance_usec;
    uint64_t deadline_usec; /* also while it waits */
    uint64_t release_usec;  /* when we let go of it unasked */
    bool has_owner;         /* someone hears of its changes */
    bool abandoned, releasing;
    bool awaits_renewal; /* granted, but with no deadline in the future to announce */
} OwnHold;

typedef struct Confirmation {
    uint64_t sent_usec, index;
} Confirmation;

typedef struct Release {
    Node *node;
    uint64_t id;
    NodeReply reply;
    void *userdata;
    GList link;
} Release;

void holds_init(Holds *holds) {
    *holds = (Holds){
        .own = id_tree_new(g_free),
        .touched = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .confirmations = g_array_new(FALSE, FALSE, sizeof(Confirmation)),
        .renew_usec = NEVER,
    };
}

void holds_done(Holds *holds) {
    while (holds->releases.head)
        g_free(g_queue_pop_head_link(&holds->releases)->data);
    g_tree_unref(holds->own);
    g_array_unref(holds->touched);
    g_array_unref(holds->confirmations);
}

static OwnHold *own_find(const Node *node, uint64_t id) {
    return g_tree_lookup(node->holds.own, &id);
}

static OwnHold *own_add(Node *node, uint64_t id) {
    OwnHold *own = g_new(OwnHold, 1);
    *own = (OwnHold){.status.id = id, .release_usec = NEVER, .has_owner = true};
    g_tree_insert(node->holds.own, &own->status.id, own);
    return own;
}

GArray *holds_list(const Node *node) {
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    FOREACH_IN_TREE (OwnHold, own, node->holds.own)
        g_array_append_val(ids, own->status.id);
    return ids;
}

void holds_touch(Node *node, uint64_t id) {
    if (node->holds.reconciled)
        g_array_append_val(node->holds.touched, id);
}

/* ---- Releasing ---- */

static void on_released(void *userdata, const Pb__Result *result) {
    g_autofree Release *release = userdata;
    Node *node = release->node;
    OwnHold *own = own_find(node, release->id);
    g_queue_unlink(&node->holds.releases, &release->link);
    if (own && result->status != PB__RESULT__STATUS__OK) {
        own->releasing = false;
        holds_touch(node, release->id);
        node->holds.check_usec = 0;
    }
    if (release->reply)
        release->reply(release->userdata, result);
}

static void send_release(Node *node, OwnHold *own, NodeReply reply, void *userdata) {
    Pb__Op op = PB__OP__INIT, *ops[] = {&op};
    op.type = PB__OP__TYPE__HOLD_RELEASE;
    op.id = own->status.id;
    Pb__Request request = PB__REQUEST__INIT;
    request.ops = ops;
    request.n_ops = 1;
    Release *release = g_new(Release, 1);
    *release = (Release){node, op.id, reply, userdata, .link.data = release};
    g_queue_push_tail_link(&node->holds.releases, &release->link);
    own->releasing = true;
    own->release_usec = 0;
    node_submit(node, &request, on_released, release);
}

void node_hold_release(Node *node, uint64_t id, NodeReply reply, void *userdata) {
    OwnHold *own = own_find(node, id);
    /* A persistent hold of an earlier start is not known until this one has caught up. */
    if (!own && node->started && !node->holds.reconciled)
        own = own_add(node, id);
    if (!own) {
        reply_later(node, reply, userdata, &(Pb__Result)PB__RESULT__INIT);
        return;
    }
    own->has_owner = false;
    send_release(node, own, reply, userdata);
}

void node_hold_abandon(Node *node, uint64_t id) {
    OwnHold *own = own_find(node, id);
    if (!own)
        return;
    own->has_owner = false;
    /* The time is taken at the flush: ours may be stale, and the allowance must not come out short. */
    own->abandoned = true;
    holds_touch(node, id);
    node_wake(node);
}

/* ---- Following the state and the clock ---- */

static bool is_granted(const HoldStatus *status) {
    return status->state == HOLD_HELD || status->state == HOLD_AT_RISK;
}

static uint64_t add_saturating(uint64_t a, uint64_t b) {
    return a > NEVER - b ? NEVER : a + b;
}

/* `hold` is NULL if the state lacks it or, before we have caught up, cannot be trusted to have it. */
static HoldStatus next_status(Node *node, const OwnHold *own, const Hold *hold) {
    HoldStatus status = own->status;
    uint64_t *check_usec = &node->holds.check_usec;
    if (status.state == HOLD_LOST)
        return status;
    if ((node->holds.reconciled && (!hold || hold->revoked)) ||
        (is_granted(&status) && status.deadline_usec <= node->now_usec)) {
        status.state = HOLD_LOST;
        return status;
    }
    if (hold) {
        status.asked = hold->asked;
        if (hold->token != 0 && own->deadline_usec > node->now_usec)
            status.token = hold->token;
        else if (hold->token != 0 && !own->awaits_renewal)
            node->holds.renew_usec = 0;
    }
    if (status.token == 0)
        return status;
    status.deadline_usec = own->deadline_usec;
    bool at_risk = is_due(own->deadline_usec - MIN(own->deadline_usec, own->lease_usec * 2 / 5),
                          node->now_usec, check_usec);
    status.state = at_risk ? HOLD_AT_RISK : HOLD_HELD;
    lower_to(check_usec, own->deadline_usec);
    return status;
}

static void report(Node *node, OwnHold *own, HoldStatus status) {
    const HoldStatus *was = &own->status;
    if (status.state == was->state && status.deadline_usec == was->deadline_usec &&
        status.asked == was->asked)
        return;
    bool has_owner = own->has_owner;
    own->status = status;
    own->has_owner &= status.state != HOLD_LOST;
    if (has_owner)
        node->client.hold_changed(node->client.userdata, &status);
}

/* Rule 5. The margin is the sequencer's, and lets a kill at the end of the allowance take effect. */
static void plan_release(Node *node, OwnHold *own) {
    uint64_t allowance_usec = own->stop_allowance_usec;
    if (own->status.token == 0 && (own->abandoned || own->status.state == HOLD_LOST))
        own->release_usec = 0;
    else if (own->abandoned)
        lower_to(&own->release_usec, node->now_usec + allowance_usec + allowance_usec / 50);
    else if (own->status.state == HOLD_LOST)
        lower_to(&own->release_usec,
                 own->status.is_leader
                     ? 0
                     : add_saturating(own->status.deadline_usec,
                                      allowance_usec + (own->lease_usec + allowance_usec) / 50));
}

static void describe(OwnHold *own, const Hold *hold) {
    own->lease_usec = hold->persistent ? 0 : hold->lease_usec;
    own->stop_allowance_usec = hold->stop_allowance_usec;
    own->status.is_leader = hold->queue->kind == PB__KIND__LEADER;
    if (hold->persistent)
        own->deadline_usec = NEVER;
}

static void update(Node *node, uint64_t id) {
    OwnHold *own = own_find(node, id);
    const Hold *hold = node->holds.reconciled ? state_hold(node->state, id) : NULL;
    if (hold && hold->host != node->raft.self)
        hold = NULL;
    /* A revoked hold that we do not know is an earlier start's. Its owner may still run, so it must expire.
     */
    if (!own && (!hold || hold->revoked))
        return;
    if (!own) {
        own = own_add(node, id);
        /* Its caller was told that the outcome is unknown, and so cannot be using it. */
        own->has_owner = hold->persistent || hold->queue->kind == PB__KIND__LEADER;
        own->abandoned = !own->has_owner;
        own->release_usec = own->has_owner ? NEVER : 0;
    }
    if (hold)
        describe(own, hold);

    HoldStatus status = next_status(node, own, hold);
    if (status.is_leader && node->identity.stopping)
        status.state = HOLD_LOST;
    if (status.state == HOLD_LOST && own->has_owner && is_granted(&own->status) && !status.is_leader && hold)
        node_log(node, LOG_WARNING, "hold", "Lost the hold on '%s': %s.", hold->queue->name,
                 hold->revoked ? "it was revoked" : "its lease could not be renewed in time");
    own->awaits_renewal = hold && hold->token != 0 && status.token == 0;
    report(node, own, status);

    if (!node->holds.reconciled)
        return;
    if (!hold) {
        g_tree_remove(node->holds.own, &id);
        return;
    }
    plan_release(node, own);
    if (!own->releasing && is_due(own->release_usec, node->now_usec, &node->holds.check_usec))
        send_release(node, own, NULL, NULL);
}

static void update_all(Node *node) {
    g_autoptr(GArray) ids = holds_list(node);
    node->holds.check_usec = NEVER;
    for (size_t i = 0; i < ids->len; i++)
        update(node, g_array_index(ids, uint64_t, i));
}

/* The request counts as the first renewal: the sequencer times the hold from no earlier than its entry. */
void holds_adopt(Node *node, uint64_t id, uint64_t sent_usec) {
    const Hold *hold = state_hold(node->state, id);
    if (!hold || own_find(node, id))
        return;
    OwnHold *own = own_add(node, id);
    own->deadline_usec = sent_usec + hold->lease_usec;
    describe(own, hold);
    if (hold->revoked)
        own->status.state = HOLD_LOST;
    own->status = next_status(node, own, hold);
    if (!hold->persistent)
        lower_to(&node->holds.renew_usec, sent_usec + hold->lease_usec / RENEWALS_PER_LEASE);
}

void node_hold_restore(Node *node, const HoldStatus *status) {
    if (own_find(node, status->id) || status->state == HOLD_LOST)
        return;
    OwnHold *own = own_add(node, status->id);
    own->status = *status;
    own->deadline_usec = status->deadline_usec;
}

bool node_hold_status(const Node *node, uint64_t id, HoldStatus *ret_status) {
    const OwnHold *own = own_find(node, id);
    if (own)
        *ret_status = own->status;
    return own;
}

void holds_lose_all(Node *node) {
    FOREACH_IN_TREE (OwnHold, own, node->holds.own) {
        HoldStatus status = own->status;
        status.state = HOLD_LOST;
        report(node, own, status);
    }
}

/* ---- Renewing ---- */

void holds_confirm(Node *node, uint64_t sent_usec, uint64_t index) {
    Confirmation confirmation = {sent_usec, index};
    g_array_append_val(node->holds.confirmations, confirmation);
}

/* Rule 3: the entry that it names has been applied, so next_status() sees any end or revocation first. */
static void count_confirmations(Node *node) {
    GArray *confirmations = node->holds.confirmations;
    uint64_t sent_usec = 0;
    /* In no order: a deposed sequencer's may come late, or name an index that the log never reaches. */
    Confirmation *all = (Confirmation *)(void *)confirmations->data;
    for (size_t i = 0; i < confirmations->len; i++)
        if (all[i].index <= node->raft.applied)
            raise_to(&sent_usec, all[i].sent_usec);
    if (sent_usec == 0)
        return;
    size_t n_kept = 0;
    for (size_t i = 0; i < confirmations->len; i++)
        if (all[i].sent_usec > sent_usec)
            all[n_kept++] = all[i];
    g_array_set_size(confirmations, n_kept);
    FOREACH_IN_TREE (OwnHold, own, node->holds.own)
        raise_to(&own->deadline_usec, sent_usec + own->lease_usec);
    node->holds.check_usec = 0;
}

/* Rule 1: one message for all holds. */
static void renew(Node *node) {
    Holds *holds = &node->holds;
    if (!identity_may_ask(node) ||
        (holds->epoch == node->identity.epoch && !node_due(node, holds->renew_usec)))
        return;
    uint64_t shortest_usec = NEVER;
    FOREACH_IN_TREE (OwnHold, own, holds->own)
        if (own->lease_usec != 0 && own->status.state != HOLD_LOST)
            lower_to(&shortest_usec, own->lease_usec);
    holds->epoch = node->identity.epoch;
    holds->renew_usec = NEVER;
    if (shortest_usec == NEVER)
        return;
    /* On a grid, like the heartbeats, so that on the sequencer one round serves both. */
    uint64_t interval_usec = shortest_usec / RENEWALS_PER_LEASE;
    holds->renew_usec = node_after(node, interval_usec - node->now_usec % interval_usec);
    reads_renew(node);
}

void holds_flush(Node *node) {
    Holds *holds = &node->holds;
    const Member *member = identity_member(node);
    if (member && !holds->reconciled) {
        holds->reconciled = true;
        holds->check_usec = holds->renew_usec = 0;
        FOREACH_IN_TREE (Hold, hold, member->holds)
            holds_touch(node, hold->id);
    }
    for (size_t i = 0; i < holds->touched->len; i++)
        update(node, g_array_index(holds->touched, uint64_t, i));
    g_array_set_size(holds->touched, 0);
    if (holds->reconciled)
        count_confirmations(node);
    if (node->now_usec >= holds->check_usec)
        update_all(node);
    lower_to(&node->wake_usec, holds->check_usec);
    renew(node);
}
