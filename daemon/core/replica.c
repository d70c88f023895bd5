/* Applying the log to this host's copy of the state, and telling the client what happened. */
#include "daemon/core/internal.h"

static void on_event(void *userdata, Event *event) {
    history_add(&((Node *)userdata)->history, event);
}

static void on_hold_touched(void *userdata, const Hold *hold) {
    Node *node = userdata;
    if (hold->host == node->raft.self)
        holds_touch(node, hold->id);
    else
        raft_hurry(&node->raft, hold->host, node->state->index);
}

void replica_set_state(Node *node, State *state) {
    rescue_end_backup(&node->rescue);
    state_free(node->state);
    node->state = state ? state : state_new();
    node->state->hooks = (StateHooks){node, on_event, on_hold_touched};
    node->state->members_changed = true;
    state_restart_clocks(node->state, node->now_usec);
    history_reset(&node->history, node->state->revision);
    node->replica.partial = false;
    node->replica.reloaded = true;
    node->replica.work_limit = node->state->work;
    node->holds.reconciled = false;
}

static void compare_digests(Node *node) {
    Replica *replica = &node->replica;
    if (replica->diverged || replica->partial || replica->check_index == 0 ||
        replica->check_index != node->raft.applied || replica->check_digest == state_digest(node->state))
        return;
    replica->diverged = node->shown.stale = true;
    node_log(node, LOG_CRIT, "diverged",
             "This host's data differs from the sequencer's at revision %" PRIu64
             ". That means faulty memory or a bug. Take a backup on each host, and report it.",
             node->state->revision);
}

void replica_heard_digest(Node *node, uint64_t index, uint64_t digest) {
    if (node->replica.check_index > node->raft.applied)
        return;
    node->replica.check_index = index;
    node->replica.check_digest = digest;
    compare_digests(node);
}

void replica_apply(Node *node) {
    Raft *raft = &node->raft;
    Replica *replica = &node->replica;
    while (raft->applied < raft->commit && !replica->too_old) {
        GBytes *command = log_entry(&raft->log, raft->applied + 1)->command;
        if (node->state->work > replica->work_limit)
            break;
        int r = command ? state_apply(node->state, command, raft->applied + 1, node->now_usec,
                                      replica->work_limit)
                        : 0;
        replica->too_old = r == -EPROTONOSUPPORT;
        replica->partial = r < 0;
        if (r < 0)
            break;
        raft->applied++;
        node->state->work++;
        compare_digests(node);
    }
    if (!replica->partial && raft->digest_index != raft->applied) {
        raft->digest_index = raft->applied;
        raft->digest = state_digest(node->state);
    }
}

static bool has_member_named(const State *state, const char *name) {
    FOREACH_IN_TREE (Member, member, state->members)
        if (g_str_equal(member->profile.name, name))
            return true;
    return false;
}

static void log_member_event(Node *node, const Event *event) {
    if (event->object->kind != PB__KIND__MEMBER || event->type == EVENT_CHANGED || !node->identity.registered)
        return;
    /* A host that was wiped joins anew before its old self is dropped. */
    if (event->type == EVENT_LEFT && has_member_named(node->state, event->host_name))
        node_log(node, LOG_INFO, "member", "A former %s has left; another host of that name stays.",
                 event->host_name);
    else
        node_log(node, event->type == EVENT_OFFLINE ? LOG_WARNING : LOG_INFO, "member", "%s %s %s.",
                 event->host_name, event->type == EVENT_JOINED || event->type == EVENT_LEFT ? "has" : "is",
                 event_type_name(event->type));
}

void replica_flush(Node *node) {
    Replica *replica = &node->replica;
    replica_apply(node);
    if (replica->too_old) {
        node_halt(node, NODE_HALT_TOO_OLD,
                  "The log has a command that this version cannot apply. Upgrade coord.");
        return;
    }
    /* The rest waits until the caller has seen to its sockets. */
    if (node->raft.applied < node->raft.commit)
        node_after(node, 0);

    if (replica->reloaded || replica->published + 1 < node->history.first) {
        replica->reloaded = false;
        replica->published = node->history.last;
        identity_look_for_twin(node);
        node->client.event(node->client.userdata, NULL);
    }
    for (Event event; history_event(&node->history, replica->published + 1, &event); replica->published++) {
        log_member_event(node, &event);
        if (event.object->kind == PB__KIND__MEMBER)
            identity_look_for_twin(node);
        node->client.event(node->client.userdata, &event);
    }
    history_flush(&node->history);
}

/* Keeps a tail for hosts that are briefly away, and more for live ones that are behind, up to the point
 * where a snapshot is cheaper. */
void replica_trim(Node *node) {
    Log *log = &node->raft.log;
    uint64_t state_bytes = node->state->size_bytes, unit_bytes = node->config.snapshot_bytes;
    uint64_t tail_bytes = MAX(unit_bytes / 16, state_bytes / 64),
             most_bytes = MAX(unit_bytes * 8, state_bytes);
    uint64_t applied = node->raft.applied, index = log->base_index;
    if (log_bytes(log, index, applied) <= tail_bytes)
        return;
    uint64_t needless = raft_needless_index(&node->raft);
    /* What a slow disk has yet to store must stay, and would be walked again at every flush. */
    while (index < log->stored &&
           log_bytes(log, index, applied) > (index < needless ? tail_bytes : most_bytes))
        index++;
    log_forget(log, index);
}
