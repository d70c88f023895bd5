#include "daemon/core/internal.h"

void journal_init(Journal *journal) {
    journal->writes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

void journal_done(Journal *journal) {
    g_array_unref(journal->writes);
    g_free(journal->trouble);
}

void journal_touch_vote(Node *node) {
    node->raft.vote_changed = true;
    node_wake(node);
}

static void write_vote(Node *node) {
    PledgeMessage pledge;
    Pb__Vote vote = PB__VOTE__INIT;
    vote.host = node->raft.self;
    vote.machine = node->config.profile.machine;
    vote.incarnation = node->identity.incarnation;
    vote.cluster = node->identity.cluster;
    vote.term = node->raft.term;
    vote.voted_for = node->raft.voted_for;
    vote.pledge = founding_pledge(node, &pledge);
    g_autoptr(GBytes) bytes = message_pack(&vote);
    g_assert(g_bytes_get_size(bytes) <= VOTE_MAX_BYTES);

    uint64_t none = 0;
    g_array_append_val(node->journal.writes, none);
    raft_vote_storing(&node->raft);
    node->disk.write_vote(node->disk.userdata, bytes);
}

/* The vote goes first, so that no entry on disk has a term that the vote lacks. */
void journal_flush(Node *node) {
    if (node->journal.writes->len == 0)
        node->journal.busy_usec = node->now_usec;
    if (node->raft.vote_changed)
        write_vote(node);
    uint64_t number;
    for (GBytes *record; (record = log_make_record(&node->raft.log, node->raft.commit, &number));) {
        g_array_append_val(node->journal.writes, number);
        node->journal.bytes += g_bytes_get_size(record);
        node->disk.write_record(node->disk.userdata, number, record);
        g_bytes_unref(record);
    }
}

void node_disk_done(Node *node, DiskQueue queue, size_t count, uint64_t now_usec) {
    node_enter(node, now_usec);
    if (queue == DISK_QUEUE_SNAPSHOT) {
        node->snapshots.done += count;
        g_assert(node->snapshots.done <= node->snapshots.issued);
        return;
    }
    if (node->halted)
        return;
    node->journal.sync_usec = (3 * node->journal.sync_usec + (node->now_usec - node->journal.busy_usec)) / 4;
    node->journal.busy_usec = node->now_usec;
    GArray *writes = node->journal.writes;
    g_assert(count <= writes->len);
    for (size_t i = 0; i < count; i++) {
        uint64_t number = g_array_index(writes, uint64_t, i);
        if (number == 0)
            raft_vote_stored(&node->raft);
        else
            log_record_stored(&node->raft.log, number);
        node->journal.awake = true;
    }
    g_array_remove_range(writes, 0, count);
}

void node_disk_trouble(Node *node, const char *reason) {
    if (reason && g_strcmp0(reason, node->journal.trouble) != 0)
        node_log(node, LOG_ERR, "disk", "The disk fails, so this host stands aside until it works: %s",
                 reason);
    else if (!reason && node->journal.trouble)
        node_log(node, LOG_NOTICE, "disk", "The disk works again.");
    g_free(node->journal.trouble);
    node->journal.trouble = g_strdup(reason);
    node->shown.stale = true;
    node_wake(node);
}

int node_load_vote(Node *node, const uint8_t *bytes, size_t size) {
    UNPACKED Pb__Vote *vote = pb__vote__unpack(NULL, size, bytes);
    if (!vote || vote->host == 0 || !founding_load(node, vote->pledge))
        return -EBADMSG;
    if (vote->machine != node->config.profile.machine)
        return -ESTALE;
    node->raft.self = vote->host;
    node->raft.term = vote->term;
    node->raft.voted_for = vote->voted_for;
    node->identity.incarnation = vote->incarnation;
    node->identity.cluster = vote->cluster;
    return 0;
}

int node_load_record(Node *node, uint64_t number, const uint8_t *bytes, size_t size) {
    /* The vote is written first, so a log without one has lost it. */
    if (node->raft.self == 0)
        return -EBADMSG;
    int r = log_load_record(&node->raft.log, number, bytes, size, &node->raft.commit);
    if (r < 0)
        return r;
    node->journal.bytes += size;
    node->replica.work_limit = UINT64_MAX;
    replica_apply(node);
    replica_trim(node);
    return 0;
}
