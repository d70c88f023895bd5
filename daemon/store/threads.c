/* The three disk threads: one for votes and records, one for snapshots, and one for the mark, so that none of
 * them ever waits for another's sync. With nothing to write, all three sleep without a timeout. */
#include "daemon/store/internal.h"

#include <string.h>
#include <sys/eventfd.h>

#define RETRY_USEC (200 * MSEC)

/* Under load, old records are deleted within the commits of new ones, which costs no further sync. Only a log
 * that has been quiet for this long is trimmed for its own sake. */
#define TRIM_QUIET_USEC (20 * MSEC)
#define TRIM_BUSY_BYTES (16 * KIB)
#define TRIM_QUIET_BYTES (2 * MIB)

/* The mark follows once writes have paused for a step, and at the latest after all the steps. */
#define MARK_STEP_USEC (100 * MSEC)
#define MARK_STEPS 10

/* With the lock held. */
static void sleep_unless(Store *store, GCond *wake, const bool *stopping, uint64_t usec) {
    int64_t until = g_get_monotonic_time() + (int64_t)usec;
    while (!*stopping && g_cond_wait_until(wake, &store->lock, until))
        ;
}

static void report_done(Store *store, Worker *worker, size_t count, MarkField field, uint64_t durable) {
    g_mutex_lock(&store->lock);
    worker->n_done += count;
    worker->error = 0;
    bool advanced = durable > store->durable[field], wake_marker = advanced && !store->unmarked;
    if (advanced) {
        store->durable[field] = durable;
        store->unmarked = true;
    }
    g_mutex_unlock(&store->lock);
    eventfd_write(store->news_fd, 1);
    if (wake_marker)
        g_cond_signal(&store->marker_wake);
}

/* Reports a failed write and waits. False if the store is closing instead. */
static bool wait_to_retry(Store *store, Worker *worker, int error) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    if (worker->error != error) {
        worker->error = error;
        eventfd_write(store->news_fd, 1);
    }
    sleep_unless(store, &worker->wake, &store->stopping, RETRY_USEC);
    return !store->stopping;
}

/* With the lock held. `batch` must be empty. */
static void take_queued(Worker *worker, GArray **batch) {
    GArray *empty = *batch;
    *batch = worker->queued;
    worker->queued = empty;
}

typedef struct Trim {
    uint64_t wanted, done; /* records below these are of no use, and gone */
} Trim;

static int commit_records(Store *store, const Operation *operations, size_t count, Trim *trim) {
    uint64_t budget_bytes = count > 0 ? TRIM_BUSY_BYTES : TRIM_QUIET_BYTES;
    int r = records_begin(store->records);
    for (size_t i = 0; i < count && r >= 0; i++) {
        r = records_append(store->records, operations[i].number, operations[i].bytes);
        budget_bytes += 2 * g_bytes_get_size(operations[i].bytes);
    }
    if (r >= 0 && trim->done < trim->wanted)
        r = records_trim(store->records, trim->wanted, budget_bytes);
    bool trimmed_all = r == 0;
    r = records_end(store->records, r);
    if (r >= 0 && trimmed_all)
        trim->done = trim->wanted;
    return r;
}

/* Each run of records is one transaction, and of each run of votes only the last is written. */
static bool write_log_batch(Store *store, const GArray *batch, Trim *trim) {
    Worker *worker = &store->workers[DISK_QUEUE_LOG];
    for (size_t start = 0, count; start < batch->len; start += count) {
        const Operation *run = &g_array_index(batch, Operation, start);
        for (count = 1; start + count < batch->len && run[count].type == run->type;)
            count++;
        const Operation *last = &run[count - 1];

        bool is_vote = run->type == OPERATION_VOTE;
        int r;
        while ((r = is_vote ? slots_write(store->vote, last->bytes)
                            : commit_records(store, run, count, trim)) < 0)
            if (!wait_to_retry(store, worker, r))
                return false;
        if (is_vote)
            report_done(store, worker, count, MARK_VOTE, store->vote->value.serial);
        else
            report_done(store, worker, count, MARK_RECORDS, last->number + 1);
    }
    return true;
}

