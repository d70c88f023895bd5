/* Taking a snapshot, a chunk at a time, so that the disk can drop old records (§5.1). */
#include "daemon/core/internal.h"

void snapshots_init(Snapshots *snapshots) {
    snapshots->streams = id_tree_new(catch_up_stream_free);
}

void snapshots_done(Snapshots *snapshots) {
    g_tree_unref(snapshots->streams);
    cursor_free(snapshots->cursor);
    state_free(snapshots->loader.state);
}

uint64_t snapshot_chunk_bytes(const Node *node) {
    return node->config.snapshot_bytes / 64;
}

Cursor *snapshot_open(Node *node) {
    const Raft *raft = &node->raft;
    if (node->replica.partial || raft->applied == 0)
        return NULL;
    return cursor_open(node->state, &(ImagePoint){
                                        .index = raft->applied,
                                        .term = log_term(&raft->log, raft->applied),
                                        .voters = *log_voters(&raft->log, raft->applied),
                                    });
}

void snapshot_write_chunk(Node *node, bool first, GBytes *chunk) {
    node->snapshots.issued++;
    node->disk.write_chunk(node->disk.userdata, first, chunk);
}

void snapshot_commit(Node *node, uint64_t first_record) {
    node->snapshots.issued++;
    node->disk.commit_snapshot(node->disk.userdata, first_record);
}

void snapshot_flush(Node *node) {
    Snapshots *snapshots = &node->snapshots;
    bool first = !snapshots->cursor;
    if (snapshots->issued - snapshots->done >= CHUNKS_IN_FLIGHT)
        return;
    if (first) {
        /* The state's size keeps the cost of snapshots in proportion to what is written. */
        if (node->journal.bytes < MAX(node->config.snapshot_bytes, node->state->size_bytes) ||
            snapshots->loader.state || !raft_vote_is_stored(&node->raft) ||
            !(snapshots->cursor = snapshot_open(node)))
            return;
        snapshots->first_record = log_first_record_after(&node->raft.log, node->raft.applied);
        node->journal.bytes = 0;
    }

    /* One chunk a flush; its completion brings the next. */
    bool last;
    g_autoptr(GBytes) chunk = cursor_next(snapshots->cursor, snapshot_chunk_bytes(node), &last);
    snapshot_write_chunk(node, first, chunk);
    if (last) {
        snapshot_commit(node, snapshots->first_record);
        g_clear_pointer(&snapshots->cursor, cursor_free);
    }
}

int node_load_chunk(Node *node, const uint8_t *bytes, size_t size) {
    return loader_add(&node->snapshots.loader, bytes, size);
}

int node_load_snapshot_end(Node *node, uint64_t first_record) {
    Loader *loader = &node->snapshots.loader;
    if (!loader->complete || first_record == 0 || node->raft.self == 0)
        return -EBADMSG;
    raft_install_snapshot(&node->raft, loader->point.index, loader->point.term, &loader->point.voters);
    node->raft.log.next_record = first_record;
    node->identity.cluster = loader->state->cluster;
    replica_set_state(node, loader->state);
    *loader = (Loader){0};
    return 0;
}
