/* The client seam on the system bus. It decodes, authorises, calls the node and replies. */
#pragma once

#include "daemon/admin.h"

#include <systemd/sd-event.h>

typedef struct Bus Bus;

typedef struct BusConfig {
    const char *name;              /* "org.coord", or "org.coord.INSTANCE" */
    const char *runtime_directory; /* where the owners of holds outlast a restart of the daemon */
    uint64_t lease_usec;           /* Lease=: the default for elections */
} BusConfig;

/* Call it between loading the node and starting it: it calls node_set_client() and restores holds, with
 * the fds from sd_listen_fds(). It owns the name when it returns, and reconnects by itself if the bus
 * restarts. The configuration must outlive it. Logs the cause of a failure. */
int bus_new(sd_event *event, Node *node, Admin *admin, const BusConfig *config, Bus **ret_bus);
/* Before node_free(). Sends what is queued, and leaves holds for the next start. Takes NULL. */
void bus_free(Bus *bus);
