/* Carries out this host's part in rotating the cluster key. Each step is on disk before the cluster hears of
 * it, and is written by a thread, so that a slow disk costs no lease. */
#pragma once

#include "daemon/driver.h"
#include "daemon/state-directory.h"

typedef struct KeyRotation {
    uint64_t step; /* the last one carried out in this start */
    uint64_t retry_usec;

    /* The write that is under way. The thread reads these, and sets the result and then `written`. */
    GThread *thread;
    const char *path;
    Membership next;
    int result, written;
} KeyRotation;

/* After each flush. Heartbeats bring those often enough to notice that a write has ended. */
void key_rotation_tend(KeyRotation *rotation, StateDirectory *directory, Driver *driver);
/* Waits for the write, if there is one. Call it before anything else changes the key's file. */
void key_rotation_wait(KeyRotation *rotation, StateDirectory *directory);
/* Gives the network the key in force, and the one that it also accepts. */
void key_rotation_apply(const Membership *membership, Net *net);
