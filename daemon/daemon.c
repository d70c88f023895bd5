#include "daemon/daemon.h"

#include "common/clock.h"
#include "daemon/log.h"
#include "daemon/seed.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#define TRIM_HEAP_EVERY_USEC (3 * SEC)

NetKey daemon_net_key(const ClusterKey *key) {
    G_STATIC_ASSERT(NET_KEY_BYTES == CLUSTER_KEY_BYTES);
    NetKey net_key;
    memcpy(net_key.bytes, key->bytes, sizeof net_key.bytes);
    return net_key;
}

static bool before_flush(void *userdata) {
    Daemon *daemon = userdata;
    return admin_before_flush(daemon->admin);
}

static void after_flush(void *userdata) {
    Daemon *daemon = userdata;
    admin_after_flush(daemon->admin);
    key_rotation_tend(&daemon->rotation, daemon->directory, daemon->driver);
    status_line_update(&daemon->status_line, daemon->driver->node);
}

static void on_log(void *userdata, int priority, const char *topic, const char *text) {
    log_topic(priority, topic, "%s", text);
}

static void on_halt(void *userdata, NodeHalt why, const char *text) {
    Daemon *daemon = userdata;
    daemon->halt = why;
    g_free(daemon->halt_text);
    daemon->halt_text = g_strdup(text ?: "");
    sd_event_exit(daemon->event, 0);
}

/* Whether the damage is on the disk or was only in a read is for the next load to find out. */
static void on_damaged_log(void *userdata) {
    Daemon *daemon = userdata;
    log_topic(LOG_ERR, "damage", "The log in %s turned out to be damaged while it was written.",
              daemon->directory->path);
    sd_event_exit(daemon->event, FILE_DAMAGED);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *userdata) {
    Daemon *daemon = userdata;
    if (daemon->stopping)
        return 0;
    daemon->stopping = true;
    sd_notify(0, "STOPPING=1");
    if (!daemon->started)
        return sd_event_exit(daemon->event, 0);
    node_stop(daemon->driver->node);
    driver_wake(daemon->driver);
    return 0;
}

