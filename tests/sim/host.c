#include "tests/sim/host.h"

#include "tests/sim/call.h"
#include "tests/sim/disk.h"
#include "tests/sim/net.h"
#include "tests/sim/owner.h"
#include "tests/sim/replica.h"
#include "tests/sim/watcher.h"

#include <errno.h>
#include <inttypes.h>

#define MILLION UINT64_C(1000000)
/* Any two clocks then run within 1% of each other. */
#define DRIFT_MAX_PPM 4975
#define RESTLESS_TURNS_MAX 2000
#define STOP_MAX_USEC (510 * MSEC)

void host_init(Host *host, World *world) {
    unsigned index = host - world->hosts;
    *host = (Host){
        .world = world,
        .index = index,
        .config = NODE_CONFIG_DEFAULT,
        .address = {.ip = {[10] = 0xff, 0xff, 192, 0, 2, 1 + index}, .port = 23790},
        .bytes_per_msec = 100 * KIB,
        .disk = disk_new(),
    };
    host->config.expect_hosts = world->n_hosts;
    host->config.profile.machine = 1000 + index;
    g_snprintf(host->config.profile.name, sizeof host->config.profile.name, "h%u", index);
    /* The extremes are what breaks a margin. */
    uint64_t drifts_ppm[] = {0, 2 * DRIFT_MAX_PPM, random_below(world, 2 * DRIFT_MAX_PPM)};
    host->clock_rate_ppm = MILLION - DRIFT_MAX_PPM + RANDOM_OF(world, drifts_ppm);
}

static void free_node(Host *host) {
    watchers_detach(host);
    g_clear_pointer(&host->node, node_free);
    inputs_clear(&host->inputs);
    host->life++;
}

void host_clear(Host *host) {
    free_node(host);
    disk_free(host->disk);
}

uint64_t host_clock(const Host *host) {
    return host->clock_at_boot_usec +
           (host->world->now_usec - host->boot_usec) * host->clock_rate_ppm / MILLION;
}

uint64_t host_delay_until(const Host *host, uint64_t clock_usec) {
    if (clock_usec <= host_clock(host))
        return 0;
    uint64_t uptime_usec = (clock_usec - host->clock_at_boot_usec) * MILLION / host->clock_rate_ppm + 1;
    return host->boot_usec + uptime_usec - host->world->now_usec;
}

bool host_is_responsive(const Host *host) {
    return host->node && !host->halted && !host->stopping &&
           host->world->now_usec >= host->stalled_until_usec;
}

bool host_votes(const Host *host) {
    return host->node && (host->voters & world_id_bit(host->world, host->id));
}

bool host_is_online(const Host *host) {
    return host->node && host->status.state == NODE_ONLINE;
}

bool host_is_sequencer(const Host *host) {
    return host->node && host->status.sequencer == host->id;
}

unsigned host_count_voters(const Host *host) {
    return __builtin_popcountll(host->voters);
}

bool host_lacks_majority_since(const Host *host, uint64_t since_usec) {
    World *world = host->world;
    /* Three seconds, at the default settings. */
    uint64_t span_usec = 30 * host->config.election_timeout_usec, reached = 1 << host->index, ids = 0;
    if (world->now_usec < MAX(since_usec, host->started_usec) + span_usec || host->voters == 0)
        return false;
    for (unsigned hops = 0; hops < world->n_hosts; hops++)
        FOREACH_HOST (from, world)
            FOREACH_HOST (to, world)
                if ((reached >> to->index & 1) && net_cut_for_usec(from, to) < span_usec &&
                    (from->node || from->ended_usec + span_usec > world->now_usec))
                    reached |= 1 << from->index;
    FOREACH_HOST (other, world) {
        /* Another host may know of voters that this one does not, or be heard under an ID that it has lost.
         */
        if ((reached >> other->index & 1) &&
            (other->voters != host->voters || other->ended_usec + span_usec > world->now_usec))
            return false;
        if (reached >> other->index & 1)
            ids |= world_id_bit(world, other->id);
    }
    return 2 * (unsigned)__builtin_popcountll(ids & host->voters) <= host_count_voters(host);
}

