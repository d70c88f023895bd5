/* A group's services as systemd sees them: starts, stops and follows them without ever blocking, through
 * restarts of the bus and of systemd. */
#pragma once

#include "cli/unit/group.h"

#include <systemd/sd-event.h>

typedef struct Services Services;

/* All false and NULL from each order until systemd has answered after it. */
typedef struct ServicesView {
    bool known;
    bool all_stopped;    /* and none has a job */
    bool any_running;    /* or about to, and not yet told to stop */
    bool any_started;    /* likewise, but without those whose start systemd may yet skip */
    const char *ended;   /* one that has stopped or failed, and has no job */
    const char *refused; /* one that the administrator has stopped */

    /* These stay. */
    unsigned n_restarts;   /* automatic ones, of all services, since services_start() */
    const char *restarted; /* the last one */
} ServicesView;

/* `changed` is called from the event loop when there is a new view. */
int services_new(sd_event *event, const Group *group, void (*changed)(void *userdata), void *userdata,
                 Services **ret_services);
void services_free(Services *services);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Services, services_free)

const ServicesView *services_view(const Services *services);

/* Undoes an administrator's stop of this service. */
void services_want(Services *services, const char *service);
void services_start(Services *services);
/* Stops those that were last seen running. Repeat it while the view has any_running. */
void services_stop(Services *services);
