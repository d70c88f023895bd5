/* Runs the deadline logic on an event loop, against whatever is being guarded. Feed `deadline` its inputs
 * and then call guard_advance(). */
#pragma once

#include "cli/guard/deadline.h"

#include <systemd/sd-event.h>

/* None of these may block. Work that is over calls deadline_ended(), from within them or later. */
typedef struct GuardWork {
    void *userdata;
    void (*start)(void *userdata);
    void (*terminate)(void *userdata);
    /* Repeated every few milliseconds until the work has ended. */
    void (*kill)(void *userdata);
    void (*release)(void *userdata);
    /* Optional. Runs before each decision, to take in news that has arrived but was not yet dispatched. */
    void (*refresh)(void *userdata);
} GuardWork;

typedef struct Guard {
    Deadline deadline;
    GuardWork work;
    sd_event_source *timer;
    uint64_t kill_interval_usec;
} Guard;

int guard_init(Guard *guard, sd_event *event, uint64_t stop_allowance_usec, const GuardWork *work);
void guard_clear(Guard *guard);
void guard_advance(Guard *guard);
