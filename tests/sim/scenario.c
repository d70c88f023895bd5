#include "tests/sim/scenario.h"

#include "tests/sim/disk.h"
#include "tests/sim/faults.h"
#include "tests/sim/host.h"
#include "tests/sim/ledger.h"
#include "tests/sim/model.h"
#include "tests/sim/owner.h"
#include "tests/sim/watcher.h"
#include "tests/sim/workload.h"

#include <inttypes.h>

#define PATIENCE_USEC (20 * SEC)
#define IDLE_USEC (400 * MSEC)

/* Like WORLD_AWAIT(), for conditions that cost too much to test after each step. */
static bool poll_until(World *world, uint64_t timeout_usec, bool (*condition)(World *world)) {
    for (uint64_t limit_usec = world->now_usec + timeout_usec; world->now_usec < limit_usec;) {
        if (condition(world))
            return true;
        world_run(world, 20 * MSEC);
    }
    return false;
}

static void start_host(void *host, uint64_t life) {
    if (((Host *)host)->life == life)
        host_start(host);
}

static void draw_hosts(World *world) {
    Host *founder = random_host(world);
    bool by_init = random_percent(world, 40), roles = random_percent(world, 30),
         ipv6 = random_percent(world, 10);
    uint64_t snapshot_bytes = random_scale(world, 512, 64 * KIB);
    uint64_t election_timeout_usec =
        world->harmless ? 100 * MSEC : random_scale(world, 100 * MSEC, 200 * MSEC);
    uint64_t lease_usec =
        world->harmless || random_percent(world, 70) ? SEC : random_scale(world, 400 * MSEC, 2 * SEC);
    uint64_t max_store_bytes = random_percent(world, 5) ? 2 * KIB : 256 * MIB;
    FOREACH_HOST (host, world) {
        host->config.max_store_bytes = max_store_bytes;
        host->config.snapshot_bytes = snapshot_bytes;
        host->config.election_timeout_usec = election_timeout_usec;
        host->config.lease_usec = lease_usec;
        host->config.expect_hosts = by_init ? 0 : world->n_hosts;
        host->config.profile.priority = random_percent(world, 20) ? (int32_t)random_below(world, 5) - 2 : 0;
        if (roles && host != founder && random_percent(world, 40))
            host->config.profile.role = random_percent(world, 50) ? ROLE_WITNESS : ROLE_OBSERVER;
        host->bytes_per_msec = random_scale(world, world->harmless ? 10 * KIB : 64, 100 * KIB);
        if (ipv6)
            host->address.ip[0] = 0xfd;
    }
    founder->init = by_init;
}

static void draw_weather(World *world) {
    world->weather = (Weather){
        .delay_usec = random_scale(world, 20, 2 * MSEC),
        .jitter_usec = random_scale(world, 20, 2 * MSEC),
        .loss_permille = world->harmless || random_percent(world, 70) ? 0 : random_scale(world, 1, 50),
        .beacon_loss_permille = random_percent(world, 70) ? 0 : 300,
        .multicast = random_percent(world, 80),
        .sync_usec = random_scale(world, 100, 16 * MSEC),
        .hiccup_percent = world->harmless ? 0 : random_below(world, 8),
        .turn_usec = random_scale(world, 10, MSEC),
    };
}

static bool all_online(World *world) {
    FOREACH_HOST (host, world)
        if (host->node && !host_is_online(host))
            return false;
    return true;
}

static bool has_three_voters(World *world) {
    FOREACH_HOST (host, world)
        if (host->node && host_count_voters(host) < 3)
            return false;
    return true;
}

static void run_stormy(World *world, Workload *workload, Faults *faults) {
    tally("run: stormy");
    FOREACH_HOST (host, world)
        world_plan(world, random_scale(world, 100, random_percent(world, 15) ? 4 * SEC : 100 * MSEC),
                   start_host, host, 0);
    if (random_percent(world, 70))
        world_run(world, 600 * MSEC);
    workload_start(workload, world, false);
    faults_start(faults, world);
    world_run(world, random_scale(world, 2 * SEC, 8 * SEC));
}

/* P6: hosts join, and at most one host or one link suffers. The world fails if any other host is the worse
 * for it. */
