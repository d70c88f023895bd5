/* Follows a hold by the status packets on its fd, and feeds a guard with what it hears. That needs no bus,
 * and the fd outlives a restart of the daemon. Silence needs no handling: the guard's deadline passes. */
#pragma once

#include "cli/guard/guard.h"

typedef struct HoldClient {
    Guard *guard;
    bool steps_down; /* whether to heed a request to */
    uint64_t token;  /* once granted */
    bool hung_up;    /* there is nothing left to release */
    sd_event_source *source;
} HoldClient;

/* The hold must have been taken with the option "deadlines". The fd stays the caller's. */
int hold_client_init(HoldClient *client, sd_event *event, int fd, Guard *guard, bool steps_down);
void hold_client_clear(HoldClient *client);

/* Once the work has ended. Blocks until the daemon answers, through a restart of it or the bus, but no
 * longer than `patience_usec`. If it is not heard, the hold ends a stop allowance after its fd is closed. */
void hold_release(const char *bus_name, const char *hold_path, uint64_t patience_usec);
