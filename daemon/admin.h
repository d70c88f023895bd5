/* What the bus may ask of the daemon beyond the node: the cluster key and how this host comes by it. */
#pragma once

#include "daemon/net/net.h"

typedef struct Admin Admin;

/* Replies come exactly once, and never from within the call. On OK, Result.message is the cluster key as
 * users see it. */

/* Makes a key, founds a cluster and replies once this host serves. On a member it only gives the key. */
void admin_init(Admin *admin, NodeReply reply, void *userdata);
/* Replies once this host serves, or with the reason why it does not: INVALID for a malformed key,
 * WRONG_PASSWORD if the hosts that it heard have another, NO_QUORUM if it heard none or they have no
 * majority, CONFLICT if it is in a cluster with another key. A key that no peer has accepted is not
 * kept. `peers` adds to Peers= and may be NULL. It takes less than the bus's 25 s. */
void admin_join(Admin *admin, const char *key, char *const *peers, NodeReply reply, void *userdata);
void admin_show_key(Admin *admin, NodeReply reply, void *userdata);

/* For explaining why hosts do not meet. */
typedef struct AdminNetwork {
    NetReport report;
    uint64_t listening_usec; /* for beacons, since then; 0 if it is not */
    uint64_t election_timeout_usec;
} AdminNetwork;

AdminNetwork admin_network(const Admin *admin);
