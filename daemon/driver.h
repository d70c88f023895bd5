/* Runs a node on the event loop: flushes it when input has run dry, and at its deadlines. */
#pragma once

#include "daemon/net/net.h"
#include "daemon/store/store.h"

typedef struct DriverHooks {
    void *userdata;
    /* Each may be NULL. If the first returns false there is no flush, and it may have freed the driver. */
    bool (*before_flush)(void *userdata);
    void (*after_flush)(void *userdata);
    void (*log)(void *userdata, int priority, const char *topic, const char *text);
    void (*halt)(void *userdata, NodeHalt why, const char *text);
} DriverHooks;

typedef struct Driver {
    Node *node;
    /* NULL until the caller sets them; the driver then owns them. */
    Net *net;
    Store *store;

    DriverHooks hooks;
    sd_event_source *flush_source, *timer;
    uint64_t woken_usec;    /* 0 unless a flush is due */
    uint64_t deadline_usec; /* the node's */
    uint64_t armed_usec;    /* the timer's, which may be earlier */
} Driver;

/* Gives the node a fresh seed. */
int driver_new(sd_event *event, const NodeConfig *config, const DriverHooks *hooks, Driver **ret_driver);
void driver_free(Driver *driver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Driver, driver_free)

void driver_wake(Driver *driver);
