/* The node's side of the disk seam: the vote and the log (journal.c), and snapshots, which are taken
 * (snapshot.c) and sent to hosts that the log no longer reaches (catch-up.c), or make a backup or a new
 * cluster (rescue.c). */
#pragma once

#include "daemon/core/raft/raft.h"
#include "daemon/core/state/image.h"

typedef struct Journal {
    GArray *writes; /* outstanding, oldest first: a record's number, or 0 for the vote */
    uint64_t bytes; /* logged since the last snapshot began */
    bool awake;     /* this start is on disk, so the node may use the network */
    char *trouble;
    uint64_t busy_usec; /* since when the oldest write has been the disk's to do */
    uint64_t sync_usec; /* a moving average */
} Journal;

void journal_init(Journal *journal);
void journal_done(Journal *journal);
/* Something that the vote's file holds has changed. Whatever depends on it waits for raft_vote_is_stored().
 */
void journal_touch_vote(Node *node);
void journal_flush(Node *node);

typedef struct Snapshots {
    uint64_t issued, done; /* operations on the disk's snapshot queue */

    /* Our own. */
    Cursor *cursor;
    uint64_t first_record;

    /* One that is arriving. */
    Loader loader;
    uint64_t term, stream, received, acknowledged;
    uint64_t issued_before; /* its first chunk was the operation after this */
    uint64_t heard_usec;

    GTree *streams; /* those that we send, by host */
} Snapshots;

#define CHUNKS_IN_FLIGHT 4

void snapshots_init(Snapshots *snapshots);
void snapshots_done(Snapshots *snapshots);
uint64_t snapshot_chunk_bytes(const Node *node);
/* At the last applied entry. NULL if one is half applied. */
Cursor *snapshot_open(Node *node);
void snapshot_write_chunk(Node *node, bool first, GBytes *chunk);
void snapshot_commit(Node *node, uint64_t first_record);
void snapshot_flush(Node *node);

void catch_up_part(Node *node, HostId from, uint64_t term, const Pb__SnapshotPart *part);
void catch_up_ack(Node *node, HostId from, const Pb__SnapshotAck *ack);
void catch_up_route_changed(Node *node, HostId host);
void catch_up_flush(Node *node);
void catch_up_stream_free(void *stream);

typedef struct Rescue {
    Cursor *backup;
    uint64_t backup_id, backup_bytes;
    Loader restore;
    uint64_t restore_id;
    uint64_t used_usec;

    bool refounding, written;
    Cursor *cursor;
    NodeReply reply;
    void *userdata;
} Rescue;

void rescue_done(Rescue *rescue);
void rescue_end_backup(Rescue *rescue);
void rescue_tend(Node *node);
/* Where the revisions of a new cluster begin. */
uint64_t rescue_next_revision(uint64_t known_revision, uint64_t wall_usec);
/* For a node that has halted. False while it is still writing a new cluster. */
bool rescue_refound(Node *node);
