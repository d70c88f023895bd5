/* One entry of Peers=, taken apart. No I/O. */
#pragma once

#include "daemon/net/net.h"

typedef struct PeerName {
    char host[256];  /* as getaddrinfo() takes it */
    Address address; /* the port, or 0 for the default; the IP too, if the host needs no looking up */
} PeerName;

/* Returns what net_peer_problem() does. */
const char *peer_name_parse(const char *text, bool local, PeerName *ret_name);
