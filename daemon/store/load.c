/* Opening the store: every file is checked and fed to the node before any is written. */
#include "daemon/store/internal.h"

#include <inttypes.h>

typedef struct Load {
    Store *store;
    int result;
    char *problem;
    uint64_t next_record; /* 0 while any of the first two numbers will do */
} Load;

/* Newer files may lack one of ours, and an unreadable one may be newer: damage is the last verdict. */
static int precedence(int result) {
    return result >= 0 ? 0 : result == FILE_DAMAGED ? 1 : result == FILE_TOO_NEW ? 3 : 2;
}

static int fail(Load *load, int result, const char *file, const char *phrase) {
    if (precedence(result) > precedence(load->result)) {
        load->result = result;
        g_free(load->problem);
        load->problem = g_strdup_printf("%s/%s %s", load->store->directory, file, phrase);
    }
    return load->result;
}

static int check(Load *load, int result, const char *file) {
    if (result >= 0)
        return load->result;
    if (result == -ENOENT)
        return fail(load, FILE_DAMAGED, file, "is missing");
    if (result == FILE_DAMAGED)
        return fail(load, result, file, "is damaged");
    if (result == FILE_TOO_NEW)
        return fail(load, result, file, "was written by a newer version of coord");
    if (result == -ESTALE)
        return fail(load, result, file, "was written under another machine ID");
    g_autofree char *phrase = g_strdup_printf("cannot be used: %s", g_strerror(-result));
    return fail(load, result, file, phrase);
}

static int open_files(Load *load, bool *ret_has_snapshot) {
    Store *store = load->store;
    check(load, slots_open(store->directory, VOTE_FILE, VOTE_MAGIC, &store->vote), VOTE_FILE);
    check(load, slots_open(store->directory, MARK_FILE, MARK_MAGIC, &store->mark), MARK_FILE);
    int r = snapshot_probe(store->directory);
    *ret_has_snapshot = r != -ENOENT;
    if (r != -ENOENT)
        check(load, r, SNAPSHOT_FILE);
    if (load->result != FILE_TOO_NEW)
        check(load, records_open(store->directory, &store->records), RECORDS_FILE);
    return load->result;
}

static int load_vote(Load *load) {
    Store *store = load->store;
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(store->vote->value.payload, &size);
    store->durable[MARK_VOTE] = store->vote->value.serial;
    return store->vote->value.serial == 0 ? 0 : node_load_vote(store->node, bytes, size);
}

static int visit_chunk(void *userdata, const uint8_t *bytes, size_t size) {
    return node_load_chunk(userdata, bytes, size);
}

static int load_snapshot(Load *load) {
    Store *store = load->store;
    SnapshotEnd end;
    int r = snapshot_load(store->directory, visit_chunk, store->node, &end);
    if (r < 0)
        return r;
    store->durable[MARK_SNAPSHOT] = end.generation;
    load->next_record = store->first_record = end.first_record;
    return node_load_snapshot_end(store->node, end.first_record);
}

static int visit_record(void *userdata, uint64_t number, const uint8_t *bytes, size_t size) {
    Load *load = userdata;
    uint64_t expected = load->next_record == 0 ? MIN(number, 1) : load->next_record;
    if (number != expected) {
        g_autofree char *phrase = g_strdup_printf("lacks record %" PRIu64, expected);
        return fail(load, FILE_DAMAGED, RECORDS_FILE, phrase);
    }
    load->next_record = number + 1;
    return node_load_record(load->store->node, number, bytes, size);
}

static int check_mark(Load *load, MarkField field, const char *file) {
    Store *store = load->store;
    uint64_t mark[MARK_FIELDS];
    if (check(load, block_unpack_numbers(store->mark->value.payload, mark, MARK_FIELDS), MARK_FILE) < 0)
        return load->result;
    if (store->durable[field] < mark[field])
        return fail(load, FILE_DAMAGED, file, "has lost writes that had reached the disk");
    store->unmarked = store->unmarked || store->durable[field] > mark[field];
    return 0;
}

static int load_files(Load *load) {
    Store *store = load->store;
    bool has_snapshot;
    if (open_files(load, &has_snapshot) < 0 || check(load, load_vote(load), VOTE_FILE) < 0 ||
        check_mark(load, MARK_VOTE, VOTE_FILE) < 0 ||
        (has_snapshot && check(load, load_snapshot(load), SNAPSHOT_FILE) < 0) ||
        check_mark(load, MARK_SNAPSHOT, SNAPSHOT_FILE) < 0 ||
        check(load, records_load(store->records, store->first_record, visit_record, load), RECORDS_FILE) < 0)
        return load->result;
    store->durable[MARK_RECORDS] = load->next_record;
    return check_mark(load, MARK_RECORDS, RECORDS_FILE);
}

/* The node takes all that it has loaded for durable, and will tell its peers so. */
static int settle_files(Load *load) {
    Store *store = load->store;
    snapshot_remove_unfinished(store->directory);
    check(load, slots_settle(store->vote), VOTE_FILE);
    check(load, slots_settle(store->mark), MARK_FILE);
    check(load, records_settle(store->records), RECORDS_FILE);
    return check(load, file_sync_directory(store->directory), ".");
}

int store_open(const char *state_directory, Node *node, Store **ret_store, char **ret_problem) {
    g_autoptr(Store) store = g_new0(Store, 1);
    store->directory = g_build_filename(state_directory, DATA_FOLDER, NULL);
    store->node = node;
    store->news_fd = -1;

    Load load = {.store = store};
    if (load_files(&load) < 0 || settle_files(&load) < 0) {
        *ret_problem = load.problem;
        return load.result;
    }
    *ret_store = g_steal_pointer(&store);
    return 0;
}
