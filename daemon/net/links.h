/* All of this host's links: listening, dialling, and keeping strangers within bounds. */
#pragma once

#include "daemon/net/interfaces.h"
#include "daemon/net/keyring.h"
#include "daemon/net/trouble.h"

/* Connections that have yet to prove the key. */
#define LINKS_CALLERS_MAX 64

typedef struct Links Links;

/* Everything that it is given must outlive it. Logs the cause of a failure. */
int links_new(sd_event *event, Node *node, const NetConfig *config, const Keyring *keyring,
              const Interfaces *interfaces, Troubles *troubles, Links **ret_links);
void links_free(Links *links);

/* None of these calls the node. */
void links_dial(Links *links, const Address *address);
void links_send(Links *links, LinkId id, Lane lane, const uint8_t *frame, size_t size);
void links_close(Links *links, LinkId id);
void links_flush(Links *links);
/* When another host last proved the key, or 0. */
uint64_t links_proved_usec(const Links *links);
/* Ends the links whose local address has gone. */
void links_interfaces_changed(Links *links);
