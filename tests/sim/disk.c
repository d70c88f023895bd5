#include "tests/sim/disk.h"

#include "tests/sim/host.h"

#include <inttypes.h>

typedef enum OperationType {
    WRITE_VOTE,
    WRITE_RECORD,
    WRITE_CHUNK,
    COMMIT_SNAPSHOT,
} OperationType;

typedef struct Operation {
    OperationType type;
    uint64_t number; /* of the record; whether the chunk is the first; the snapshot's first record */
    GBytes *bytes;
} Operation;

struct Disk {
    GBytes *vote;
    GPtrArray *records; /* the last of them has the number next_record - 1 */
    uint64_t next_record;
    GPtrArray *chunks; /* NULL if there is no snapshot */
    uint64_t first_record;

    GPtrArray *unfinished_chunks;
    GQueue queues[2];
    size_t n_under_way[2];
    uint64_t stalled_until_usec;
    bool full, told_full;
    uint64_t n_operations;
};

static GPtrArray *bytes_array_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

static GPtrArray *bytes_array_copy(const GPtrArray *array) {
    GPtrArray *copy = bytes_array_new();
    for (size_t i = 0; i < array->len; i++)
        g_ptr_array_add(copy, g_bytes_ref(array->pdata[i]));
    return copy;
}

static void operation_free(void *object) {
    Operation *operation = object;
    g_bytes_unref(operation->bytes);
    g_free(operation);
}

Disk *disk_new(void) {
    Disk *disk = g_new0(Disk, 1);
    disk->records = bytes_array_new();
    return disk;
}

Disk *disk_copy(const Disk *disk) {
    Disk *copy = g_new(Disk, 1);
    *copy = (Disk){
        .vote = disk->vote ? g_bytes_ref(disk->vote) : NULL,
        .records = bytes_array_copy(disk->records),
        .next_record = disk->next_record,
        .chunks = disk->chunks ? bytes_array_copy(disk->chunks) : NULL,
        .first_record = disk->first_record,
    };
    return copy;
}

static void forget_unfinished(Disk *disk) {
    for (size_t queue = 0; queue < 2; queue++) {
        g_queue_clear_full(&disk->queues[queue], operation_free);
        disk->n_under_way[queue] = 0;
    }
    g_clear_pointer(&disk->unfinished_chunks, g_ptr_array_unref);
    disk->told_full = false;
}

void disk_free(Disk *disk) {
    forget_unfinished(disk);
    g_bytes_unref(disk->vote);
    g_ptr_array_unref(disk->records);
    g_clear_pointer(&disk->chunks, g_ptr_array_unref);
    g_free(disk);
}

static void trim(Disk *disk) {
    uint64_t oldest = disk->next_record - disk->records->len;
    if (oldest < disk->first_record)
        g_ptr_array_remove_range(disk->records, 0, MIN(disk->first_record - oldest, disk->records->len));
}

static void carry_out(Host *host, const Operation *operation) {
    Disk *disk = host->disk;
    switch (operation->type) {
    case WRITE_VOTE:
        g_bytes_unref(disk->vote);
        disk->vote = g_bytes_ref(operation->bytes);
        break;
    case WRITE_RECORD:
        REQUIRE(host->world,
                operation->number == disk->next_record || disk->next_record == 0 ||
                    (operation->number > disk->next_record && operation->number == disk->first_record),
                "h%u writes record %" PRIu64 " instead of %" PRIu64, host->index, operation->number,
                disk->next_record);
        g_ptr_array_add(disk->records, g_bytes_ref(operation->bytes));
        disk->next_record = operation->number + 1;
        break;
    case WRITE_CHUNK:
        if (operation->number) {
            if (disk->unfinished_chunks)
                tally("disk: snapshot abandoned");
            g_clear_pointer(&disk->unfinished_chunks, g_ptr_array_unref);
            disk->unfinished_chunks = bytes_array_new();
        }
        REQUIRE(host->world, disk->unfinished_chunks, "h%u writes a chunk of no snapshot", host->index);
        g_ptr_array_add(disk->unfinished_chunks, g_bytes_ref(operation->bytes));
        break;
    case COMMIT_SNAPSHOT:
        REQUIRE(host->world, disk->unfinished_chunks, "h%u commits no snapshot", host->index);
        REQUIRE(host->world, operation->number >= disk->first_record, "h%u wants trimmed records",
                host->index);
        g_clear_pointer(&disk->chunks, g_ptr_array_unref);
        disk->chunks = g_steal_pointer(&disk->unfinished_chunks);
        disk->first_record = operation->number;
        tally(disk->first_record > disk->next_record ? "disk: snapshot overtook the log" : "disk: snapshot");
        break;
    }
    trim(disk);
}

static void carry_out_oldest(Host *host, DiskQueue queue, size_t count) {
    for (; count > 0; count--) {
        Operation *operation = g_queue_pop_head(&host->disk->queues[queue]);
        carry_out(host, operation);
        operation_free(operation);
    }
}

static void deliver_log_done(Host *host, const Input *input) {
    node_disk_done(host->node, DISK_QUEUE_LOG, input->number, host_clock(host));
}

static void deliver_snapshot_done(Host *host, const Input *input) {
    node_disk_done(host->node, DISK_QUEUE_SNAPSHOT, input->number, host_clock(host));
}

static void deliver_trouble(Host *host, const Input *input) {
    node_disk_trouble(host->node, input->number ? "No space left on device" : NULL);
}

static void finish_batch(void *object, uint64_t life_and_queue);

