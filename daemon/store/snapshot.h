/* The snapshot file: a block for each chunk, numbered from 0, and a block that ends it. */
#pragma once

#include "daemon/store/block.h"

#define SNAPSHOT_FILE "snapshot"

typedef struct SnapshotEnd {
    uint64_t generation; /* counts this host's snapshots, from 1 */
    uint64_t first_record;
} SnapshotEnd;

typedef int (*SnapshotVisit)(void *userdata, const uint8_t *bytes, size_t size);

/* Reads only the first block. It and snapshot_load() may return -ENOENT, FILE_DAMAGED or FILE_TOO_NEW. */
int snapshot_probe(const char *directory);
/* Visits each chunk, holding one at a time, until a visit fails. */
int snapshot_load(const char *directory, SnapshotVisit visit, void *userdata, SnapshotEnd *ret_end);

typedef struct SnapshotWriter SnapshotWriter;

SnapshotWriter *snapshot_writer_new(const char *directory);
/* Deletes what was not committed. Takes NULL. */
void snapshot_writer_free(SnapshotWriter *writer);
/* These two only take note. After the end, there is nothing to add. */
void snapshot_writer_add(SnapshotWriter *writer, GBytes *chunk);
void snapshot_writer_end(SnapshotWriter *writer, const SnapshotEnd *end);
/* Writes what was noted and, after the end, durably replaces the old snapshot. After a failure, call it
 * again until it succeeds. */
int snapshot_writer_flush(SnapshotWriter *writer);
/* Deletes what a killed daemon left unfinished. */
void snapshot_remove_unfinished(const char *directory);
