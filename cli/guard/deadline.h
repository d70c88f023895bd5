/* When the work under a hold may start, must be told to stop, and must be dead (lease rules 2 and 5 to 7).
 *
 * A pure state machine: it has no I/O and no clock, and does not know whether the work is a process tree,
 * a unit or a simulation. Feed it inputs, then call deadline_step() until that returns DEADLINE_IDLE, and
 * come back no later than deadline_next_usec(). All times are CLOCK_BOOTTIME.
 *
 * Each action is returned at most once. Work that was started is released only after deadline_ended(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum DeadlineAction {
    DEADLINE_IDLE,
    DEADLINE_START,
    DEADLINE_TERMINATE, /* ask the work to stop; left out when it is already time to kill */
    DEADLINE_KILL,
    DEADLINE_RELEASE, /* nothing runs any more; the last action */
} DeadlineAction;

/* Why the work was stopped. A later value overrides an earlier one, but the first loss stands. */
typedef enum DeadlineCause {
    DEADLINE_CAUSE_NONE,
    DEADLINE_CAUSE_ASKED,
    DEADLINE_CAUSE_ABORTED,
    DEADLINE_CAUSE_LOST,
    DEADLINE_CAUSE_EXPIRED,
} DeadlineCause;

typedef struct Deadline {
    uint64_t stop_allowance_usec;
    uint64_t deadline_usec; /* 0 until it is granted */
    uint64_t kill_usec;     /* UINT64_MAX until the work has to go */
    DeadlineCause cause;
    bool started, terminated, killed, ended, released;
} Deadline;

Deadline deadline_init(uint64_t stop_allowance_usec);

/* The hold was granted, or renewed, until `deadline_usec` (UINT64_MAX: for good). News that comes after the
 * previous deadline has passed revives nothing. */
void deadline_confirmed(Deadline *deadline, uint64_t deadline_usec, uint64_t now_usec);
/* The hold was revoked or has ended. */
void deadline_lost(Deadline *deadline, uint64_t now_usec);
/* A planned hand-over: the work may take as long as it likes to stop, while renewals go on. */
void deadline_asked(Deadline *deadline);
/* The holder itself gives up: the work has the stop allowance, as after a loss. */
void deadline_aborted(Deadline *deadline, uint64_t now_usec);
/* The last process of the work is gone. */
void deadline_ended(Deadline *deadline);

DeadlineAction deadline_step(Deadline *deadline, uint64_t now_usec);
/* When to step again if no input comes first, or UINT64_MAX. */
uint64_t deadline_next_usec(const Deadline *deadline);
/* Whether the hold has lapsed or was taken away, rather than given up. */
bool deadline_is_lost(const Deadline *deadline);
