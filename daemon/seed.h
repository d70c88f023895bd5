/* The key file, /etc/coord/key. It only seeds: the key in force is in the state directory. */
#pragma once

#include "daemon/membership.h"

/* Returns 1 with the key, 0 if there is no key file, or an error with `ret_problem`. */
int seed_read(const char *configuration_directory, ClusterKey *ret_key, char **ret_problem);
/* Whether this host has left the seed's cluster, and must not slip back into it. */
bool seed_is_spent(const ClusterKey *seed, const Membership *membership);
