/* Sends and hears beacons, with one socket for each interface and family. */
#pragma once

#include "daemon/net/interfaces.h"
#include "daemon/net/keyring.h"
#include "daemon/net/trouble.h"

typedef struct Multicast Multicast;

/* Everything that it is given must outlive it. It has no sockets until multicast_interfaces_changed(). */
Multicast *multicast_new(sd_event *event, Node *node, const NetConfig *config, const Keyring *keyring,
                         const Interfaces *interfaces, Troubles *troubles);
void multicast_free(Multicast *multicast);
/* Failures are only logged, since a cluster works without multicast. */
void multicast_interfaces_changed(Multicast *multicast);
void multicast_announce(Multicast *multicast, const uint8_t *payload, size_t size);
/* When another host's authentic beacon last came, or 0. */
uint64_t multicast_heard_usec(const Multicast *multicast);