static void begin_batch(Host *host, DiskQueue queue) {
    World *world = host->world;
    Disk *disk = host->disk;
    if (disk->n_under_way[queue] > 0 || disk->queues[queue].length == 0)
        return;
    disk->n_under_way[queue] = disk->queues[queue].length;
    uint64_t delay_usec = random_between(world, world->weather.sync_usec / 2, world->weather.sync_usec);
    if (random_percent(world, world->weather.hiccup_percent))
        delay_usec += random_scale(world, 100, 50 * MSEC);
    world_plan(world, delay_usec, finish_batch, host, host->life * 2 + queue);
}

static void finish_batch(void *object, uint64_t life_and_queue) {
    Host *host = object;
    Disk *disk = host->disk;
    DiskQueue queue = life_and_queue % 2;
    if (host->life != life_and_queue / 2)
        return;
    bool stalled = host->world->now_usec < disk->stalled_until_usec;
    if (disk->told_full != (stalled && disk->full)) {
        disk->told_full = !disk->told_full;
        host_post(host, input_new(deliver_trouble, disk->told_full, NULL, 0));
    }
    if (stalled) {
        world_plan(host->world, random_between(host->world, MSEC, 50 * MSEC), finish_batch, host,
                   life_and_queue);
        return;
    }
    size_t count = disk->n_under_way[queue];
    carry_out_oldest(host, queue, count);
    disk->n_under_way[queue] = 0;
    host_post(host,
              input_new(queue == DISK_QUEUE_LOG ? deliver_log_done : deliver_snapshot_done, count, NULL, 0));
    begin_batch(host, queue);
}

static void enqueue(Host *host, DiskQueue queue, OperationType type, uint64_t number, GBytes *bytes) {
    static const char *const names[] = {"vote", "record", "chunk", "commit of a snapshot"};
    TRACE(host, "writes %s %" PRIu64, names[type], number);
    Operation operation = {type, number, bytes ? g_bytes_ref(bytes) : NULL};
    if (bytes)
        world_absorb(host->world, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_queue_push_tail(&host->disk->queues[queue], g_memdup2(&operation, sizeof operation));
    host->disk->n_operations++;
    if (type == WRITE_VOTE || type == COMMIT_SNAPSHOT)
        world_note_delicate(host);
    begin_batch(host, queue);
}

static void on_write_vote(void *userdata, GBytes *bytes) {
    Host *host = userdata;
    REQUIRE(host->world, g_bytes_get_size(bytes) <= VOTE_MAX_BYTES, "a vote is too large");
    enqueue(host, DISK_QUEUE_LOG, WRITE_VOTE, 0, bytes);
}

static void on_write_record(void *userdata, uint64_t number, GBytes *bytes) {
    enqueue(userdata, DISK_QUEUE_LOG, WRITE_RECORD, number, bytes);
}

static void on_write_chunk(void *userdata, bool first, GBytes *bytes) {
    enqueue(userdata, DISK_QUEUE_SNAPSHOT, WRITE_CHUNK, first, bytes);
}

static void on_commit_snapshot(void *userdata, uint64_t first_record) {
    enqueue(userdata, DISK_QUEUE_SNAPSHOT, COMMIT_SNAPSHOT, first_record, NULL);
}

void disk_attach(Host *host) {
    node_set_disk(host->node,
                  &(NodeDisk){host, on_write_vote, on_write_record, on_write_chunk, on_commit_snapshot});
}

int disk_load(Host *host) {
    const Disk *disk = host->disk;
    int r = 0;
    if (disk->vote)
        r = node_load_vote(host->node, g_bytes_get_data(disk->vote, NULL), g_bytes_get_size(disk->vote));
    for (size_t i = 0; r == 0 && disk->chunks && i < disk->chunks->len; i++) {
        GBytes *chunk = disk->chunks->pdata[i];
        r = node_load_chunk(host->node, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk));
    }
    if (r == 0 && disk->chunks)
        r = node_load_snapshot_end(host->node, disk->first_record);
    for (size_t i = 0; r == 0 && i < disk->records->len; i++) {
        GBytes *record = disk->records->pdata[i];
        r = node_load_record(host->node, disk->next_record - disk->records->len + i,
                             g_bytes_get_data(record, NULL), g_bytes_get_size(record));
    }
    return r;
}

void disk_interrupt(Host *host) {
    Disk *disk = host->disk;
    bool stalled = host->world->now_usec < disk->stalled_until_usec;
    for (DiskQueue queue = 0; queue < 2; queue++) {
        size_t length = disk->queues[queue].length;
        size_t kept = stalled ? 0 : random_between(host->world, 0, length);
        if (kept > 0)
            tally("disk: unreported writes survived");
        if (kept < length)
            tally("disk: writes lost");
        carry_out_oldest(host, queue, kept);
    }
    forget_unfinished(disk);
}

void disk_stall(Host *host, uint64_t duration_usec, bool full) {
    TRACE(host, "has a %s disk for %" PRIu64 " us", full ? "full" : "stalled", duration_usec);
    host->disk->stalled_until_usec = host->world->now_usec + duration_usec;
    host->disk->full = full;
}

uint64_t disk_count_operations(const Disk *disk) {
    return disk->n_operations;
}

bool disk_is_idle(const Disk *disk) {
    return disk->queues[DISK_QUEUE_LOG].length == 0 && disk->queues[DISK_QUEUE_SNAPSHOT].length == 0;
}

GPtrArray *disk_records(Disk *disk) {
    return disk->records;
}

GPtrArray *disk_chunks(Disk *disk) {
    return disk->chunks;
}

GBytes **disk_vote(Disk *disk) {
    return &disk->vote;
}
