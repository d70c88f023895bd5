/* The signals that anyone may listen to. */
#pragma once

#include "daemon/bus/service.h"

Broadcasts *broadcasts_new(Bus *bus);
void broadcasts_free(Broadcasts *broadcasts);
/* The bus has gone, and with it all that it kept of ours. */
void broadcasts_reset(Broadcasts *broadcasts);

void broadcast_leader(Bus *bus);
void broadcast_state(Bus *bus);
/* A hold of this host has changed, and with it perhaps who wins an election. */
void broadcast_hold(Bus *bus, const HoldStatus *status);
/* Takes NULL, as NodeClient.event does. */
void broadcast_event(Bus *bus, const Event *event);
