#include "tests/sim/faults.h"

#include "tests/sim/disk.h"
#include "tests/sim/host.h"
#include "tests/sim/ledger.h"
#include "tests/sim/net.h"
#include "tests/sim/owner.h"

/* Until a wiped host's old ID is missed, any fault of the new one would be a second fault. */
#define MISSED_USEC (300 * MSEC)

uint64_t ids_with_data(World *world) {
    uint64_t bits = 0;
    FOREACH_HOST (host, world)
        if (host->id != 0)
            bits |= world_id_bit(world, host->id);
    return bits;
}

bool majority_is_among(World *world, uint64_t id_bits) {
    FOREACH_HOST (host, world)
        if (host->node && host->voters != 0 &&
            2 * (unsigned)__builtin_popcountll(host->voters & id_bits) <= host_count_voters(host))
            return false;
    return true;
}

static uint64_t draw_duration(Faults *faults) {
    return random_scale(faults->world, random_percent(faults->world, 70) ? 60 * MSEC : MSEC,
                        faults->duration_max_usec);
}

static void revive(void *object, uint64_t index) {
    Faults *faults = object;
    Host *host = &faults->world->hosts[index];
    bool too_soon =
        faults->world->harmless && host->id == 0 && faults->world->now_usec < host->ended_usec + MISSED_USEC;
    if (!faults->stopped && !too_soon)
        host_start(host);
}

static void plan_revival(Faults *faults, Host *host, uint64_t extra_usec) {
    world_plan(faults->world, extra_usec + draw_duration(faults), revive, faults, host->index);
}

/* A bit for each ordered pair of hosts would not fit an action's argument, so: a set of senders and one of
 * receivers. */
static void set_cuts(World *world, uint64_t senders, uint64_t receivers, bool cut) {
    FOREACH_HOST (from, world)
        FOREACH_HOST (to, world)
            if ((senders >> from->index & 1) && (receivers >> to->index & 1))
                net_set_cut(from, to, cut);
}

static void mend_cuts(void *world, uint64_t sets) {
    set_cuts(world, sets >> 32, (uint32_t)sets, false);
}

static void cut_for(Faults *faults, uint32_t senders, uint32_t receivers, uint64_t duration_usec) {
    set_cuts(faults->world, senders, receivers, true);
    world_plan(faults->world, duration_usec, mend_cuts, faults->world, (uint64_t)senders << 32 | receivers);
}

static void separate(Faults *faults, uint32_t these, uint32_t those) {
    uint64_t duration_usec = draw_duration(faults);
    unsigned ways = random_percent(faults->world, 70) ? 3 : random_between(faults->world, 1, 2);
    if (ways & 1)
        cut_for(faults, these, those, duration_usec);
    if (ways & 2)
        cut_for(faults, those, these, duration_usec);
}

static Host *pick_peer(Faults *faults) {
    return faults->victim_peer ? faults->victim_peer : random_host(faults->world);
}

static void cut_link(Faults *faults, Host *host) {
    separate(faults, 1 << host->index, 1 << pick_peer(faults)->index);
}

static void reset_link(Faults *faults, Host *host) {
    net_reset(host, pick_peer(faults));
}

static void replay_beacons(Faults *faults, Host *host) {
    for (uint64_t n = random_scale(faults->world, 1, 16); n > 0; n--)
        net_replay_beacon(random_host(faults->world));
}

static void isolate(Faults *faults, Host *host) {
    separate(faults, 1 << host->index, ~(1 << host->index));
}

static void kill_daemon(Faults *faults, Host *host) {
    host_kill(host);
    plan_revival(faults, host, 0);
}

static void cut_power(Faults *faults, Host *host) {
    host_power_off(host);
    plan_revival(faults, host, 0);
}

static void stop_daemon(Faults *faults, Host *host) {
    host_stop(host);
    plan_revival(faults, host, 0);
    plan_revival(faults, host, 600 * MSEC);
}

static void stall_daemon(Faults *faults, Host *host) {
    if (host->node)
        host_stall(host, draw_duration(faults));
}

static void stall_disk(Faults *faults, Host *host) {
    disk_stall(host, draw_duration(faults), false);
}

static void fill_disk(Faults *faults, Host *host) {
    disk_stall(host, draw_duration(faults), true);
}

static void change_address(Faults *faults, Host *host) {
    Address address = host->address;
    address.ip[14]++;
    net_move(host, &address);
}

static void reconfigure(Faults *faults, Host *host) {
    Profile *profile = &host->config.profile;
    profile->priority = (int32_t)random_below(faults->world, 5) - 2;
    g_snprintf(profile->name, sizeof profile->name, "h%u%s", host->index,
               profile->priority > 0 ? "-renamed" : "");
    stop_daemon(faults, host);
}

static void wipe_disk(Faults *faults, Host *host) {
    World *world = faults->world;
    bool vouched = false;
    FOREACH_HOST (other, world)
        vouched |= other != host && host_is_online(other);
    if (!vouched || host->id == 0 || world->n_ids > IDS_MAX / 2 ||
        !majority_is_among(world, ids_with_data(world) & ~world_id_bit(world, host->id)))
        return;
    tally("fault: disk wiped");
    if (random_percent(world, 50))
        host_power_off(host);
    else
        host_kill(host);
    host_wipe(host);
    plan_revival(faults, host, world->harmless ? MISSED_USEC : 0);
}

static void split(Faults *faults, Host *host) {
    uint32_t side = random_bits(faults->world) | 1 << host->index;
    separate(faults, side, ~side);
}

