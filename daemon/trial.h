/* Tries a cluster key on the network, in memory only, until another host proves that it has the same.
 *
 * An unconfigured host uses a scratch node, so that a failure leaves no trace: no file, no socket, and a node
 * that can still found a cluster. A host that is already looking for a cluster under another key, which no
 * peer has ever accepted, uses its own. */
#pragma once

#include "daemon/daemon.h"

typedef struct Trial {
    Daemon *daemon;
    ClusterKey key;
    GPtrArray *peers; /* NULL-terminated */
    uint64_t started_usec;
    Driver *scratch; /* or NULL */
    Net *net;
    size_t n_writes; /* of the scratch node, not yet reported done */
} Trial;

/* The scratch node, too, calls admin_before_flush(). That ends an accepted trial, so the scratch node
 * never introduces itself to the cluster. */
int trial_new(Daemon *daemon, const ClusterKey *key, Trial **ret_trial);
/* Goes back to the key in force, if there is one. */
void trial_free(Trial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trial, trial_free)

/* Takes NULL. */
void trial_add_peers(Trial *trial, char *const *peers);
bool trial_accepted(const Trial *trial);

/* Why no host has accepted the key that `net` uses: WRONG_PASSWORD or NO_QUORUM. */
Pb__Result__Status trial_explain(const Net *net, uint64_t since_usec, char **ret_message);
