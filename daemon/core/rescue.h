/* Backups, and founding the cluster anew from one or from this host's replica. */
#pragma once

#include "daemon/core/node.h"

/* One backup and one restore can be under way at a time. Each has a random ID: pass 0 to begin, which ends
 * any other. One that is left alone for a minute ends too, and its ID then gives -ESTALE. */

typedef struct BackupPart {
    uint64_t id;
    GBytes *chunk; /* the caller's */
    unsigned percent;
    bool last;
} BackupPart;

/* The keys, counters and passwords as they were when the backup began. Holds, ephemeral keys, members and
 * the cluster key are left out. Returns -ENODATA if this host has no copy of a cluster's data. */
int node_backup_next(Node *node, uint64_t id, BackupPart *ret_part);
/* Only builds a state in memory. Returns -EBADMSG, or -EFBIG past MaxStoreSize=. */
int node_restore_add(Node *node, uint64_t id, const uint8_t *chunk, size_t size, uint64_t *ret_id);

/* Makes this host the only member of a new cluster, with the data of a complete restore or, for an ID of 0,
 * its own. Tokens, revisions and IDs jump past all that the old cluster can have given out. After an OK
 * reply, the node halts with NODE_HALT_RESTART. */
void node_refound(Node *node, uint64_t restore_id, NodeReply reply, void *userdata);
/* Halts with NODE_HALT_REMOVED without telling the cluster, for a host that cannot reach it. */
void node_reset(Node *node, NodeReply reply, void *userdata);
