#include "tests/sim/world.h"

#include "tests/sim/call.h"
#include "tests/sim/disk.h"
#include "tests/sim/host.h"
#include "tests/sim/ledger.h"
#include "tests/sim/net.h"
#include "tests/sim/owner.h"
#include "tests/sim/watcher.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

/* The agenda is a binary heap of these. The serial keeps actions of one instant in order. */
typedef struct Plan {
    uint64_t usec, serial;
    Action action;
    void *object;
    uint64_t argument;
} Plan;

void (*world_on_failure)(void);
static GTree *tallies;

World *world_new(uint64_t seed, unsigned n_hosts) {
    g_assert(n_hosts <= HOSTS_MAX);
    World *world = g_new(World, 1);
    *world = (World){
        .seed = seed,
        .random_state = XXH3_64bits(&seed, sizeof seed),
        .verbose = g_getenv("COORD_SIM_VERBOSE") != NULL,
        .weather =
            {.delay_usec = 100, .jitter_usec = 100, .multicast = true, .sync_usec = 500, .turn_usec = 50},
        .n_hosts = n_hosts,
        .agenda = g_array_new(false, false, sizeof(Plan)),
        .net = net_new(),
        .ledger = ledger_new(),
        .calls = g_ptr_array_new_with_free_func((GDestroyNotify)call_free),
        .owners = g_ptr_array_new_with_free_func(g_free),
        .live_owners = g_ptr_array_new(),
        .watchers = g_ptr_array_new_with_free_func(g_free),
    };
    FOREACH_HOST (host, world)
        host_init(host, world);
    return world;
}

void world_free(World *world) {
    FOREACH_HOST (host, world)
        host_clear(host);
    net_free(world->net);
    ledger_free(world->ledger);
    g_ptr_array_unref(world->calls);
    g_ptr_array_unref(world->owners);
    g_ptr_array_unref(world->live_owners);
    g_ptr_array_unref(world->watchers);
    g_array_unref(world->agenda);
    g_free(world);
}

static bool plan_precedes(const Plan *a, const Plan *b) {
    return a->usec != b->usec ? a->usec < b->usec : a->serial < b->serial;
}

void world_plan(World *world, uint64_t delay_usec, Action action, void *object, uint64_t argument) {
    Plan plan = {world->now_usec + delay_usec, world->n_planned++, action, object, argument};
    size_t hole = world->agenda->len;
    Plan *heap = (Plan *)g_array_set_size(world->agenda, hole + 1)->data;
    for (; hole > 0 && plan_precedes(&plan, &heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = plan;
}

bool world_step(World *world, uint64_t limit_usec) {
    Plan *heap = (Plan *)world->agenda->data;
    if (world->agenda->len == 0 || heap[0].usec > limit_usec) {
        world->now_usec = limit_usec;
        return false;
    }
    size_t n = world->agenda->len - 1, hole = 0;
    Plan next = heap[0], last = heap[n];
    for (size_t child; (child = 2 * hole + 1) < n; hole = child) {
        if (child + 1 < n && plan_precedes(&heap[child + 1], &heap[child]))
            child++;
        if (!plan_precedes(&heap[child], &last))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = last;
    g_array_set_size(world->agenda, n);
    world->now_usec = next.usec;
    next.action(next.object, next.argument);
    return true;
}

void world_run(World *world, uint64_t duration_usec) {
    WORLD_AWAIT(world, duration_usec, false);
}

Host *world_host(World *world, HostId id) {
    FOREACH_HOST (host, world)
        if (id != 0 && host->id == id)
            return host;
    return NULL;
}

uint64_t world_id_bit(World *world, HostId id) {
    unsigned i = 0;
    while (i < world->n_ids && world->ids[i] != id)
        i++;
    REQUIRE(world, i < IDS_MAX, "hosts keep changing their IDs");
    if (i == world->n_ids)
        world->ids[world->n_ids++] = id;
    return UINT64_C(1) << i;
}

void world_note_delicate(Host *host) {
    if (host->world->on_delicate)
        host->world->on_delicate(host->world->userdata, host);
}

void world_absorb(World *world, const void *bytes, size_t size) {
    world->fingerprint = XXH3_64bits(bytes, size) + 31 * world->fingerprint + world->now_usec;
}

/* SplitMix64. */
uint64_t random_bits(World *world) {
    uint64_t z = world->random_state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

uint64_t random_below(World *world, uint64_t bound) {
    return (unsigned __int128)random_bits(world) * bound >> 64;
}

uint64_t random_between(World *world, uint64_t low, uint64_t high) {
    return low + random_below(world, high - low + 1);
}

uint64_t random_scale(World *world, uint64_t low, uint64_t high) {
    uint64_t top = high >> random_below(world, g_bit_storage(high / low));
    return random_between(world, MAX(low, top / 2), top);
}

bool random_percent(World *world, unsigned percent) {
    return random_below(world, 100) < percent;
}

Host *random_host(World *world) {
    return &world->hosts[random_below(world, world->n_hosts)];
}

void world_fail(const World *world, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "seed %" PRIu64 " failed at %.6f s: ", world->seed, (double)world->now_usec / SEC);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    if (world_on_failure)
        world_on_failure();
    _Exit(EXIT_FAILURE);
}

void host_print(const Host *host, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%10.6f h%u ", (double)host->world->now_usec / SEC, host->index);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void tally(const char *what) {
    if (!tallies)
        tallies = g_tree_new((GCompareFunc)strcmp);
    size_t *count = g_tree_lookup(tallies, what);
    if (!count)
        g_tree_insert(tallies, (char *)what, count = g_new0(size_t, 1));
    (*count)++;
}

void tally_print(void) {
    for (GTreeNode *node = g_tree_node_first(tallies); node; node = g_tree_node_next(node))
        printf("%10zu  %s\n", *(size_t *)g_tree_node_value(node), (char *)g_tree_node_key(node));
}
