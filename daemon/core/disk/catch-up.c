/* Bringing up a host whose next entry the sequencer has forgotten (§5.1).
 *
 * The sequencer streams its live state, so it never reads its own disk. The receiver builds a new state
 * and a new snapshot side by side, and switches to them once the snapshot is durable. */
#include "daemon/core/internal.h"

#define PATIENCE_TIMEOUTS 10
#define PATIENCE_TIMEOUTS_MAX 600

typedef struct Stream {
    HostId host;
    uint64_t term, id, index;
    Cursor *cursor; /* NULL once all is sent */
    uint64_t sent, written;
    uint64_t progress_usec, patience_usec;
} Stream;

void catch_up_stream_free(void *stream) {
    cursor_free(((Stream *)stream)->cursor);
    g_free(stream);
}

static void stream_begin(Node *node, Progress *progress, uint64_t patience_usec) {
    Cursor *cursor = snapshot_open(node);
    if (!cursor)
        return;
    Stream *stream = g_new(Stream, 1);
    *stream = (Stream){
        .host = progress->host,
        .term = node->raft.term,
        .id = random_next(&node->seed),
        .index = node->raft.applied,
        .cursor = cursor,
        .progress_usec = node->now_usec,
        .patience_usec = MIN(patience_usec, timeouts(node, PATIENCE_TIMEOUTS_MAX)),
    };
    g_tree_replace(node->snapshots.streams, &stream->host, stream);
    progress->retained = stream->index;
    node_log(node, LOG_INFO, "snapshot", "Sending a snapshot to %s.", host_label(node, stream->host));
    node_wake(node);
}

static void stream_send(Node *node, Stream *stream) {
    while (stream->cursor && stream->sent - stream->written < CHUNKS_IN_FLIGHT) {
        bool last;
        g_autoptr(GBytes) chunk = cursor_next(stream->cursor, snapshot_chunk_bytes(node), &last);
        Pb__SnapshotPart part = PB__SNAPSHOT_PART__INIT;
        part.stream = stream->id;
        part.number = stream->sent++;
        part.chunk = bytes_borrow(chunk);
        route_send(node, stream->host, LANE_BULK, MESSAGE(snapshot_part, SNAPSHOT_PART, &part));
        if (last)
            g_clear_pointer(&stream->cursor, cursor_free);
    }
}

static void feed(Node *node, Progress *progress) {
    Stream *stream = g_tree_lookup(node->snapshots.streams, &progress->host);
    if (!raft_needs_snapshot(&node->raft, progress) || !raft_is_live(&node->raft, progress->host) ||
        (stream && progress->match >= stream->index)) {
        g_tree_remove(node->snapshots.streams, &progress->host);
        progress->retained = 0;
    } else if (!stream) {
        stream_begin(node, progress, timeouts(node, PATIENCE_TIMEOUTS));
    } else if (node_due(node, stream->progress_usec + stream->patience_usec)) {
        stream_begin(node, progress, 2 * stream->patience_usec);
    } else {
        stream_send(node, stream);
    }
}

static void flush_streams(Node *node) {
    GTree *streams = node->snapshots.streams;
    HostId host = 0;
    for (Stream *stream; (stream = tree_node_value(g_tree_upper_bound(streams, &host)));) {
        host = stream->host;
        if (stream->term != node->raft.term || !raft_progress(&node->raft, host))
            g_tree_remove(streams, &host);
    }
    FOREACH_IN_TREE (Progress, progress, node->raft.progress)
        if (progress->retained != 0 || raft_needs_snapshot(&node->raft, progress))
            feed(node, progress);
}

void catch_up_ack(Node *node, HostId from, const Pb__SnapshotAck *ack) {
    Stream *stream = g_tree_lookup(node->snapshots.streams, &from);
    if (!stream || stream->id != ack->stream || ack->written <= stream->written ||
        ack->written > stream->sent)
        return;
    stream->written = ack->written;
    stream->progress_usec = node->now_usec;
}

/* A part may have been lost, and parts are never sent twice. */
void catch_up_route_changed(Node *node, HostId host) {
    g_tree_remove(node->snapshots.streams, &host);
}

static void abandon(Snapshots *snapshots) {
    state_free(snapshots->loader.state);
    snapshots->loader = (Loader){0};
    snapshots->stream = 0;
}

void catch_up_part(Node *node, HostId from, uint64_t term, const Pb__SnapshotPart *part) {
    Snapshots *snapshots = &node->snapshots;
    const ImagePoint *point = &snapshots->loader.point;
    if (!raft_accept_leader(&node->raft, from, term) || node->raft.frozen)
        return;
    if (part->number == 0) {
        if (snapshots->issued - snapshots->done > 2 * (uint64_t)CHUNKS_IN_FLIGHT)
            return;
        abandon(snapshots);
        snapshots->stream = part->stream;
        snapshots->term = term;
        snapshots->received = snapshots->acknowledged = 0;
        snapshots->issued_before = snapshots->issued;
    }
    if (part->stream != snapshots->stream || part->number != snapshots->received)
        return;
    if (loader_add(&snapshots->loader, part->chunk.data, part->chunk.len) < 0 ||
        raft_covers_snapshot(&node->raft, point->index, point->term)) {
        abandon(snapshots);
        return;
    }

    g_clear_pointer(&snapshots->cursor, cursor_free);
    g_autoptr(GBytes) chunk = g_bytes_new(part->chunk.data, part->chunk.len);
    snapshot_write_chunk(node, snapshots->received++ == 0, chunk);
    snapshots->heard_usec = node->now_usec;
    if (snapshots->loader.complete) {
        /* Every record that exists is superseded, and none may be added until the switch. */
        journal_flush(node);
        node->raft.frozen = true;
        snapshot_commit(node, node->raft.log.next_record);
    }
}

static void install(Node *node) {
    Loader *loader = &node->snapshots.loader;
    node_log(node, LOG_INFO, "snapshot", "Caught up from a snapshot at revision %" PRIu64 ".",
             loader->state->revision);
    g_tree_remove_all(node->snapshots.streams);
    raft_install_snapshot(&node->raft, loader->point.index, loader->point.term, &loader->point.voters);
    node->raft.frozen = false;
    node->journal.bytes = 0;
    replica_set_state(node, g_steal_pointer(&loader->state));
    abandon(&node->snapshots);
}

static void flush_arrival(Node *node) {
    Snapshots *snapshots = &node->snapshots;
    if (node->raft.frozen) {
        if (snapshots->done == snapshots->issued)
            install(node);
    } else if (snapshots->term != node->raft.term ||
               node_due(node, snapshots->heard_usec + timeouts(node, PATIENCE_TIMEOUTS_MAX))) {
        abandon(snapshots);
    } else if (snapshots->done > snapshots->issued_before + snapshots->acknowledged &&
               node->raft.leader != 0) {
        Pb__SnapshotAck ack = PB__SNAPSHOT_ACK__INIT;
        ack.stream = snapshots->stream;
        ack.written = snapshots->acknowledged = snapshots->done - snapshots->issued_before;
        route_send(node, node->raft.leader, LANE_URGENT, MESSAGE(snapshot_ack, SNAPSHOT_ACK, &ack));
    }
}

void catch_up_flush(Node *node) {
    if (node->snapshots.loader.state)
        flush_arrival(node);
    flush_streams(node);
}
