/* Watchers, and P5: what they read is compared with the ledger. */
#pragma once

#include "tests/sim/world.h"

typedef struct Watcher {
    Host *host;
    Pb__Kind kind;
    const char *name;
    bool recursive;
    uint64_t pause_usec; /* before each few events */
    Watch *watch;        /* NULL while it has none */
    uint64_t revision;   /* it has had everything up to here, or was told of a gap */
    bool ready;
    unsigned n_events, n_gaps;
} Watcher;

/* It starts at the host's present revision. The name must last. */
Watcher *watcher_new(Host *host, Pb__Kind kind, const char *name, bool recursive, uint64_t pause_usec);
/* Carries on from where it was, on any host. Past the end of that host's history, that counts as a gap. */
void watcher_resume(Watcher *watcher, Host *host);

void watchers_detach(Host *host);
/* No watcher sleeps on an event that its host has. */
void watchers_check_awake(World *world);
