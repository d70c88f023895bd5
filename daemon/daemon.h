/* The daemon's parts, from start to end. */
#pragma once

#include "daemon/bus/bus.h"
#include "daemon/config.h"
#include "daemon/driver.h"
#include "daemon/rotation.h"
#include "daemon/state-directory.h"
#include "daemon/status.h"

typedef struct DaemonOptions {
    char *bus_name;
    char *configuration_directory, *state_directory, *runtime_directory;
} DaemonOptions;

typedef enum DaemonEnd {
    DAEMON_STOPPED,
    DAEMON_FAILED,  /* another start may do better */
    DAEMON_REFUSED, /* none will until someone has corrected a file or upgraded */
    DAEMON_RESTART, /* it has dropped its identity */
} DaemonEnd;

typedef struct Daemon {
    const DaemonOptions *options;
    const Config *config;
    BusConfig bus_config;
    sd_event *event;
    StateDirectory *directory;
    Driver *driver;
    Admin *admin;
    Bus *bus;
    StatusLine status_line;
    KeyRotation rotation;
    uint64_t started_usec;

    bool has_seed;
    ClusterKey seed;

    bool started, stopping;
    char *halt_text; /* NULL until the node halts */
    NodeHalt halt;
} Daemon;

/* SIGTERM and SIGINT must be blocked. Logs the cause of a failure. */
DaemonEnd daemon_run(const DaemonOptions *options, const Config *config);

/* Puts the first key in force and starts the node. Nothing is kept if the network cannot be opened. */
int daemon_start_with_key(Daemon *daemon, const ClusterKey *key, KeyOrigin origin, char *const *peers);
NetKey daemon_net_key(const ClusterKey *key);

/* admin.c */
int admin_new(Daemon *daemon, Admin **ret_admin);
/* Answers the calls that still wait, so it comes before bus_free(). Takes NULL. */
void admin_free(Admin *admin);
/* Around each flush of the daemon's node. The first returns whether the flush may go ahead. */
bool admin_before_flush(Admin *admin);
void admin_after_flush(Admin *admin);
