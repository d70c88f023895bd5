/* The state as a run of chunks, and back: the content of a snapshot. */
#pragma once

#include "daemon/core/raft/log.h"
#include "daemon/core/state/state.h"

/* The last entry that an image includes. */
typedef struct ImagePoint {
    uint64_t index, term;
    Voters voters;
} ImagePoint;

/* Yields the state as it was when the cursor was opened, a chunk at a time, while the state moves on. */
typedef struct Cursor Cursor;

Cursor *cursor_open(State *state, const ImagePoint *point);
/* How an image of the data alone continues. A backup has no founder. */
typedef struct Epoch {
    uint64_t cluster, revision, last_id;
    HostId founder;
    const Profile *profile;
} Epoch;

/* Without members, holds, ephemeral keys or the cluster key. */
Cursor *cursor_open_data(State *state, const ImagePoint *point, const Epoch *epoch);
/* How much of state_size_bytes() it has passed. */
uint64_t cursor_walked_bytes(const Cursor *cursor);
/* Takes NULL. */
void cursor_free(Cursor *cursor);
GBytes *cursor_next(Cursor *cursor, uint64_t chunk_bytes, bool *ret_last);

typedef struct Loader {
    State *state; /* NULL before the first chunk; the caller's to free */
    ImagePoint point;
    bool complete;
} Loader;

/* Returns -EBADMSG if the chunk does not continue a sound image. */
int loader_add(Loader *loader, const uint8_t *bytes, size_t size);
