#pragma once

#include "common/limits.h"

#include <time.h>

/* Deadlines are on this clock, which keeps running while the host is suspended. */
static inline uint64_t boottime_usec(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * SEC + (uint64_t)now.tv_nsec / 1000;
}
