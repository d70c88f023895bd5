#include "daemon/driver.h"

#include "common/clock.h"

/* sd-bus takes one message per turn of the loop. Flushing last gathers them into one batch; this bounds how
 * long a flood can put it off. */
#define FLUSH_DELAY_MAX_USEC 500
#define PRIORITY_PATIENT SD_EVENT_PRIORITY_IDLE
#define PRIORITY_OVERDUE (SD_EVENT_PRIORITY_IMPORTANT - 1)

void driver_wake(Driver *driver) {
    if (driver->woken_usec != 0)
        return;
    driver->woken_usec = boottime_usec();
    sd_event_source_set_enabled(driver->flush_source, SD_EVENT_ONESHOT);
}

static int on_each_turn(sd_event_source *source, void *userdata) {
    Driver *driver = userdata;
    bool overdue = boottime_usec() - driver->woken_usec >= FLUSH_DELAY_MAX_USEC;
    return sd_event_source_set_priority(source, overdue ? PRIORITY_OVERDUE : PRIORITY_PATIENT);
}

/* Nearly every flush moves the deadline later. Letting the timer fire early instead saves a system call. */
static void arm_timer(Driver *driver) {
    if (driver->deadline_usec >= driver->armed_usec)
        return;
    driver->armed_usec = driver->deadline_usec;
    sd_event_source_set_time(driver->timer, driver->armed_usec);
    sd_event_source_set_enabled(driver->timer, SD_EVENT_ONESHOT);
}

/* It only wakes: after a stall, what peers have sent meanwhile is read before they are judged silent. */
static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Driver *driver = userdata;
    driver->armed_usec = NEVER;
    if (boottime_usec() >= driver->deadline_usec)
        driver_wake(driver);
    else
        arm_timer(driver);
    return 0;
}

static int on_flush(sd_event_source *source, void *userdata) {
    Driver *driver = userdata;
    driver->woken_usec = 0;
    if (driver->hooks.before_flush && !driver->hooks.before_flush(driver->hooks.userdata))
        return 0;

    driver->deadline_usec = node_flush(driver->node, boottime_usec());
    /* Peers first: their path to the disk is the longer one. */
    if (driver->net)
        net_flush(driver->net);
    if (driver->store)
        store_flush(driver->store);
    arm_timer(driver);
    if (driver->hooks.after_flush)
        driver->hooks.after_flush(driver->hooks.userdata);
    return 0;
}

static void on_wake(void *userdata) {
    driver_wake(userdata);
}

static void on_log(void *userdata, int priority, const char *topic, const char *text) {
    Driver *driver = userdata;
    if (driver->hooks.log)
        driver->hooks.log(driver->hooks.userdata, priority, topic, text);
}

static void on_halt(void *userdata, NodeHalt why, const char *text) {
    Driver *driver = userdata;
    if (driver->hooks.halt)
        driver->hooks.halt(driver->hooks.userdata, why, text);
}

static uint64_t wall_usec(void *userdata) {
    return (uint64_t)g_get_real_time();
}

int driver_new(sd_event *event, const NodeConfig *config, const DriverHooks *hooks, Driver **ret_driver) {
    g_autoptr(Driver) driver = g_new0(Driver, 1);
    driver->hooks = *hooks;
    driver->deadline_usec = driver->armed_usec = NEVER;

    NodeConfig seeded = *config;
    int r = getentropy(&seeded.seed, sizeof seeded.seed) < 0 ? -errno : 0;
    if (r >= 0)
        r = sd_event_add_defer(event, &driver->flush_source, on_flush, driver);
    if (r >= 0)
        r = sd_event_source_set_prepare(driver->flush_source, on_each_turn);
    if (r >= 0)
        r = sd_event_add_time(event, &driver->timer, CLOCK_BOOTTIME, NEVER, 1, on_timer, driver);
    if (r >= 0)
        r = sd_event_source_set_priority(driver->timer, SD_EVENT_PRIORITY_IMPORTANT);
    if (r < 0)
        return r;

    driver_wake(driver);
    driver->node = node_new(&seeded, &(NodeHost){driver, on_wake, on_log, on_halt, wall_usec});
    *ret_driver = g_steal_pointer(&driver);
    return 0;
}

void driver_free(Driver *driver) {
    if (!driver)
        return;
    net_free(driver->net);
    store_free(driver->store);
    g_clear_pointer(&driver->node, node_free);
    sd_event_source_disable_unref(driver->flush_source);
    sd_event_source_disable_unref(driver->timer);
    g_free(driver);
}
