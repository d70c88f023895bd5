/* Follows one hold that lives by its fd, across restarts of the daemon and the bus, and feeds a guard with
 * what it hears. Silence needs no handling: the guard's deadline passes. */
#pragma once

#include "cli/guard/guard.h"
#include "cli/link.h"

typedef struct HoldClient {
    const char *path;
    Guard *guard;    /* NULL if the hold is only to be released */
    bool steps_down; /* whether to heed Asked */
    uint64_t token;  /* once granted */

    sd_event *event;
    Link *link;
    bool releasing, released;
} HoldClient;

/* Set the first three fields beforehand. */
int hold_client_start(HoldClient *client, sd_event *event, const char *bus_name);
void hold_client_clear(HoldClient *client);
/* Once the work has ended: runs the loop until the daemon confirms, but no longer than `patience_usec`.
 * Unconfirmed, the hold ends a stop allowance after its fd is closed. */
void hold_client_release(HoldClient *client, uint64_t patience_usec);