Input *input_new(void (*deliver)(Host *, const Input *), uint64_t number, const void *bytes, size_t size) {
    Input *input = g_malloc(sizeof *input + size);
    *input = (Input){.link.data = input, .deliver = deliver, .number = number, .size = size};
    if (size > 0)
        memcpy(input->bytes, bytes, size);
    return input;
}

void inputs_clear(GQueue *inputs) {
    while (inputs->head)
        g_free(g_queue_pop_head_link(inputs)->data);
}

static void end_daemon(Host *host) {
    if (!host->node)
        return;
    free_node(host);
    host->ended_usec = host->world->now_usec;
    calls_orphan(host);
    net_daemon_ended(host);
    disk_interrupt(host);
}

static void start_again(void *object, uint64_t life) {
    Host *host = object;
    if (host->life == life && host->powered)
        host_start(host);
}

static void obey_halt(Host *host) {
    calls_check_all_answered(host);
    end_daemon(host);
    if (host->halt == NODE_HALT_REJOIN || host->halt == NODE_HALT_REMOVED)
        host_wipe(host);
    if (host->halt == NODE_HALT_REJOIN)
        world_plan(host->world, 10 * MSEC, start_again, host, host->life);
}

static void take_turn(void *object, uint64_t life);

static void plan_turn(Host *host) {
    if (host->turn_planned)
        return;
    host->turn_planned = true;
    World *world = host->world;
    uint64_t stall_usec = MAX(host->stalled_until_usec, world->now_usec) - world->now_usec;
    world_plan(world, stall_usec + 1 + random_below(world, world->weather.turn_usec), take_turn, host,
               host->life);
}

static void ring_alarm(void *object, uint64_t life);

static void set_alarm(Host *host) {
    if (host->flush_due_usec >= host->alarm_usec)
        return;
    host->alarm_usec = host->flush_due_usec;
    world_plan(host->world, host_delay_until(host, host->alarm_usec), ring_alarm, host, host->life);
}

static void ring_alarm(void *object, uint64_t life) {
    Host *host = object;
    if (host->life != life || host_clock(host) < host->alarm_usec)
        return;
    host->alarm_usec = NEVER;
    if (host_clock(host) >= host->flush_due_usec)
        plan_turn(host);
    else
        set_alarm(host);
}

static void flush(Host *host) {
    uint64_t clock_usec = host_clock(host);
    host->woken = false;
    host->flush_due_usec = node_flush(host->node, clock_usec);
    if (host->halted)
        return;
    bool restless = host->woken || host->flush_due_usec <= clock_usec;
    host->n_restless_turns = restless ? host->n_restless_turns + 1 : 0;
    REQUIRE(host->world, host->n_restless_turns < RESTLESS_TURNS_MAX, "h%u never sleeps", host->index);
    replica_check(host);
    owners_check_leader(host);
}

static void take_turn(void *object, uint64_t life) {
    Host *host = object;
    World *world = host->world;
    if (host->life != life)
        return;
    host->turn_planned = false;
    if (world->now_usec < host->stalled_until_usec) {
        plan_turn(host);
        return;
    }
    /* A real loop may flush with input still unread, even before it reads any. */
    size_t n = host->inputs.length;
    if (n > 1 && random_percent(world, 20))
        n = random_below(world, n);
    for (; n > 0 && !host->halted; n--) {
        g_autofree Input *input = g_queue_pop_head_link(&host->inputs)->data;
        input->deliver(host, input);
    }
    if (!host->halted && (host->woken || host_clock(host) >= host->flush_due_usec))
        flush(host);
    if (host->halted) {
        obey_halt(host);
        return;
    }
    if (host->inputs.head)
        plan_turn(host);
    set_alarm(host);
}

void host_post(Host *host, Input *input) {
    if (!host->node) {
        g_free(input);
        return;
    }
    g_queue_push_tail_link(&host->inputs, &input->link);
    plan_turn(host);
}

