/* Things that go wrong, in a mix drawn from the seed. Each fault mends by itself after a while. */
#pragma once

#include "tests/sim/world.h"

#define FAULT_KINDS_MAX 24

typedef struct Faults {
    World *world;
    bool stopped;
    bool frantic; /* many short faults on slow links and disks, so that elections overlap and logs diverge */
    uint64_t interval_usec, duration_max_usec;
    unsigned weights[FAULT_KINDS_MAX], total_weight;
    unsigned ambush_percent; /* of the delicate moments */
    uint64_t next_ambush_usec;
    Host *victim, *victim_peer; /* if only one host, or one link, may suffer */
} Faults;

/* Anything may happen to any host. */
void faults_start(Faults *faults, World *world);
/* One host suffers, or with `peer` only its link to that one. */
void faults_start_on(Faults *faults, Host *victim, Host *peer);
/* Mends the network and the disks, but starts no host. */
void faults_stop(Faults *faults);

/* Whether a majority of the voters, as each running host counts them, is among these IDs. */
bool majority_is_among(World *world, uint64_t id_bits);
/* The hosts that still have their data. */
uint64_t ids_with_data(World *world);
