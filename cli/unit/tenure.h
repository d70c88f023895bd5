/* One hold, from the queue to its release, with a group's services as the guard's work (lease rule 7).
 *
 * The services are dead in time if any one process is killed or stopped:
 *   the daemon        the guard's deadline passes
 *   systemd, the bus  the guard kills the cgroups itself
 *   the guard         a timer of the kernel's kills it, and its unit's ExecStopPost= kills the cgroups */
#pragma once

#include "cli/guard/deadline.h"
#include "cli/unit/services.h"

typedef struct Tenure Tenure;

typedef struct TenureOwner {
    void *userdata;
    /* The owner may change the group's services, and replace `*services`. */
    const Group *group;
    Services *const *services;
    /* The gates are open. */
    void (*started)(void *userdata);
} TenureOwner;

/* The hold must have been taken with the option "deadlines". The fd is copied. */
int tenure_new(sd_event *event, const TenureOwner *owner, const char *hold_path, int fd, Tenure **ret_tenure);
/* Does not release the hold. */
void tenure_free(Tenure *tenure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tenure, tenure_free)

/* Call it whenever the services' view has changed. */
void tenure_review(Tenure *tenure);
/* While it is running: lets the group's new services start too. */
void tenure_open_gates(Tenure *tenure);
/* Stops the services in their own time. */
void tenure_step_down(Tenure *tenure);

/* Whether the services have been started and not yet told to stop. */
bool tenure_is_running(const Tenure *tenure);
const Deadline *tenure_deadline(const Tenure *tenure);
uint64_t tenure_token(const Tenure *tenure);
/* Once the deadline says "released". Blocks for a short while. */
void tenure_release(Tenure *tenure);

/* A line for the guard's status, and for the journal of each service, where systemctl status shows it. */
void group_announce(const Group *group, int priority, const char *format, ...) G_GNUC_PRINTF(3, 4);
