/* The disk seam. An operation becomes durable some time before the node hears of it, so an end of the daemon
 * keeps a prefix of each queue that may be longer than what was reported done. */
#pragma once

#include "tests/sim/world.h"

Disk *disk_new(void);
/* What is durable on it, as a backup or a cloned machine would have it. */
Disk *disk_copy(const Disk *disk);
void disk_free(Disk *disk);

void disk_attach(Host *host);
int disk_load(Host *host);
void disk_interrupt(Host *host);

/* Nothing completes for a while; with `full` the node is told why. A duration of 0 ends it. */
void disk_stall(Host *host, uint64_t duration_usec, bool full);

uint64_t disk_count_operations(const Disk *disk);
bool disk_is_idle(const Disk *disk);
/* What is durable. The caller may damage it. */
GPtrArray *disk_records(Disk *disk); /* of GBytes */
GPtrArray *disk_chunks(Disk *disk);  /* of GBytes */
GBytes **disk_vote(Disk *disk);
