/* The event loop's side of the store: it collects the node's operations, hands them to the threads and
 * brings back their news. A write costs the loop one futex call, and one wake-up when it is done. */
#include "daemon/store/internal.h"

#include "common/clock.h"

#include <sys/eventfd.h>

static void clear_operation(void *operation) {
    g_clear_pointer(&((Operation *)operation)->bytes, g_bytes_unref);
}

GArray *operations_new(void) {
    GArray *operations = g_array_new(FALSE, FALSE, sizeof(Operation));
    g_array_set_clear_func(operations, clear_operation);
    return operations;
}

static void collect(Store *store, DiskQueue queue, OperationType type, uint64_t number, GBytes *bytes) {
    Operation operation = {type, number, bytes ? g_bytes_ref(bytes) : NULL};
    g_array_append_val(store->workers[queue].collected, operation);
}

static void write_vote(void *userdata, GBytes *bytes) {
    G_STATIC_ASSERT(VOTE_MAX_BYTES <= SLOT_PAYLOAD_MAX_BYTES);
    collect(userdata, DISK_QUEUE_LOG, OPERATION_VOTE, 0, bytes);
}

static void write_record(void *userdata, uint64_t number, GBytes *bytes) {
    collect(userdata, DISK_QUEUE_LOG, OPERATION_RECORD, number, bytes);
}

static void write_chunk(void *userdata, bool first, GBytes *bytes) {
    collect(userdata, DISK_QUEUE_SNAPSHOT, first ? OPERATION_FIRST_CHUNK : OPERATION_CHUNK, 0, bytes);
}

static void commit_snapshot(void *userdata, uint64_t first_record) {
    collect(userdata, DISK_QUEUE_SNAPSHOT, OPERATION_COMMIT_SNAPSHOT, first_record, NULL);
}

void store_flush(Store *store) {
    for (size_t queue = 0; queue < N_QUEUES; queue++) {
        Worker *worker = &store->workers[queue];
        if (!worker->collected || worker->collected->len == 0)
            continue;
        g_mutex_lock(&store->lock);
        g_array_append_vals(worker->queued, worker->collected->data, worker->collected->len);
        g_mutex_unlock(&store->lock);
        g_cond_signal(&worker->wake);
        g_array_set_size(worker->collected, 0);
    }
}

static void report_trouble(Store *store, int error) {
    store->reported_error = error;
    g_autofree char *reason =
        error == 0 ? NULL : g_strdup_printf("cannot write to %s: %s", store->directory, g_strerror(-error));
    node_disk_trouble(store->node, reason);
}

static int on_news(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Store *store = userdata;
    size_t n_done[N_QUEUES];
    g_mutex_lock(&store->lock);
    for (size_t queue = 0; queue < N_QUEUES; queue++) {
        n_done[queue] = store->workers[queue].n_done;
        store->workers[queue].n_done = 0;
    }
    int log_error = store->workers[DISK_QUEUE_LOG].error;
    int error = log_error != 0 ? log_error : store->workers[DISK_QUEUE_SNAPSHOT].error;
    g_mutex_unlock(&store->lock);

    bool changed = error != store->reported_error;
    if (changed)
        report_trouble(store, error);
    for (size_t queue = 0; queue < N_QUEUES; queue++)
        if (n_done[queue] > 0)
            node_disk_done(store->node, queue, n_done[queue], boottime_usec());
    if (changed && log_error == FILE_DAMAGED)
        store->damaged(store->userdata);
    return 0;
}

int store_start(Store *store, sd_event *event, void (*damaged)(void *userdata), void *userdata) {
    store->damaged = damaged;
    store->userdata = userdata;
    store->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (store->news_fd < 0)
        return -errno;
    /* Edge-triggered, an eventfd fires on each write and need never be read. */
    int r = sd_event_add_io(event, &store->news_source, store->news_fd, EPOLLIN | EPOLLET, on_news, store);
    if (r >= 0)
        r = sd_event_source_set_priority(store->news_source, SD_EVENT_PRIORITY_IMPORTANT);
    if (r < 0)
        return r;

    for (size_t queue = 0; queue < N_QUEUES; queue++) {
        /* Its references move on to `queued`, so it has no function that drops them. */
        store->workers[queue].collected = g_array_new(FALSE, FALSE, sizeof(Operation));
        store->workers[queue].queued = operations_new();
    }
    store->workers[DISK_QUEUE_LOG].thread = g_thread_new("log", log_thread, store);
    store->workers[DISK_QUEUE_SNAPSHOT].thread = g_thread_new("snapshot", snapshot_thread, store);
    store->marker = g_thread_new("marker", marker_thread, store);
    node_set_disk(store->node, &(NodeDisk){store, write_vote, write_record, write_chunk, commit_snapshot});
    return 0;
}

static void stop_threads(Store *store) {
    store_flush(store);
    g_mutex_lock(&store->lock);
    store->stopping = true;
    g_mutex_unlock(&store->lock);
    for (size_t queue = 0; queue < N_QUEUES; queue++) {
        Worker *worker = &store->workers[queue];
        g_cond_signal(&worker->wake);
        g_thread_join(worker->thread);
        g_array_unref(worker->collected);
        g_array_unref(worker->queued);
    }

    g_mutex_lock(&store->lock);
    store->marker_stopping = true;
    g_mutex_unlock(&store->lock);
    g_cond_signal(&store->marker_wake);
    g_thread_join(store->marker);
}

void store_free(Store *store) {
    if (!store)
        return;
    if (store->marker)
        stop_threads(store);
    sd_event_source_disable_unref(store->news_source);
    fd_closep(&store->news_fd);
    slots_free(store->vote);
    slots_free(store->mark);
    records_free(store->records);
    g_free(store->directory);
    g_free(store);
}
