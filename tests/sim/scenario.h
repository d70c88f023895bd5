/* One run of the simulator: a cluster, its clients and its faults, all drawn from a seed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the run's fingerprint, and does not return if a promise is broken. */
uint64_t scenario_run(uint64_t seed, bool verbose);
