#include "tests/sim/watcher.h"

#include "tests/sim/host.h"
#include "tests/sim/ledger.h"

#include <errno.h>
#include <inttypes.h>

static bool matches(const Watcher *watcher, const Change *change) {
    if (change->kind != watcher->kind)
        return false;
    if (strcmp(change->name, watcher->name) == 0)
        return true;
    return watcher->recursive &&
           (watcher->kind != PB__KIND__KEY || path_is_below(change->name, watcher->name));
}

static void check_none_missed(const Watcher *watcher, uint64_t up_to_revision) {
    World *world = watcher->host->world;
    for (uint64_t revision = watcher->revision + 1; revision <= up_to_revision; revision++) {
        const Change *change = ledger_change(world->ledger, revision);
        REQUIRE(world, !change || !matches(watcher, change),
                "P5: a watcher of '%s' on h%u misses revision %" PRIu64, watcher->name, watcher->host->index,
                revision);
    }
}

static uint64_t host_revision(const Host *host) {
    return state_revision(node_state(host->node));
}

static void read_one(Watcher *watcher) {
    World *world = watcher->host->world;
    Event event = {0};
    WatchStep step = watch_next(watcher->watch, &event);
    if (step == WATCH_IDLE) {
        check_none_missed(watcher, host_revision(watcher->host));
        watcher->ready = false;
        return;
    }
    REQUIRE(world, event.revision > watcher->revision, "P5: a watcher gets revision %" PRIu64 " again",
            event.revision);
    if (step == WATCH_GAP) {
        tally("watch: gap");
        watcher->n_gaps++;
    } else {
        const Change *change = ledger_change(world->ledger, event.revision);
        check_none_missed(watcher, event.revision - 1);
        REQUIRE(
            world,
            change ? change_equals(change, &event) && matches(watcher, change) : event.type == EVENT_JOINED,
            "P5: a watcher of '%s' gets a wrong event at revision %" PRIu64, watcher->name, event.revision);
        tally("watch: event");
        watcher->n_events++;
    }
    watcher->revision = event.revision;
}

static void read_some(void *object, uint64_t unused) {
    Watcher *watcher = object;
    World *world = watcher->host->world;
    if (!watcher->watch)
        return;
    if (host_is_responsive(watcher->host))
        for (uint64_t n = random_scale(world, 1, 64); n > 0 && watcher->ready; n--)
            read_one(watcher);
    if (watcher->ready)
        world_plan(world, watcher->pause_usec + MSEC, read_some, watcher, 0);
}

static void on_ready(void *userdata) {
    Watcher *watcher = userdata;
    REQUIRE(watcher->host->world, !watcher->ready, "a watcher is woken twice");
    watcher->ready = true;
    world_plan(watcher->host->world, watcher->pause_usec, read_some, watcher, 0);
}

static int attach(Watcher *watcher) {
    return node_watch(watcher->host->node, watcher->kind, watcher->name, watcher->recursive,
                      watcher->revision, on_ready, watcher, &watcher->watch);
}

void watcher_resume(Watcher *watcher, Host *host) {
    g_clear_pointer(&watcher->watch, watch_free);
    watcher->host = host;
    int r = attach(watcher);
    if (r == -ERANGE && watcher->revision < host_revision(host)) {
        tally("watch: resumed too late");
        watcher->n_gaps++;
        watcher->revision = host_revision(host);
        r = attach(watcher);
    }
    REQUIRE(host->world, r == 0, "P5: h%u refuses a watch from the present: %s", host->index, g_strerror(-r));
    watcher->ready = false;
    on_ready(watcher);
}

Watcher *watcher_new(Host *host, Pb__Kind kind, const char *name, bool recursive, uint64_t pause_usec) {
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){host, kind, name, recursive, pause_usec, .revision = host_revision(host)};
    g_ptr_array_add(host->world->watchers, watcher);
    watcher_resume(watcher, host);
    return watcher;
}

void watchers_detach(Host *host) {
    for (size_t i = 0; i < host->world->watchers->len; i++) {
        Watcher *watcher = host->world->watchers->pdata[i];
        if (watcher->host == host)
            g_clear_pointer(&watcher->watch, watch_free);
    }
}

void watchers_check_awake(World *world) {
    for (size_t i = 0; i < world->watchers->len; i++) {
        const Watcher *watcher = world->watchers->pdata[i];
        if (watcher->watch && !watcher->ready && !watcher->host->halted)
            check_none_missed(watcher, host_revision(watcher->host));
    }
}