/* Both sides still reach a host in the middle. */
static void bridge(Faults *faults, Host *host) {
    uint32_t side = random_bits(faults->world) | 1 << host->index,
             middle = 1 << random_host(faults->world)->index;
    separate(faults, side & ~middle, ~side & ~middle);
}

static void black_out(Faults *faults, Host *unused) {
    FOREACH_HOST (host, faults->world)
        if (random_percent(faults->world, 85))
            cut_power(faults, host);
}

static void change_weather(Faults *faults, Host *unused) {
    World *world = faults->world;
    world->weather.loss_permille = random_percent(world, 50) ? 0 : random_scale(world, 1, 100);
    world->weather.jitter_usec = random_scale(world, 20, 60 * MSEC);
    world->weather.sync_usec = random_scale(world, 100, 400 * MSEC);
}

typedef enum Reach {
    ONE_LINK,
    ONE_HOST,
    MANY_HOSTS,
} Reach;

static const struct {
    void (*strike)(Faults *faults, Host *host);
    unsigned weight;
    Reach reach;
} kinds[] = {
    {cut_link, 20, ONE_LINK},    {reset_link, 10, ONE_LINK},      {replay_beacons, 3, ONE_LINK},
    {isolate, 20, ONE_HOST},     {kill_daemon, 20, ONE_HOST},     {cut_power, 15, ONE_HOST},
    {stop_daemon, 10, ONE_HOST}, {stall_daemon, 15, ONE_HOST},    {stall_disk, 12, ONE_HOST},
    {fill_disk, 6, ONE_HOST},    {change_address, 3, ONE_HOST},   {reconfigure, 3, ONE_HOST},
    {wipe_disk, 8, ONE_HOST},    {split, 15, MANY_HOSTS},         {bridge, 10, MANY_HOSTS},
    {black_out, 3, MANY_HOSTS},  {change_weather, 6, MANY_HOSTS},
};
G_STATIC_ASSERT(G_N_ELEMENTS(kinds) <= FAULT_KINDS_MAX);

static void strike(void *object, uint64_t index) {
    Faults *faults = object;
    if (faults->stopped)
        return;
    size_t i = 0;
    for (unsigned lot = random_below(faults->world, faults->total_weight); lot >= faults->weights[i]; i++)
        lot -= faults->weights[i];
    kinds[i].strike(faults, &faults->world->hosts[index]);
}

static Host *pick_target(Faults *faults) {
    World *world = faults->world;
    if (faults->victim)
        return faults->victim;
    if (random_percent(world, 40))
        FOREACH_HOST (host, world)
            if (host_is_sequencer(host))
                return host;
    return random_percent(world, 25) && owners_leader(world) ? owners_leader(world) : random_host(world);
}

static void tick(void *object, uint64_t unused) {
    Faults *faults = object;
    World *world = faults->world;
    if (faults->stopped)
        return;
    strike(faults, pick_target(faults)->index);
    FOREACH_HOST (host, world)
        if (!host->node && host->halted && host->halt == NODE_HALT_REMOVED && world->n_ids < IDS_MAX / 2)
            plan_revival(faults, host, 0);
    world_plan(world, random_below(world, 2 * faults->interval_usec), tick, faults, 0);
}

static void ambush(void *userdata, Host *host) {
    Faults *faults = userdata;
    World *world = faults->world;
    if (world->now_usec < faults->next_ambush_usec || (faults->victim && host != faults->victim) ||
        !random_percent(world, faults->ambush_percent))
        return;
    faults->next_ambush_usec = world->now_usec + random_below(world, faults->interval_usec / 2);
    world_plan(world, random_scale(world, 16, 4 * MSEC), strike, faults, host->index);
}

static void start(Faults *faults, Reach reach) {
    World *world = faults->world;
    faults->interval_usec = random_scale(world, 100 * MSEC, 1600 * MSEC);
    faults->duration_max_usec = random_scale(world, 500 * MSEC, 8 * SEC);
    if (faults->frantic) {
        faults->interval_usec = random_scale(world, 20 * MSEC, 80 * MSEC);
        faults->duration_max_usec = random_scale(world, 120 * MSEC, 500 * MSEC);
    }
    faults->ambush_percent = random_percent(world, 40) ? 0 : random_scale(world, 2, 32);
    while (faults->total_weight == 0)
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
            if (kinds[i].reach <= reach && random_percent(world, 50))
                faults->weights[i] = random_between(world, 1, kinds[i].weight);
            faults->total_weight += faults->weights[i];
        }
    world->on_delicate = ambush;
    world->userdata = faults;
    world_plan(world, random_below(world, faults->interval_usec), tick, faults, 0);
}

void faults_start(Faults *faults, World *world) {
    *faults = (Faults){.world = world, .frantic = random_percent(world, 35)};
    if (faults->frantic) {
        tally("run: frantic");
        world->weather.jitter_usec = random_scale(world, MSEC, 32 * MSEC);
        world->weather.sync_usec = random_scale(world, 2 * MSEC, 64 * MSEC);
    }
    start(faults, MANY_HOSTS);
}

void faults_start_on(Faults *faults, Host *victim, Host *peer) {
    *faults = (Faults){.world = victim->world, .victim = victim, .victim_peer = peer};
    victim->faulted |= !peer;
    start(faults, peer ? ONE_LINK : ONE_HOST);
}

void faults_stop(Faults *faults) {
    faults->stopped = true;
    faults->world->on_delicate = NULL;
    net_heal(faults->world);
    FOREACH_HOST (host, faults->world)
        disk_stall(host, 0, false);
}
