/* The peer seam: links that behave like TCP connections with two lanes, and multicast that does not. */
#pragma once

#include "tests/sim/world.h"

Net *net_new(void);
void net_free(Net *net);

void net_attach(Host *host);
/* Tells the node its address and, without multicast, every host's as its peers. */
void net_configure(Host *host);
void net_daemon_ended(Host *host);

/* Packets from one host to the other vanish, or pass again. */
void net_set_cut(Host *from, Host *to, bool cut);
void net_cut(Host *a, Host *b); /* both ways */
void net_isolate(Host *host);
void net_heal(World *world);
/* For how long nothing has been able to pass from one host to the other. */
uint64_t net_cut_for_usec(const Host *from, const Host *to);

/* Each end learns that its links to the other are gone, and what was under way is lost. */
void net_reset(Host *a, Host *b);
/* Links that used the old address fall silent. */
void net_move(Host *host, const Address *address);
/* Some beacon of the past arrives once more. */
void net_replay_beacon(Host *to);
/* One host's open link to the other, as the receiver numbers it, or 0. */
LinkId net_link(const Host *from, const Host *to);
