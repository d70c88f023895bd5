/* A job that starts at most once for each tick, on any host, and never beside an earlier run.
 *
 * A key holds the record of the last run. A host takes the job's lock, and then claims the tick by
 * compare-and-set on that record, whose tick only ever rises. Functions that return int return a status. */
#pragma once

#include "cli/call.h"

#define TICK_RUNNING "running"
#define TICK_TIMER_FAMILY "coord.timer"

typedef struct Tick {
    /* The job has the lock FAMILY.NAME and the key /FAMILY/NAME. */
    const char *family, *name;
    uint64_t tick_usec;     /* wall clock; 0 for a run on request, which only takes the lock */
    uint64_t patience_usec; /* for a daemon and a majority */
    void (*add_hold_options)(Call *call, const void *userdata);
    const void *userdata;

    /* After tick_claim(), either a phrase that says why the job must not start, */
    char *skipped;
    /* or the reply that has the hold and its fd. */
    Call hold;
    json_object *record;
    uint64_t version; /* of the key */
} Tick;

void tick_clear(Tick *tick);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tick, tick_clear)

int tick_claim(Tick *tick);
/* Adds the result to the record, unless a later run has replaced that. */
void tick_finish(Tick *tick, const char *result);

/* The record that a key's value holds: tick_usec, host, token, started_usec, ended_usec and result. It is
 * empty if the value is anything else. */
json_object *tick_parse_record(const void *value, size_t size);
