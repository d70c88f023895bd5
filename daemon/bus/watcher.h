/* A watch as its client has it: the current state if it asked for that, then events, as fast as it reads. */
#pragma once

#include "daemon/bus/call.h"

typedef struct Watcher Watcher;

/* Makes the call start a watch on its kind and name. */
int watcher_decode(Call *call);
Watcher *watcher_find(const Bus *bus, uint64_t id);
void watcher_free(Watcher *watcher);
/* This host has lost or regained the majority. */
void watchers_see_quorum(Bus *bus);
