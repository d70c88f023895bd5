/* Two lanes of frames on one byte stream. No I/O.
 *
 * Frames are cut into chunks, so that an urgent frame can go between two chunks of a bulk one:
 *
 *     lane (1) | size of this chunk (3) | size of the whole frame (4) | bytes         all big-endian
 *
 * Both halves start out as all zero, and own no memory while they are idle. */
#pragma once

#include "daemon/core/node.h"

#define LANES 2
#define CHUNK_HEADER_BYTES 8
#define OUTBOX_MAX_BYTES (64 * MIB)

typedef struct Outbox {
    GQueue lanes[LANES];
    size_t queued_bytes;
} Outbox;

/* Copies the frame. Returns -EMSGSIZE past FRAME_MAX_BYTES, and -ENOBUFS past OUTBOX_MAX_BYTES. */
int outbox_put(Outbox *outbox, Lane lane, const uint8_t *frame, size_t size);
bool outbox_is_empty(const Outbox *outbox);
/* Fills the buffer with whole chunks, the urgent ones first, and returns their size. */
size_t outbox_take(Outbox *outbox, uint8_t *buffer, size_t capacity);
void outbox_clear(Outbox *outbox);

typedef struct PartialFrame {
    uint8_t *bytes; /* NULL between frames */
    size_t size, filled;
} PartialFrame;

typedef struct Inbox {
    uint8_t header[CHUNK_HEADER_BYTES];
    size_t header_filled;
    size_t chunk_left; /* once the header is whole */
    PartialFrame lanes[LANES];
} Inbox;

/* The frame lasts until this returns. False stops the feeding. */
typedef bool (*InboxDeliver)(void *userdata, const uint8_t *frame, size_t size);

/* Takes the stream in pieces of any size. Returns NULL, or a phrase that says how the stream is malformed.
 * After that, or a stop, the inbox can only be cleared. */
const char *inbox_feed(Inbox *inbox, const uint8_t *bytes, size_t size, InboxDeliver deliver, void *userdata);
void inbox_clear(Inbox *inbox);