/* malloc gives back only the top of its heap unasked, and a burst leaves holes all over it. */
static int on_trim_heap(sd_event_source *source, uint64_t usec, void *userdata) {
    malloc_trim(0);
    sd_event_source_set_time_relative(source, TRIM_HEAP_EVERY_USEC);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int open_net(Daemon *daemon, const ClusterKey *key) {
    NetKey net_key = daemon_net_key(key);
    return net_new(daemon->event, daemon->driver->node, &daemon->config->net, &net_key, &daemon->driver->net);
}

static int start_node(Daemon *daemon) {
    Driver *driver = daemon->driver;
    Membership *membership = &daemon->directory->membership;
    int r = store_start(driver->store, daemon->event, on_damaged_log, daemon);
    if (r < 0) {
        log_topic(LOG_ERR, "disk", "Cannot start the disk threads: %s", g_strerror(-r));
        return r;
    }
    for (size_t i = 0; i < MEMBERSHIP_PEERS_MAX && *membership->peers[i]; i++)
        net_add_peers(driver->net, (char *[]){membership->peers[i], NULL});

    /* A joined key is some other host's too, whatever ExpectHosts=1 says. */
    if (membership->lost_data || (membership->origin == KEY_JOIN && daemon->config->node.expect_hosts == 1))
        node_forbid_founding(driver->node);
    node_start(driver->node, membership_is_founder(membership), boottime_usec());
    key_rotation_apply(membership, driver->net);
    daemon->started = true;
    daemon->started_usec = boottime_usec();
    driver_wake(driver);
    return 0;
}

int daemon_start_with_key(Daemon *daemon, const ClusterKey *key, KeyOrigin origin, char *const *peers) {
    Driver *driver = daemon->driver;
    int r = open_net(daemon, key);
    if (r >= 0)
        r = state_directory_adopt(daemon->directory, key, origin, peers);
    if (r < 0) {
        g_clear_pointer(&driver->net, net_free);
        return r;
    }

    net_add_peers(driver->net, peers);
    r = state_directory_load(daemon->directory, driver->node, &driver->store);
    if (r >= 0)
        r = start_node(daemon);
    if (r < 0)
        sd_event_exit(daemon->event, r);
    return r;
}

static int load_once(Daemon *daemon) {
    g_clear_pointer(&daemon->driver, driver_free);
    DriverHooks hooks = {daemon, before_flush, after_flush, on_log, on_halt};
    int r = driver_new(daemon->event, &daemon->config->node, &hooks, &daemon->driver);
    if (r < 0)
        log_topic(LOG_ERR, "setup", "Cannot create the node: %s", g_strerror(-r));
    if (r < 0 || daemon->directory->membership.origin == KEY_NONE)
        return r;
    return state_directory_load(daemon->directory, daemon->driver->node, &daemon->driver->store);
}

static int load(Daemon *daemon) {
    int r = load_once(daemon);
    return r == -EAGAIN ? load_once(daemon) : r;
}

/* A seed that is malformed stops only a host that has no other key. A wrong seed can be corrected for as long
 * as it has not led to a cluster. */
static int apply_seed(Daemon *daemon) {
    const Membership *membership = &daemon->directory->membership;
    const char *folder = daemon->options->configuration_directory;
    bool has_key = membership->origin != KEY_NONE;
    g_autofree char *problem = NULL;
    int r = seed_read(folder, &daemon->seed, &problem);
    if (r < 0) {
        log_topic(has_key ? LOG_WARNING : LOG_ERR, "config", "%s", problem);
        return has_key ? 0 : -ENOKEY;
    }
    daemon->has_seed = r > 0;
    if (!daemon->has_seed || (has_key && memcmp(&daemon->seed, &membership->key, sizeof daemon->seed) == 0))
        return 0;

    if (has_key && (membership->origin != KEY_SEED || node_status(daemon->driver->node).cluster != 0)) {
        log_topic(LOG_NOTICE, "setup", "%s/key is not the key in force, and is ignored.", folder);
        return 0;
    }
    if (seed_is_spent(&daemon->seed, membership)) {
        log_topic(
            LOG_NOTICE, "setup",
            "%s/key is ignored, because this host has left that cluster. To return, run \"coordctl join\".",
            folder);
        return 0;
    }
    log_topic(LOG_NOTICE, "setup", "Taking the cluster key from %s/key.", folder);
    r = state_directory_adopt(daemon->directory, &daemon->seed, KEY_SEED, NULL);
    return r < 0 || has_key ? r : load(daemon);
}

static int make_loop(Daemon *daemon) {
    /* Not sd_event_default(), whose loop asks for the thread ID on every turn. */
    int r = sd_event_new(&daemon->event);
    for (const int *signal = (const int[]){SIGTERM, SIGINT, 0}; *signal && r >= 0; signal++)
        r = sd_event_add_signal(daemon->event, NULL, *signal, on_signal, daemon);
    if (r >= 0)
        r = sd_event_add_time_relative(daemon->event, NULL, CLOCK_BOOTTIME, SEC, SEC, on_trim_heap, NULL);
    if (r >= 0)
        r = sd_event_set_watchdog(daemon->event, true);
    if (r >= 0)
        r = admin_new(daemon, &daemon->admin);
    if (r < 0)
        log_topic(LOG_ERR, "setup", "Cannot set up the event loop: %s", g_strerror(-r));
    return r;
}

static int serve(Daemon *daemon) {
    int r = make_loop(daemon);
    if (r >= 0)
        r = state_directory_open(daemon->options->state_directory, &daemon->directory);
    if (r >= 0)
        r = load(daemon);
    if (r >= 0)
        r = apply_seed(daemon);
    if (r < 0)
        return r;

    /* The port before the bus: bus_new() takes over the holds of the previous start. */
    const Membership *membership = &daemon->directory->membership;
    if (membership->origin != KEY_NONE)
        r = open_net(daemon, &membership->key);
    if (r >= 0)
        r = bus_new(daemon->event, daemon->driver->node, daemon->admin, &daemon->bus_config, &daemon->bus);
    if (r >= 0 && membership->origin != KEY_NONE)
        r = start_node(daemon);
    if (r < 0)
        return -EIO;

    status_line_update(&daemon->status_line, daemon->driver->node);
    sd_notify(0, "READY=1");
    return sd_event_loop(daemon->event);
}

/* With the store closed. */
static DaemonEnd conclude(Daemon *daemon, int result) {
    if (result < 0)
        return result == FILE_TOO_NEW || result == -ENOKEY ? DAEMON_REFUSED : DAEMON_FAILED;
    if (!daemon->halt_text || daemon->halt == NODE_HALT_STOPPED)
        return DAEMON_STOPPED;
    if (daemon->halt == NODE_HALT_TOO_OLD) {
        log_topic(LOG_ERR, "setup", "%s", daemon->halt_text);
        return DAEMON_REFUSED;
    }

    if (daemon->halt == NODE_HALT_RESTART) {
        log_topic(LOG_NOTICE, "setup", "%s", daemon->halt_text);
        return daemon->stopping ? DAEMON_STOPPED : DAEMON_RESTART;
    }

    size_t length = strlen(daemon->halt_text);
    if (length > 0 && daemon->halt_text[length - 1] == '.')
        daemon->halt_text[length - 1] = '\0';
    if (daemon->halt == NODE_HALT_REJOIN) {
        result = state_directory_set_aside(daemon->directory, daemon->halt_text);
    } else {
        log_topic(LOG_NOTICE, "setup", "%s. Deleting the cluster's key and data.", daemon->halt_text);
        result = state_directory_forget(daemon->directory, daemon->has_seed ? &daemon->seed : NULL);
    }
    return result < 0 ? DAEMON_FAILED : daemon->stopping ? DAEMON_STOPPED : DAEMON_RESTART;
}

DaemonEnd daemon_run(const DaemonOptions *options, const Config *config) {
    Daemon daemon = {
        .options = options,
        .config = config,
        .bus_config = {options->bus_name, options->runtime_directory, config->node.lease_usec},
    };
    int r = serve(&daemon);

    key_rotation_wait(&daemon.rotation, daemon.directory);
    admin_free(daemon.admin);
    bus_free(daemon.bus);
    driver_free(daemon.driver);
    DaemonEnd end = conclude(&daemon, r);
    state_directory_free(daemon.directory);
    sd_event_unref(daemon.event);
    g_free(daemon.halt_text);
    return end;
}