static void run_harmless(World *world, Workload *workload, Faults *faults) {
    Host *late = random_percent(world, 40) && world->n_hosts > 3 ? random_host(world) : NULL;
    FOREACH_HOST (host, world)
        if (host != late || host->init)
            world_plan(world, random_scale(world, 100, 200 * MSEC), start_host, host, 0);
    world_run(world, 300 * MSEC);
    REQUIRE(world, poll_until(world, PATIENCE_USEC, all_online),
            "P6: a cluster does not form in calm weather");
    world_run(world, 300 * MSEC);
    if (late)
        world_plan(world, random_below(world, 2 * SEC), start_host, late, 0);
    workload_start(workload, world, true);
    *faults = (Faults){.world = world};
    if (has_three_voters(world) && random_percent(world, 85)) {
        Host *victim = random_host(world), *peer = random_percent(world, 35) ? random_host(world) : NULL;
        FOREACH_HOST (host, world)
            if (host_is_sequencer(host) && random_percent(world, 60))
                victim = host;
        tally(peer ? "run: one link suffers" : "run: one host suffers");
        faults_start_on(faults, victim, peer);
        world_run(world, random_scale(world, 2 * SEC, 6 * SEC));
        return;
    }
    tally("run: calm");
    uint64_t term = ledger_term(world->ledger);
    bool by_witness = false;
    FOREACH_HOST (host, world)
        by_witness |= host_is_sequencer(host) && host->config.profile.role == ROLE_WITNESS;
    world_run(world, 2 * SEC);
    /* A witness hands the log over as soon as it can. */
    REQUIRE(world, ledger_term(world->ledger) == term || by_witness,
            "P6: the sequencer is displaced in calm weather");
}

static uint64_t running_ids(World *world) {
    uint64_t bits = 0;
    FOREACH_HOST (host, world)
        if (host->node && !host->stopping)
            bits |= world_id_bit(world, host->id);
    return bits;
}

static void start_all(World *world) {
    FOREACH_HOST (host, world)
        host_start(host);
}

/* Healing everything hides most deadlocks, so as many hosts as the majority can spare stay dead, or die now.
 */
static void leave_minority_dead(World *world) {
    if (!ledger_has_cluster(world->ledger) || world->harmless) {
        start_all(world);
        return;
    }
    bool any = false;
    FOREACH_HOST (host, world)
        any |= host->node && host->voters != 0;
    if (!any)
        start_all(world);
    unsigned first = random_below(world, world->n_hosts);
    for (unsigned i = 0; i < world->n_hosts; i++) {
        Host *host = &world->hosts[(first + i) % world->n_hosts];
        if (!majority_is_among(world, running_ids(world)) || random_percent(world, 30))
            host_start(host);
    }
    FOREACH_HOST (host, world)
        if (host->node && random_percent(world, 25) && host_count_voters(host) >= 3 &&
            majority_is_among(world, running_ids(world) & ~world_id_bit(world, host->id)))
            host_power_off(host);
}

/* Each running host can write. */
static bool serves(World *world) {
    Call *calls[HOSTS_MAX] = {0};
    if (!all_online(world) || running_ids(world) == 0)
        return false;
    FOREACH_HOST (host, world) {
        if (host->node && !host_is_responsive(host))
            return false;
        if (host->node)
            calls[host->index] = CALL(host, ID_RESERVE, .number = 1);
    }
    for (Call **call = calls; call < calls + world->n_hosts; call++)
        if (*call && !(WORLD_AWAIT(world, PATIENCE_USEC, call_is_over(*call)) && (*call)->answered &&
                       (*call)->status == STATUS(OK)))
            return false;
    return true;
}

static bool has_majority(World *world, uint64_t id_bits) {
    bool any = false;
    FOREACH_HOST (host, world)
        any |= host->node && host->voters != 0;
    return (any || !ledger_has_cluster(world->ledger)) && majority_is_among(world, id_bits);
}

/* The voters may have changed just as hosts died or lost their data, and then no service is owed. */
static bool await_service(World *world) {
    if (poll_until(world, PATIENCE_USEC, serves))
        return true;
    REQUIRE(world, !has_majority(world, running_ids(world)), "P6: a majority can talk, but does not serve");
    tally("run: the dead were no minority");
    start_all(world);
    if (poll_until(world, PATIENCE_USEC, serves))
        return true;
    REQUIRE(world, !has_majority(world, running_ids(world)), "P6: all hosts run, but do not serve");
    tally("run: a majority lost its disks");
    return false;
}

static bool agrees_on_leader(World *world) {
    const Host *leader = owners_leader(world);
    bool eligible = false, agreed = leader != NULL;
    FOREACH_HOST (host, world) {
        if (!host->node)
            continue;
        const Member *self = state_member(node_state(host->node), host->id);
        NodeLeader seen = node_leader(host->node);
        eligible |= !self || (self->profile.role != ROLE_WITNESS && !self->drained && !self->leaving);
        agreed = agreed && seen.member && seen.member->id == leader->id;
    }
    return agreed || !eligible;
}

