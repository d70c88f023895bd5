/* The owners of holds, and P1. Each runs a job under the shipped guard, and the job outlasts the owner's
 * belief in the hold: if jobs never overlap, neither do holders. */
#pragma once

#include "cli/guard/deadline.h"
#include "tests/sim/ledger.h"

struct Owner {
    Host *host;
    HostId host_id;
    const Pb__Op *op;  /* that asked for the hold */
    HoldStatus status; /* as last reported */
    uint64_t life;     /* of the daemon that knows it */
    uint64_t known_clock_usec;
    Deadline guard;
    uint64_t alarm_usec;

    bool running, finished;
    bool gone; /* it has released or abandoned the hold, or died */
    bool abandoned;
    uint64_t started_usec, ended_usec; /* of the job, in true time */

    /* By default a job runs until it is killed, and a restarted daemon takes its hold back. */
    uint64_t stop_usec; /* how long the job takes to obey SIGTERM */
    bool forgotten;     /* by the next daemon */
};

Owner *owner_new(const Call *call, uint64_t id);
/* The job is done, or the owner tires of waiting; it releases the hold as soon as its daemon listens. */
void owner_finish(Owner *owner);
/* The owner dies, and its job has the stop allowance. */
void owner_vanish(Owner *owner);
Owner *owner_find(Host *host, uint64_t id); /* among those that are not gone, or NULL */

/* Whether anything still runs under a hold. */
bool owners_rely_on(World *world, const HoldRecord *hold);
void owners_hold_changed(Host *host, const HoldStatus *status);
void owners_check_leader(Host *host);
void owners_check_renewed(Host *host, uint64_t since_clock_usec);
void owners_restore(Host *host);
void owners_die(Host *host);
/* The host that leads at this instant, or NULL. */
Host *owners_leader(World *world);
