#include "daemon/net/chunk.h"

#include <errno.h>

#define CHUNK_SIZE_MASK 0xffffffu

G_STATIC_ASSERT(FRAME_MAX_BYTES <= CHUNK_SIZE_MASK);
G_STATIC_ASSERT(LANE_URGENT == 0 && LANE_BULK == 1);

typedef struct QueuedFrame {
    GList entry;
    size_t size, taken;
    uint8_t bytes[];
} QueuedFrame;

typedef struct ChunkHeader {
    uint32_t lane, chunk_size, frame_size;
} ChunkHeader;

static void header_write(ChunkHeader header, uint8_t *bytes) {
    uint32_t words[2] = {g_htonl(header.lane << 24 | header.chunk_size), g_htonl(header.frame_size)};
    memcpy(bytes, words, sizeof words);
}

static ChunkHeader header_read(const uint8_t *bytes) {
    uint32_t words[2];
    memcpy(words, bytes, sizeof words);
    return (ChunkHeader){bytes[0], g_ntohl(words[0]) & CHUNK_SIZE_MASK, g_ntohl(words[1])};
}

int outbox_put(Outbox *outbox, Lane lane, const uint8_t *frame, size_t size) {
    if (size > FRAME_MAX_BYTES)
        return -EMSGSIZE;
    size_t cost = sizeof(QueuedFrame) + size;
    if (outbox->queued_bytes + cost > OUTBOX_MAX_BYTES)
        return -ENOBUFS;

    QueuedFrame *queued = g_malloc(cost);
    *queued = (QueuedFrame){.entry.data = queued, .size = size};
    if (size > 0)
        memcpy(queued->bytes, frame, size);
    g_queue_push_tail_link(&outbox->lanes[lane], &queued->entry);
    outbox->queued_bytes += cost;
    return 0;
}

bool outbox_is_empty(const Outbox *outbox) {
    return outbox->queued_bytes == 0;
}

static void outbox_drop_first(Outbox *outbox, Lane lane) {
    QueuedFrame *queued = g_queue_pop_head_link(&outbox->lanes[lane])->data;
    outbox->queued_bytes -= sizeof *queued + queued->size;
    g_free(queued);
}

static Lane outbox_next_lane(const Outbox *outbox) {
    return outbox->lanes[LANE_URGENT].head ? LANE_URGENT : LANE_BULK;
}

size_t outbox_take(Outbox *outbox, uint8_t *buffer, size_t capacity) {
    size_t used = 0;
    while (!outbox_is_empty(outbox) && capacity - used > CHUNK_HEADER_BYTES) {
        Lane lane = outbox_next_lane(outbox);
        QueuedFrame *queued = g_queue_peek_head(&outbox->lanes[lane]);
        size_t size = MIN(queued->size - queued->taken, capacity - used - CHUNK_HEADER_BYTES);
        header_write((ChunkHeader){lane, size, queued->size}, buffer + used);
        memcpy(buffer + used + CHUNK_HEADER_BYTES, queued->bytes + queued->taken, size);
        used += CHUNK_HEADER_BYTES + size;
        queued->taken += size;
        if (queued->taken == queued->size)
            outbox_drop_first(outbox, lane);
    }
    return used;
}

void outbox_clear(Outbox *outbox) {
    while (!outbox_is_empty(outbox))
        outbox_drop_first(outbox, outbox_next_lane(outbox));
}

static const char *header_problem(const Inbox *inbox, ChunkHeader header) {
    if (header.lane >= LANES)
        return "a chunk of an unknown lane";
    if (header.frame_size > FRAME_MAX_BYTES)
        return "a frame that is too large";
    if (header.chunk_size == 0 && header.frame_size > 0)
        return "an empty chunk";
    const PartialFrame *partial = &inbox->lanes[header.lane];
    if (partial->bytes && header.frame_size != partial->size)
        return "a new frame in the middle of another";
    if (header.chunk_size > header.frame_size - partial->filled)
        return "a chunk that overruns its frame";
    return NULL;
}

/* Takes the next bytes of the current chunk. Returns false to stop. */
static bool inbox_take(Inbox *inbox, const uint8_t *bytes, size_t size, InboxDeliver deliver,
                       void *userdata) {
    ChunkHeader header = header_read(inbox->header);
    inbox->chunk_left -= size;
    if (inbox->chunk_left == 0)
        inbox->header_filled = 0;
    if (size == header.frame_size)
        return deliver(userdata, bytes, size);

    PartialFrame *partial = &inbox->lanes[header.lane];
    if (!partial->bytes)
        *partial = (PartialFrame){.bytes = g_malloc(header.frame_size), .size = header.frame_size};
    memcpy(partial->bytes + partial->filled, bytes, size);
    partial->filled += size;
    if (partial->filled < partial->size)
        return true;

    g_autofree uint8_t *frame = partial->bytes;
    *partial = (PartialFrame){0};
    return deliver(userdata, frame, header.frame_size);
}

const char *inbox_feed(Inbox *inbox, const uint8_t *bytes, size_t size, InboxDeliver deliver,
                       void *userdata) {
    for (size_t at = 0; at < size;) {
        if (inbox->header_filled < CHUNK_HEADER_BYTES) {
            size_t n = MIN(size - at, CHUNK_HEADER_BYTES - inbox->header_filled);
            memcpy(inbox->header + inbox->header_filled, bytes + at, n);
            inbox->header_filled += n;
            at += n;
            if (inbox->header_filled < CHUNK_HEADER_BYTES)
                break;
            ChunkHeader header = header_read(inbox->header);
            const char *problem = header_problem(inbox, header);
            if (problem)
                return problem;
            inbox->chunk_left = header.chunk_size;
            if (inbox->chunk_left > 0)
                continue;
        }
        size_t n = MIN(size - at, inbox->chunk_left);
        if (!inbox_take(inbox, bytes + at, n, deliver, userdata))
            break;
        at += n;
    }
    return NULL;
}

void inbox_clear(Inbox *inbox) {
    for (size_t lane = 0; lane < LANES; lane++)
        g_free(inbox->lanes[lane].bytes);
    *inbox = (Inbox){0};
}
