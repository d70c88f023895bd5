/* Founding anew is one snapshot that names a new cluster, so a crash leaves the old cluster or the new. */
#include "daemon/core/rescue.h"

#include "daemon/core/internal.h"

#define ABANDONED_USEC (60 * SEC)
/* More than a cluster gives out while one of its hosts falls behind. A backup may be years behind, which
 * the wall clock covers: no cluster averages a million revisions a second. */
#define EPOCH_JUMP (UINT64_C(1) << 36)
/* Allows for the clocks of two hosts being a minute apart. */
#define CLOCK_JUMP (UINT64_C(1) << 26)

static void end_restore(Rescue *rescue) {
    state_free(rescue->restore.state);
    rescue->restore = (Loader){0};
    rescue->restore_id = 0;
}

void rescue_end_backup(Rescue *rescue) {
    g_clear_pointer(&rescue->backup, cursor_free);
    rescue->backup_id = 0;
}

void rescue_done(Rescue *rescue) {
    rescue_end_backup(rescue);
    cursor_free(rescue->cursor);
    end_restore(rescue);
}

static ImagePoint point_after_log(const Node *node) {
    return (ImagePoint){
        .index = node->raft.log.last_index + 1,
        .term = node->raft.term + 1,
        .voters = {.ids = {node->raft.self}, .n = 1},
    };
}

int node_backup_next(Node *node, uint64_t id, BackupPart *ret_part) {
    Rescue *rescue = &node->rescue;
    State *state = node->state;
    if (state->cluster == 0)
        return -ENODATA;
    if (id != 0 && id != rescue->backup_id)
        return -ESTALE;
    if (id == 0) {
        rescue_end_backup(rescue);
        ImagePoint point = point_after_log(node);
        rescue->backup =
            cursor_open_data(state, &point, &(Epoch){state->cluster, state->revision, state->last_id});
        rescue->backup_id = random_next(&node->seed);
        rescue->backup_bytes = state->size_bytes;
    }
    BackupPart part = {.id = rescue->backup_id};
    part.chunk = cursor_next(rescue->backup, 4 * snapshot_chunk_bytes(node), &part.last);
    part.percent =
        part.last ? 100 : MIN(99, cursor_walked_bytes(rescue->backup) * 100 / (rescue->backup_bytes + 1));
    rescue->used_usec = node->now_usec;
    if (part.last)
        rescue_end_backup(rescue);
    *ret_part = part;
    return 0;
}

int node_restore_add(Node *node, uint64_t id, const uint8_t *chunk, size_t size, uint64_t *ret_id) {
    Rescue *rescue = &node->rescue;
    if (rescue->refounding || (id != 0 && id != rescue->restore_id))
        return -ESTALE;
    if (id == 0) {
        end_restore(rescue);
        rescue->restore_id = random_next(&node->seed);
    }
    rescue->used_usec = node->now_usec;
    int r = loader_add(&rescue->restore, chunk, size);
    if (r >= 0 && rescue->restore.state->size_bytes > node->config.max_store_bytes)
        r = -EFBIG;
    if (r < 0)
        end_restore(rescue);
    else
        *ret_id = rescue->restore_id;
    return r;
}

void rescue_tend(Node *node) {
    Rescue *rescue = &node->rescue;
    if ((rescue->backup_id != 0 || rescue->restore_id != 0) &&
        node_due(node, rescue->used_usec + ABANDONED_USEC)) {
        rescue_end_backup(rescue);
        end_restore(rescue);
    }
}

/* The new cluster knows of no hold, and would grant at once what a command here is still using. */
static const Hold *hold_in_use(const Node *node) {
    const Member *member = state_member(node->state, node->raft.self);
    if (!member)
        return NULL;
    FOREACH_IN_TREE (Hold, hold, member->holds) {
        HoldStatus status;
        if (!hold->persistent && node_hold_status(node, hold->id, &status) && !status.is_leader &&
            status.deadline_usec != 0 && status.deadline_usec + hold->stop_allowance_usec > node->now_usec)
            return hold;
    }
    return NULL;
}

static bool is_needed(const Node *node) {
    return node->shown.state == NODE_ONLINE && g_tree_nnodes(node->state->members) > 1;
}

/* It has yet to find out whether its cluster has a majority, or is catching up with one. */
static bool is_arriving(const Node *node) {
    HostId self = node->raft.self, sequencer = node->raft.leader;
    bool has_fellows = state_member(node->state, self) && g_tree_nnodes(node->state->members) > 1;
    return node->shown.state == NODE_JOINING && (has_fellows || (sequencer != 0 && sequencer != self));
}

#define refuse(status, ...) result_fail(result, PB__RESULT__STATUS__##status, __VA_ARGS__)

