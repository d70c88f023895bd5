/* A cluster in one thread: real nodes on fake clocks, disks and a fake network, all driven by one seed.
 *
 * The world also watches everything that its nodes say and do, in true time, and fails as soon as a promise
 * is broken. So the simulator and the directed tests get the same checks without asking for them. */
#pragma once

#include "daemon/core/node.h"

#define HOSTS_MAX 10
#define IDS_MAX 64

typedef struct World World;
typedef struct Host Host;
typedef struct Net Net;
typedef struct Disk Disk;
typedef struct Ledger Ledger;

/* What the surroundings are like. It may be changed at any time. */
typedef struct Weather {
    uint64_t delay_usec, jitter_usec; /* one way */
    unsigned loss_permille;           /* a lost frame is sent again, and holds up those behind it */
    unsigned beacon_loss_permille;
    bool multicast;
    uint64_t sync_usec;      /* a disk write takes between half of this and all of it */
    unsigned hiccup_percent; /* of the writes, which take up to 50 ms longer */
    uint64_t turn_usec; /* the longest that a process takes to wake up; what arrives meanwhile is a batch */
} Weather;

typedef void (*Action)(void *object, uint64_t argument);

struct Host {
    World *world;
    unsigned index;

    /* These count from the next start. */
    NodeConfig config;
    bool init; /* as after `coordctl init` */
    bool founding_forbidden;

    Address address;
    uint64_t bytes_per_msec; /* that reach it on each bulk lane */
    Disk *disk;
    bool powered;
    uint64_t boot_usec, clock_at_boot_usec, clock_rate_ppm;

    Node *node;    /* NULL while the daemon is not running */
    uint64_t life; /* changes at each start and each end of the daemon */
    HostId id;     /* of the latest start, or 0 once the data is gone */
    bool stopping, halted;
    NodeHalt halt; /* why it last halted */
    unsigned n_halts;
    GQueue inputs;
    bool woken, turn_planned;
    unsigned n_restless_turns;
    uint64_t flush_due_usec, alarm_usec;
    uint64_t stalled_until_usec;
    uint64_t started_usec, ended_usec;

    /* What the checks remember. */
    bool faulted;      /* something was done to it that may cost it its holds */
    unsigned may_halt; /* a bit for each NodeHalt for which it was given cause */
    bool may_diverge;  /* its memory was corrupted */
    NodeStatus status, told_status;
    uint64_t event_revision; /* of the last event that it reported; 0 after a skip */
    uint64_t told_leader_token;
    HoldStatus leader_hold;      /* as last reported */
    uint64_t leading_until_usec; /* in true time */
    uint64_t leading_life, leading_token;
    uint64_t voters; /* as far as it knows: a bit for each of the world's IDs */
    uint64_t last_effect_revision, last_effect_call;
    bool skipped_events;
};

struct World {
    uint64_t seed, random_state;
    uint64_t now_usec; /* true time, which no host knows */
    bool verbose;
    Weather weather;
    Host hosts[HOSTS_MAX];
    unsigned n_hosts;
    /* Nothing happens that could excuse a lost hold or a failed call on a host that is not `faulted`. */
    bool harmless;
    bool queues_reordered; /* a move or a drain may have let a waiter overtake another */
    uint64_t fingerprint;  /* of all that was sent and written, to show that a seed replays */

    /* Called at moments when a fault is likely to find a bug, such as a change of sequencer. */
    void (*on_delicate)(void *userdata, Host *host);
    void *userdata;

    HostId ids[IDS_MAX]; /* all that hosts have had */
    unsigned n_ids;
    GArray *agenda;
    uint64_t n_planned;
    Net *net;
    Ledger *ledger;
    GPtrArray *calls, *owners, *watchers;
    GPtrArray *live_owners;
};

#define FOREACH_HOST(host, world)                                                                            \
    for (Host *host = (world)->hosts; host < (world)->hosts + (world)->n_hosts; host++)

/* The hosts are named h0, h1..., rank in that order, expect `n_hosts` and are switched off. */
World *world_new(uint64_t seed, unsigned n_hosts);
void world_free(World *world);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

void world_plan(World *world, uint64_t delay_usec, Action action, void *object, uint64_t argument);
void world_run(World *world, uint64_t duration_usec);
/* Runs the next action, unless that lies beyond `limit_usec`; then time moves to the limit. */
bool world_step(World *world, uint64_t limit_usec);
Host *world_host(World *world, HostId id); /* or NULL */
/* The bit that stands for an ID in Host.voters. */
uint64_t world_id_bit(World *world, HostId id);
void world_note_delicate(Host *host);
void world_absorb(World *world, const void *bytes, size_t size);

/* Runs until the condition holds, and is false if it did not in time. */
#define WORLD_AWAIT(world, timeout_usec, condition)                                                          \
    ({                                                                                                       \
        uint64_t limit_usec_ = (world)->now_usec + (timeout_usec);                                           \
        bool met_;                                                                                           \
        while (!(met_ = (condition)) && world_step(world, limit_usec_))                                      \
            ;                                                                                                \
        met_;                                                                                                \
    })

uint64_t random_bits(World *world);
uint64_t random_below(World *world, uint64_t bound); /* 0 if the bound is */
uint64_t random_between(World *world, uint64_t low, uint64_t high);
/* Each doubling between the bounds is about equally likely. */
uint64_t random_scale(World *world, uint64_t low, uint64_t high);
bool random_percent(World *world, unsigned percent);
Host *random_host(World *world);
#define RANDOM_OF(world, array) ((array)[random_below(world, G_N_ELEMENTS(array))])

/* Ends the process, unless world_on_failure is set and jumps away. */
G_NORETURN void world_fail(const World *world, const char *format, ...) G_GNUC_PRINTF(2, 3);
extern void (*world_on_failure)(void);
#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : world_fail(world, __VA_ARGS__))

void host_print(const Host *host, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define TRACE(host, ...) ((host)->world->verbose ? host_print(host, __VA_ARGS__) : (void)0)

/* Counts how often a path was taken, over all worlds. `what` must last for good. */
void tally(const char *what);
void tally_print(void);