/* All that may remain are persistent holds of dead hosts, and what waits behind them. */
static bool holds_have_ended(World *world) {
    const GPtrArray *holds = ledger_holds(world->ledger);
    for (size_t i = 0; i < holds->len; i++) {
        const HoldRecord *hold = holds->pdata[i];
        const Host *host = world_host(world, hold->host);
        if (hold->ended_revision == 0 && hold->kind != PB__KIND__LEADER &&
            !(hold->op->hold->persistent && !(host && host->node) && hold->revoked_revision == 0) &&
            !(hold->op->hold->persistent && hold->token == 0 && host && host->node))
            return false;
    }
    return true;
}

static bool replicas_are_level(World *world) {
    FOREACH_HOST (host, world)
        if (host->node && (!disk_is_idle(host->disk) ||
                           state_revision(node_state(host->node)) != ledger_revision(world->ledger)))
            return false;
    return true;
}

static uint64_t count_disk_operations(World *world) {
    uint64_t n = 0;
    FOREACH_HOST (host, world)
        n += disk_count_operations(host->disk);
    return n;
}

static uint64_t hash_changes(World *world) {
    uint64_t hash = ledger_revision(world->ledger) * 31 + ledger_term(world->ledger);
    FOREACH_HOST (host, world)
        hash = (hash * 31 + host->voters) * 31 + host->life;
    return hash;
}

/* P8, while leases are renewed and reads are served. */
static bool stays_idle(World *world) {
    if (!replicas_are_level(world))
        return false;
    uint64_t changes = hash_changes(world);
    world_run(world, IDLE_USEC / 2);
    uint64_t n_operations = count_disk_operations(world);
    FOREACH_HOST (host, world)
        if (host_is_responsive(host))
            call_read(host);
    world_run(world, IDLE_USEC);
    if (count_disk_operations(world) == n_operations)
        return true;
    /* The writes may be the start of a change that is still to show, such as a dead host's going offline. */
    world_run(world, 3 * SEC);
    REQUIRE(world, hash_changes(world) != changes, "P8: disks are written to while nothing changes");
    return false;
}

static void settle(World *world, Workload *workload) {
    workload->stopped = true;
    world->weather.loss_permille = 0;
    world->weather.jitter_usec = MIN(world->weather.jitter_usec, 2 * MSEC);
    world->weather.sync_usec = MIN(world->weather.sync_usec, 16 * MSEC);
    FOREACH_HOST (host, world)
        WORLD_AWAIT(world, PATIENCE_USEC, !host->node || !host->stopping);
    leave_minority_dead(world);
    if (!await_service(world))
        return;
    /* Now and then, long enough for dead voters to be replaced. */
    if (random_percent(world, 2))
        world_run(world, 35 * SEC);
    for (uint64_t limit_usec = world->now_usec + PATIENCE_USEC; !holds_have_ended(world);
         world_run(world, 50 * MSEC)) {
        if (world->now_usec >= limit_usec && !has_majority(world, running_ids(world)))
            return;
        REQUIRE(world, world->now_usec < limit_usec, "P6: a hold outlasts its owner for good");
        workload_wind_down(workload);
    }
    workload_wind_down(workload);
    bool led = poll_until(world, PATIENCE_USEC, agrees_on_leader);
    if (led && poll_until(world, PATIENCE_USEC, stays_idle))
        tally("run: came to rest");
    else
        REQUIRE(world, !has_majority(world, running_ids(world)), "P6: %s",
                led ? "the cluster never comes to rest" : "the hosts agree on no leader");
}

uint64_t scenario_run(uint64_t seed, bool verbose) {
    static const unsigned sizes[] = {1, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5, 5, 6, 7, 8, 9};
    g_autoptr(World) world = world_new(seed, sizes[seed % G_N_ELEMENTS(sizes)]);
    Workload workload;
    Faults faults;
    world->verbose = verbose;
    world->harmless = random_percent(world, 20);
    draw_hosts(world);
    draw_weather(world);
    if (world->harmless)
        run_harmless(world, &workload, &faults);
    else
        run_stormy(world, &workload, &faults);
    faults_stop(&faults);
    settle(world, &workload);
    FOREACH_HOST (host, world)
        if (host->node)
            model_check_replica(host);
    model_check_ledger(world);
    watchers_check_awake(world);
    return world->fingerprint;
}
