/* The latest events, and the watches that read them (P5). */
#pragma once

#include "daemon/core/node.h"
#include "daemon/core/state/state.h"

/* An event in little room. Most are of keys and counters, and need no `details`. */
typedef struct Remembered {
    Object *object;
    Event *details;
    EventType type;
} Remembered;

typedef struct History {
    Remembered *ring;
    uint64_t first, last; /* revisions; it is empty if first > last */
    uint64_t bytes;
    size_t n_watches;
    GTree *topics[N_KINDS][2]; /* the watches by name: plain and recursive */
    GQueue woken;              /* of Watch */
} History;

void history_init(History *history);
void history_done(History *history);
/* Forgets everything. The next event follows `revision`, and any watch that is not there yet has a gap. */
void history_reset(History *history, uint64_t revision);
/* Takes over the event's object and host name. */
void history_add(History *history, const Event *event);
/* False if it has been forgotten. */
bool history_event(const History *history, uint64_t revision, Event *ret_event);
/* Tells the watches that have something new. */
void history_flush(History *history);
