#include "cli/address/keeper.h"

#include "cli/address/announce.h"
#include "cli/guard/hold-client.h"
#include "cli/link.h"
#include "cli/report.h"
#include "common/clock.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

/* Lifetimes are whole seconds, and the kernel looks for expired addresses at most once a second: when another
 * address changes just before ours is due, ours stays a second longer. The rest is for its timer wheel. */
#define KERNEL_LATENESS_USEC (1250 * MSEC)
/* The wheel gets coarser with the delay. Up to here, that stays within the lateness. */
#define LIFETIME_MAX_SEC 5
#define REFRESHES_PER_LIFETIME 4

/* A neighbour may miss the first announcements, or be cut off while they are made. */
#define ANNOUNCE_FIRST_USEC (250 * MSEC)
#define ANNOUNCE_MAX_USEC (10 * SEC)

typedef struct Keeper {
    const Floating *floating;
    const char *text;
    uint64_t lease_usec;
    Guard guard;
    sd_event_source *timer;
    uint64_t announce_usec, announce_interval_usec;
    uint64_t running_usec; /* when the interface was last seen to work */
    KeeperOutcome outcome;
    int status;
    bool done;
} Keeper;

/* Who chooses a long lease expects long stalls, which the address should outlast too. */
static uint32_t lifetime_sec(uint64_t lease_usec) {
    return CLAMP(lease_usec / SEC, 1, LIFETIME_MAX_SEC);
}

uint64_t keeper_allowance_usec(uint64_t lease_usec) {
    return lifetime_sec(lease_usec) * SEC + KERNEL_LATENESS_USEC;
}

static int announce_if_due(Keeper *keeper, const InterfaceState *interface, uint64_t now_usec) {
    if (!interface->running)
        keeper->announce_usec = keeper->announce_interval_usec = 0;
    if (!interface->running || !interface->is_ethernet || now_usec < keeper->announce_usec)
        return 0;
    keeper->announce_interval_usec =
        CLAMP(2 * keeper->announce_interval_usec, ANNOUNCE_FIRST_USEC, ANNOUNCE_MAX_USEC);
    keeper->announce_usec = now_usec + keeper->announce_interval_usec;
    return floating_announce(keeper->floating, interface->hardware_address);
}

/* Returns a status. */
static int refresh(Keeper *keeper) {
    const Floating *floating = keeper->floating;
    InterfaceState interface;
    int r = floating_read_interface(floating, &interface);
    if (r < 0)
        return fail(STATUS_IO, "Cannot look at %s: %s.", floating->interface_name, strerror(-r));

    uint64_t now_usec = boottime_usec(), lifetime_usec = lifetime_sec(keeper->lease_usec) * SEC;
    if (interface.running)
        keeper->running_usec = now_usec;
    else if (keeper->running_usec == 0 || now_usec - keeper->running_usec >= keeper->lease_usec)
        return fail(STATUS_IO, "%s is down or has no carrier, so %s is left to another host.",
                    floating->interface_name, keeper->text);
    /* The guard is about to notice. */
    if (now_usec >= keeper->guard.deadline.deadline_usec)
        return STATUS_OK;

    if ((r = floating_put(floating, lifetime_usec / SEC)) < 0)
        return fail(STATUS_IO, "Cannot add %s to %s: %s.", keeper->text, floating->interface_name,
                    strerror(-r));
    /* Neighbours then find the address by themselves, only later. */
    if ((r = announce_if_due(keeper, &interface, now_usec)) < 0)
        report("Cannot announce %s on %s: %s.", keeper->text, floating->interface_name, strerror(-r));
    sd_event_source_set_time(keeper->timer, now_usec + lifetime_usec / REFRESHES_PER_LIFETIME);
    sd_event_source_set_enabled(keeper->timer, SD_EVENT_ONESHOT);
    return STATUS_OK;
}

static void refresh_or_abort(Keeper *keeper) {
    if ((keeper->status = refresh(keeper)))
        deadline_aborted(&keeper->guard.deadline, boottime_usec());
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Keeper *keeper = userdata;
    refresh_or_abort(keeper);
    guard_advance(&keeper->guard);
    return 0;
}

static void start(void *userdata) {
    Keeper *keeper = userdata;
    keeper->outcome.removed = false;
    refresh_or_abort(keeper);
    if (keeper->status == STATUS_OK)
        sd_notifyf(false, "READY=1\nSTATUS=%s is on %s", keeper->text, keeper->floating->interface_name);
}

static void stop(void *userdata) {
    Keeper *keeper = userdata;
    sd_event_source_set_enabled(keeper->timer, SD_EVENT_OFF);
    int r = floating_remove(keeper->floating);
    if (r < 0)
        keeper->status =
            fail(STATUS_IO, "Cannot remove %s, so it is left to expire: %s.", keeper->text, strerror(-r));
    keeper->outcome.removed = r >= 0;
    deadline_ended(&keeper->guard.deadline);
}

static void release(void *userdata) {
    ((Keeper *)userdata)->done = true;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Keeper *keeper = userdata;
    keeper->outcome.stopped = true;
    deadline_asked(&keeper->guard.deadline);
    guard_advance(&keeper->guard);
    return 0;
}

int keeper_run(const Floating *floating, const char *text, int hold_fd, uint64_t lease_usec,
               KeeperOutcome *ret_outcome) {
    Keeper keeper = {floating, text, lease_usec, .outcome.removed = true};
    GuardWork work = {&keeper, .start = start, .terminate = stop, .kill = stop, .release = release};
    HoldClient client = {0};
    g_autoptr(sd_event) event = NULL;
    int r;
    if ((r = sd_event_new(&event)) >= 0 && (r = sd_event_set_watchdog(event, true)) >= 0 &&
        (r = sd_event_add_signal(event, NULL, SIGTERM, on_signal, &keeper)) >= 0 &&
        (r = sd_event_add_signal(event, NULL, SIGINT, on_signal, &keeper)) >= 0 &&
        (r = sd_event_add_time(event, &keeper.timer, CLOCK_BOOTTIME, NEVER, MSEC, on_timer, &keeper)) >= 0 &&
        (r = guard_init(&keeper.guard, event, keeper_allowance_usec(lease_usec), &work)) >= 0 &&
        (r = hold_client_init(&client, event, hold_fd, &keeper.guard, false)) >= 0)
        r = loop_run(event, &keeper.done, NEVER);
    hold_client_clear(&client);
    guard_clear(&keeper.guard);
    sd_event_source_disable_unref(keeper.timer);

    *ret_outcome = keeper.outcome;
    return r < 0 ? fail(STATUS_IO, "Cannot follow the hold: %s.", strerror(-r)) : keeper.status;
}
