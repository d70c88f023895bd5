/* Clients that do everything that the core offers, in proportions drawn from the seed. */
#pragma once

#include "tests/sim/world.h"

#define WORKLOAD_ACTIVITIES_MAX 24

typedef struct Workload {
    World *world;
    bool stopped;
    bool gentle; /* no operator steps in, and leases are long enough for a failover */
    uint64_t interval_usec;
    unsigned weights[WORKLOAD_ACTIVITIES_MAX], total_weight;
    unsigned stranger_percent; /* of callers that have no rights but passwords */
    uint64_t value_max_bytes;
    size_t n_owners_seen, n_floods;
} Workload;

void workload_start(Workload *workload, World *world, bool gentle);
/* Every owner finishes, and persistent holds that have lost theirs are released. Repeat it until all is
 * quiet. */
void workload_wind_down(Workload *workload);