/* Returns with operations, or with none when it is time to trim. False once the store is closing. */
static bool wait_for_log_work(Store *store, GArray **batch, Trim *trim) {
    Worker *worker = &store->workers[DISK_QUEUE_LOG];
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    while (worker->queued->len == 0 && !store->stopping) {
        if (trim->done == store->first_record)
            g_cond_wait(&worker->wake, &store->lock);
        else if (!g_cond_wait_until(&worker->wake, &store->lock,
                                    g_get_monotonic_time() + (int64_t)TRIM_QUIET_USEC))
            break;
    }
    trim->wanted = store->first_record;
    take_queued(worker, batch);
    return (*batch)->len > 0 || !store->stopping;
}

void *log_thread(void *userdata) {
    Store *store = userdata;
    g_autoptr(GArray) batch = operations_new();
    Trim trim = {0};
    while (wait_for_log_work(store, &batch, &trim) && write_log_batch(store, batch, &trim)) {
        /* Nobody waits for a trim. If it fails, the next snapshot's will make up for it. */
        if (batch->len == 0 && commit_records(store, NULL, 0, &trim) < 0)
            trim.done = trim.wanted;
        g_array_set_size(batch, 0);
        /* Only now, while the news of the commit travels. */
        records_checkpoint(store->records);
    }
    return NULL;
}

static bool write_snapshot_operation(Store *store, SnapshotWriter **writer, const Operation *operation) {
    Worker *worker = &store->workers[DISK_QUEUE_SNAPSHOT];
    if (operation->type == OPERATION_FIRST_CHUNK || !*writer) {
        snapshot_writer_free(*writer);
        *writer = snapshot_writer_new(store->directory);
    }

    /* Only this thread changes the generation. */
    SnapshotEnd end = {store->durable[MARK_SNAPSHOT], operation->number};
    bool commit = operation->type == OPERATION_COMMIT_SNAPSHOT;
    if (commit) {
        end.generation++;
        snapshot_writer_end(*writer, &end);
    } else {
        snapshot_writer_add(*writer, operation->bytes);
    }
    for (int r; (r = snapshot_writer_flush(*writer)) < 0;)
        if (!wait_to_retry(store, worker, r))
            return false;

    if (commit) {
        g_clear_pointer(writer, snapshot_writer_free);
        g_mutex_lock(&store->lock);
        store->first_record = end.first_record;
        g_mutex_unlock(&store->lock);
        g_cond_signal(&store->workers[DISK_QUEUE_LOG].wake);
    }
    report_done(store, worker, 1, MARK_SNAPSHOT, end.generation);
    return true;
}

void *snapshot_thread(void *userdata) {
    Store *store = userdata;
    Worker *worker = &store->workers[DISK_QUEUE_SNAPSHOT];
    g_autoptr(GArray) batch = operations_new();
    SnapshotWriter *writer = NULL;
    for (bool running = true; running; g_array_set_size(batch, 0)) {
        g_mutex_lock(&store->lock);
        while (worker->queued->len == 0 && !store->stopping)
            g_cond_wait(&worker->wake, &store->lock);
        running = !store->stopping;
        take_queued(worker, &batch);
        g_mutex_unlock(&store->lock);

        for (size_t i = 0; i < batch->len && running; i++)
            running = write_snapshot_operation(store, &writer, &g_array_index(batch, Operation, i));
    }
    snapshot_writer_free(writer);
    return NULL;
}

/* With the lock held. */
static void wait_for_pause(Store *store) {
    for (int step = 0; step < MARK_STEPS; step++) {
        uint64_t before[MARK_FIELDS];
        memcpy(before, store->durable, sizeof before);
        sleep_unless(store, &store->marker_wake, &store->marker_stopping, MARK_STEP_USEC);
        if (memcmp(before, store->durable, sizeof before) == 0)
            return;
    }
}

void *marker_thread(void *userdata) {
    Store *store = userdata;
    g_mutex_lock(&store->lock);
    for (bool running = true; running;) {
        while (!store->unmarked && !store->marker_stopping)
            g_cond_wait(&store->marker_wake, &store->lock);
        wait_for_pause(store);
        running = !store->marker_stopping;
        if (!store->unmarked)
            continue;

        g_autoptr(GBytes) mark = block_pack_numbers(store->durable, MARK_FIELDS);
        store->unmarked = false;
        g_mutex_unlock(&store->lock);
        int r = slots_write(store->mark, mark);
        g_mutex_lock(&store->lock);
        /* A mark that lags is still true, and a failing disk shows on the other threads. */
        store->unmarked = store->unmarked || r < 0;
    }
    g_mutex_unlock(&store->lock);
    return NULL;
}