static void on_wake(void *userdata) {
    Host *host = userdata;
    host->woken = true;
    plan_turn(host);
}

static void on_log(void *userdata, int priority, const char *topic, const char *text) {
    Host *host = userdata;
    REQUIRE(host->world, *topic && *text && g_utf8_validate(text, -1, NULL), "a log line is not text");
    TRACE(host, "<%d> %s: %s", priority, topic, text);
}

static void on_halt(void *userdata, NodeHalt why, const char *text) {
    static const char *const names[] = {"halt: rejoin", "halt: removed", "halt: too old", "halt: restart",
                                        "halt: stopped"};
    Host *host = userdata;
    TRACE(host, "%s: %s", names[why], text);
    tally(names[why]);
    REQUIRE(host->world, !host->halted, "h%u halted twice", host->index);
    replica_check_halt(host, why);
    host->halted = true;
    host->halt = why;
    host->n_halts++;
    plan_turn(host);
}

static int load_node(Host *host) {
    host->config.seed = random_bits(host->world);
    host->stopping = host->halted = host->turn_planned = false;
    host->flush_due_usec = host->alarm_usec = NEVER;
    host->stalled_until_usec = 0;
    host->life++;
    host->node = node_new(&host->config, &(NodeHost){host, on_wake, on_log, on_halt});
    net_attach(host);
    disk_attach(host);
    replica_attach(host);
    return disk_load(host);
}

int host_try_loading(Host *host) {
    int r = load_node(host);
    free_node(host);
    return r;
}

void host_start(Host *host) {
    World *world = host->world;
    if (host->node)
        return;
    if (!host->powered) {
        host->powered = true;
        host->boot_usec = world->now_usec;
        host->clock_at_boot_usec = random_scale(world, MSEC, 1000000 * SEC);
    }
    int r = load_node(host);
    if (r == -ESTALE) {
        free_node(host);
        host_wipe(host);
        r = load_node(host);
    }
    REQUIRE(world, r == 0, "h%u cannot load what it wrote: %s", host->index, g_strerror(-r));
    if (host->founding_forbidden)
        node_forbid_founding(host->node);
    owners_restore(host);
    net_configure(host);
    node_start(host->node, host->init, host_clock(host));
    host->started_usec = world->now_usec;
    replica_started(host);
    TRACE(host, "starts as %016" PRIx64, host->id);
    on_wake(host);
}

static void check_stopped(void *object, uint64_t life) {
    Host *host = object;
    uint64_t margin_usec = STOP_MAX_USEC + 4 * host->world->weather.turn_usec;
    REQUIRE(host->world, host->life != life || host->stalled_until_usec + margin_usec > host->world->now_usec,
            "h%u takes more than half a second to stop", host->index);
}

void host_stop(Host *host) {
    if (!host_is_responsive(host))
        return;
    TRACE(host, "is told to stop");
    host->stopping = host->faulted = true;
    node_stop(host->node);
    world_plan(host->world, STOP_MAX_USEC + 4 * host->world->weather.turn_usec, check_stopped, host,
               host->life);
}

void host_kill(Host *host) {
    TRACE(host, "is killed");
    host->faulted = true;
    end_daemon(host);
}

void host_power_off(Host *host) {
    TRACE(host, "loses power");
    host->faulted = true;
    host->powered = false;
    end_daemon(host);
    owners_die(host);
}

void host_stall(Host *host, uint64_t duration_usec) {
    uint64_t from_usec = MAX(host->stalled_until_usec, host->world->now_usec);
    TRACE(host, "stalls for %" PRIu64 " us", duration_usec);
    host->faulted = true;
    host->stalled_until_usec = from_usec + duration_usec;
}

void host_wipe(Host *host) {
    g_assert(!host->node);
    TRACE(host, "loses its data");
    disk_free(host->disk);
    host->disk = disk_new();
    host->id = 0;
    host->init = false;
    host->founding_forbidden = host->faulted = true;
}
