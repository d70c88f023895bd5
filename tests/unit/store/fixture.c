#include "tests/unit/store/fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <xxhash.h>

Faults faults;

static bool is_file(int fd, const char *suffix) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    return path && g_str_has_suffix(path, suffix);
}

static bool fails(int fd, int error) {
    const char *file = faults.file;
    if (error == 0 || !file || !is_file(fd, file))
        return false;
    errno = error;
    return true;
}

static void count_write(void) {
    faults.n_writes++;
    if (faults.exit_after > 0 && --faults.exit_after == 0)
        _exit(42);
}

ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset) {
    count_write();
    return fails(fd, faults.write_errno) ? -1 : syscall(SYS_pwrite64, fd, buffer, size, offset);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset) {
    return fails(fd, faults.read_errno) ? -1 : syscall(SYS_pread64, fd, buffer, size, offset);
}

/* No test here loses power, so none waits for the disk. */
int fdatasync(int fd) {
    count_write();
    faults.n_log_syncs += is_file(fd, "-wal");
    return fails(fd, faults.sync_errno) ? -1 : 0;
}

int fsync(int fd) {
    return fdatasync(fd);
}

static void note(Node *node, const char *what, const uint8_t *bytes, size_t size) {
    assert_true(size > 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
    g_string_append_printf(node->loaded, "%s:%c ", what, bytes[0]);
}

int node_load_vote(Node *node, const uint8_t *bytes, size_t size) {
    note(node, "vote", bytes, size);
    return node->vote_verdict;
}

int node_load_chunk(Node *node, const uint8_t *bytes, size_t size) {
    note(node, "chunk", bytes, size);
    return 0;
}

int node_load_snapshot_end(Node *node, uint64_t first_record) {
    g_string_append_printf(node->loaded, "end:%u ", (unsigned)first_record);
    return 0;
}

int node_load_record(Node *node, uint64_t number, const uint8_t *bytes, size_t size) {
    g_autofree char *what = g_strdup_printf("%u", (unsigned)number);
    note(node, what, bytes, size);
    return node->record_verdict;
}

void node_set_disk(Node *node, const NodeDisk *disk) {
    node->disk = *disk;
}

void node_disk_done(Node *node, DiskQueue queue, size_t count, uint64_t now_usec) {
    assert_in_range(count, 1, node->n_outstanding[queue]);
    node->n_outstanding[queue] -= count;
}

void node_disk_trouble(Node *node, const char *reason) {
    g_free(node->trouble);
    node->trouble = g_strdup(reason);
}

int fixture_setup(void **state) {
    Fixture *fixture = *state = g_new0(Fixture, 1);
    faults = (Faults){0};
    fixture->directory = g_dir_make_tmp("coord-store-XXXXXX", NULL);
    fixture->node.loaded = g_string_new(NULL);
    return sd_event_new(&fixture->event) < 0;
}

int fixture_teardown(void **state) {
    g_autofree Fixture *fixture = *state;
    fixture_close(fixture);
    int r = file_remove_folder(fixture->directory, "");
    sd_event_unref(fixture->event);
    g_string_free(fixture->node.loaded, TRUE);
    g_free(fixture->directory);
    return r;
}

static void on_damaged(void *userdata) {
    fail_msg("a log that had loaded turned out to be damaged");
}

int fixture_open(Fixture *fixture) {
    fixture_close(fixture);
    g_string_truncate(fixture->node.loaded, 0);
    int r = store_open(fixture->directory, &fixture->node, &fixture->store, &fixture->problem);
    return r < 0 ? r : store_start(fixture->store, fixture->event, on_damaged, NULL);
}

void fixture_close(Fixture *fixture) {
    g_clear_pointer(&fixture->store, store_free);
    g_clear_pointer(&fixture->problem, g_free);
    g_clear_pointer(&fixture->node.trouble, g_free);
    memset(fixture->node.n_outstanding, 0, sizeof fixture->node.n_outstanding);
}

void fixture_create(Fixture *fixture) {
    assert_int_equal(store_create(fixture->directory), 0);
    assert_int_equal(fixture_open(fixture), 0);
}

static GBytes *filled(char fill, size_t size) {
    return g_bytes_new_take(g_strnfill(size, fill), size);
}

void fixture_write_vote(Fixture *fixture, char fill, size_t size) {
    g_autoptr(GBytes) bytes = filled(fill, size);
    fixture->node.n_outstanding[DISK_QUEUE_LOG]++;
    fixture->node.disk.write_vote(fixture->node.disk.userdata, bytes);
}

void fixture_write_record(Fixture *fixture, uint64_t number, char fill, size_t size) {
    g_autoptr(GBytes) bytes = filled(fill, size);
    fixture->node.n_outstanding[DISK_QUEUE_LOG]++;
    fixture->node.disk.write_record(fixture->node.disk.userdata, number, bytes);
}

void fixture_write_chunk(Fixture *fixture, bool first, char fill, size_t size) {
    g_autoptr(GBytes) bytes = filled(fill, size);
    fixture->node.n_outstanding[DISK_QUEUE_SNAPSHOT]++;
    fixture->node.disk.write_chunk(fixture->node.disk.userdata, first, bytes);
}

void fixture_commit_snapshot(Fixture *fixture, uint64_t first_record) {
    fixture->node.n_outstanding[DISK_QUEUE_SNAPSHOT]++;
    fixture->node.disk.commit_snapshot(fixture->node.disk.userdata, first_record);
}

void fixture_wait(Fixture *fixture, bool for_trouble) {
    const Node *node = &fixture->node;
    store_flush(fixture->store);
    while (for_trouble ? !node->trouble : node->n_outstanding[0] + node->n_outstanding[1] > 0)
        assert_int_equal(sd_event_run(fixture->event, 30 * SEC), 1);
}

char *fixture_path(const Fixture *fixture, const char *name) {
    return g_build_filename(fixture->directory, name, NULL);
}

GBytes *fixture_get(const Fixture *fixture, const char *name) {
    g_autofree char *path = fixture_path(fixture, name);
    char *content;
    size_t size;
    return g_file_get_contents(path, &content, &size, NULL) ? g_bytes_new_take(content, size) : NULL;
}

/* NULL deletes the file. */
void fixture_put(const Fixture *fixture, const char *name, GBytes *content) {
    g_autofree char *path = fixture_path(fixture, name);
    unlink(path);
    if (content)
        assert_true(g_file_set_contents_full(path, g_bytes_get_data(content, NULL) ?: "",
                                             (gssize)g_bytes_get_size(content), G_FILE_SET_CONTENTS_NONE,
                                             0600, NULL));
}

void fixture_flip(const Fixture *fixture, const char *name, size_t offset, uint8_t mask) {
    AUTO_CLOSE int fd = file_open(fixture->directory, name, O_RDWR);
    uint8_t byte = 0;
    assert_int_equal(file_read(fd, offset, &byte, 1), 0);
    byte ^= mask;
    assert_int_equal(file_write(fd, offset, &byte, 1), 0);
}

void fixture_make_newer(const Fixture *fixture, const char *name, size_t offset) {
    AUTO_CLOSE int fd = file_open(fixture->directory, name, O_RDWR);
    g_auto(Block) block = {0};
    uint32_t header[BLOCK_HEADER_BYTES / 4];
    assert_int_equal(block_read(fd, offset, MIB, &block), 0);
    assert_int_equal(file_read(fd, offset, header, sizeof header), 0);

    header[2] = GUINT32_TO_LE(STORE_FORMAT_VERSION + 1);
    uint64_t checksum = GUINT64_TO_LE(XXH3_64bits_withSeed(
        g_bytes_get_data(block.payload, NULL), g_bytes_get_size(block.payload), XXH3_64bits(header, 24)));
    memcpy(header + 6, &checksum, sizeof checksum);
    assert_int_equal(file_write(fd, offset, header, sizeof header), 0);
}

GHashTable *fixture_save(const Fixture *fixture) {
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_autofree char *data = fixture_path(fixture, DATA_FOLDER);
    g_autoptr(GDir) entries = g_dir_open(data, 0, NULL);
    for (const char *entry; (entry = g_dir_read_name(entries));) {
        char *name = g_build_filename(DATA_FOLDER, entry, NULL);
        g_hash_table_insert(files, name, fixture_get(fixture, name));
    }
    return files;
}

void fixture_restore(const Fixture *fixture, GHashTable *files) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, files);
    for (void *name, *content; g_hash_table_iter_next(&each, &name, &content);)
        fixture_put(fixture, name, content);
}

void fixture_assert_untouched(const Fixture *fixture, GHashTable *files) {
    g_autoptr(GHashTable) now = fixture_save(fixture);
    assert_int_equal(g_hash_table_size(now), g_hash_table_size(files));
    GHashTableIter each;
    g_hash_table_iter_init(&each, now);
    for (void *name, *content; g_hash_table_iter_next(&each, &name, &content);)
        assert_true(g_bytes_equal(content, g_hash_table_lookup(files, name)));
}
