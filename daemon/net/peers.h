/* Turns Peers= into addresses for the node, and keeps them current. Names are looked up on threads. */
#pragma once

#include "daemon/net/net.h"

typedef struct Peers Peers;

Peers *peers_new(sd_event *event, Node *node, const NetConfig *config);
/* Does not wait for a name server. */
void peers_free(Peers *peers);
/* As net_add_peers(). */
void peers_add(Peers *peers, char *const *texts);
/* Looks the names up again, as the network has changed. */
void peers_refresh(Peers *peers);