static bool may_refound(const Node *node, uint64_t restore_id, Pb__Result *result) {
    const Rescue *rescue = &node->rescue;
    const Hold *hold = hold_in_use(node);
    if (!node->started || (restore_id == 0 && node->state->cluster == 0))
        return refuse(NOT_CONFIGURED,
                      "This host has no cluster's data. To start from a backup, run 'coordctl "
                      "init' and then 'coordctl restore'.");
    if (node->halted || node->identity.stopping || !node->journal.awake || is_arriving(node))
        return refuse(BUSY, "The daemon is starting or stopping. Try again shortly.");
    if (restore_id != 0 && (restore_id != rescue->restore_id || !rescue->restore.complete))
        return refuse(INVALID,
                      "The backup is incomplete, or another restore has begun. Nothing was changed.");
    if (restore_id == 0 && node->raft.leader != 0)
        return refuse(CONFLICT, "The cluster has a majority, so there is nothing to recover from.");
    if (is_needed(node))
        return refuse(CONFLICT,
                      "The other hosts would carry on as a second cluster. Stop coord.service on all of "
                      "them first.");
    if (restore_id != 0 && rescue->restore.state->origin != node->state->origin &&
        node->state->size_bytes > 0)
        return refuse(CONFLICT,
                      "The backup is of another cluster, and this one has data of its own. Nothing was "
                      "changed. Restore it on a new cluster.");
    return !hold ||
           refuse(BUSY, "This host still holds '%s'. Stop what runs under it first.", hold->queue->name);
}

void node_refound(Node *node, uint64_t restore_id, NodeReply reply, void *userdata) {
    Rescue *rescue = &node->rescue;
    Pb__Result result = PB__RESULT__INIT;
    if (!may_refound(node, restore_id, &result)) {
        reply_later(node, reply, userdata, &result);
        g_free(result.message);
        return;
    }
    if (restore_id == 0)
        end_restore(rescue);
    rescue->refounding = true;
    rescue->reply = reply;
    rescue->userdata = userdata;
    node_halt(node, NODE_HALT_RESTART, "Founded the cluster anew, with this host as its only member.");
}

/* The full jump is only for a clock that is plainly behind. It takes revisions 19 hours ahead of the clock,
 * where a restore on another cluster, which has only the clock to go by, would not pass them. */
uint64_t rescue_next_revision(uint64_t known_revision, uint64_t wall_usec) {
    return MAX(known_revision + (wall_usec > known_revision ? CLOCK_JUMP : EPOCH_JUMP), wall_usec);
}

static void begin_refounding(Node *node) {
    Rescue *rescue = &node->rescue;
    /* The lost hosts may have committed any entry that we have. */
    node->raft.commit = node->raft.log.last_index;
    node->replica.work_limit = UINT64_MAX;
    replica_apply(node);

    State *state = rescue->restore.state ? rescue->restore.state : node->state;
    uint64_t wall_usec = node->host.wall_usec ? node->host.wall_usec(node->host.userdata) : 0;
    ImagePoint point = point_after_log(node);
    Epoch epoch = {
        .cluster = random_next(&node->seed),
        .revision = rescue_next_revision(MAX(state->revision, node->state->revision), wall_usec),
        .last_id = MAX(MAX(state->last_id, node->state->last_id) + EPOCH_JUMP, wall_usec),
        .founder = node->raft.self,
        .profile = &node->config.profile,
    };
    rescue->cursor = cursor_open_data(state, &point, &epoch);
}

bool rescue_refound(Node *node) {
    Rescue *rescue = &node->rescue;
    Snapshots *snapshots = &node->snapshots;
    if (!rescue->refounding)
        return true;
    while (!rescue->written && snapshots->issued - snapshots->done < CHUNKS_IN_FLIGHT) {
        bool first = !rescue->cursor;
        if (first)
            begin_refounding(node);
        g_autoptr(GBytes) chunk = cursor_next(rescue->cursor, snapshot_chunk_bytes(node), &rescue->written);
        snapshot_write_chunk(node, first, chunk);
        if (rescue->written)
            snapshot_commit(node, node->raft.log.next_record);
    }

    Pb__Result result = PB__RESULT__INIT;
    if (snapshots->done < snapshots->issued) {
        if (!node->identity.stopping && !node->journal.trouble)
            return false;
        result.status = PB__RESULT__STATUS__OUTCOME_UNKNOWN;
        result.message =
            "The disk failed, or the daemon was stopped. Either the old data or the new is in force; "
            "see 'coordctl status'.";
        node->halt_text = "Founding the cluster anew was cut short.";
    }
    rescue->refounding = false;
    reply_later(node, rescue->reply, rescue->userdata, &result);
    return true;
}

void node_reset(Node *node, NodeReply reply, void *userdata) {
    Pb__Result result = PB__RESULT__INIT;
    if (is_needed(node)) {
        result.status = PB__RESULT__STATUS__CONFLICT;
        result.message =
            "This host reaches its cluster, so let it leave in the ordinary way, without --force.";
    } else if (node->started) {
        node_halt(node, NODE_HALT_REMOVED, "This host was told to forget its cluster.");
    }
    reply_later(node, reply, userdata, &result);
}
