#include "tests/unit/store/fixture.h"

#include <fcntl.h>
#include <sys/stat.h>

static void assert_reloads(Fixture *fixture, const char *expected) {
    assert_int_equal(fixture_open(fixture), 0);
    assert_string_equal(fixture->node.loaded->str, expected);
}

static void what_was_written_is_loaded(void **state) {
    Fixture *fixture = *state;
    fixture_create(fixture);
    assert_string_equal(fixture->node.loaded->str, "");
    fixture_write_vote(fixture, 'a', VOTE_MAX_BYTES);
    fixture_write_record(fixture, 1, 'b', 1);
    fixture_write_vote(fixture, 'c', 10);
    fixture_write_vote(fixture, 'd', 10);
    fixture_write_record(fixture, 2, 'e', 3 * MIB);
    fixture_wait(fixture, false);
    assert_reloads(fixture, "vote:d 1:b 2:e ");

    fixture_write_chunk(fixture, true, 'x', 100);
    fixture_write_chunk(fixture, true, 'f', 2 * MIB);
    fixture_write_chunk(fixture, false, 'g', 100);
    fixture_commit_snapshot(fixture, 2);
    fixture_write_record(fixture, 3, 'h', 1);
    fixture_write_chunk(fixture, true, 'y', 100);
    fixture_wait(fixture, false);
    assert_reloads(fixture, "vote:d chunk:f chunk:g end:2 2:e 3:h ");

    g_autoptr(GHashTable) files = fixture_save(fixture);
    assert_int_equal(g_hash_table_size(files), 5);
    g_autoptr(GList) names = g_hash_table_get_keys(files);
    for (GList *name = names; name; name = name->next) {
        g_autofree char *path = fixture_path(fixture, name->data);
        struct stat status;
        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
}

static void numbers_may_jump_to_the_snapshot(void **state) {
    Fixture *fixture = *state;
    fixture_create(fixture);
    fixture_write_record(fixture, 1, 'a', 1);
    fixture_write_chunk(fixture, true, 'b', 1);
    fixture_commit_snapshot(fixture, 7);
    fixture_wait(fixture, false);
    assert_reloads(fixture, "chunk:b end:7 ");
    fixture_write_record(fixture, 7, 'c', 1);
    fixture_wait(fixture, false);
    assert_reloads(fixture, "chunk:b end:7 7:c ");
}

static void a_batch_takes_one_sync(void **state) {
    Fixture *fixture = *state;
    fixture_create(fixture);
    fixture_write_record(fixture, 1, 'a', 100);
    fixture_wait(fixture, false);

    faults.n_log_syncs = 0;
    for (uint64_t number = 2; number < 200; number++)
        fixture_write_record(fixture, number, 'a', 100);
    fixture_wait(fixture, false);
    assert_int_equal(faults.n_log_syncs, 1);
}

static size_t size_of(const Fixture *fixture, const char *name) {
    g_autoptr(GBytes) content = fixture_get(fixture, name);
    return g_bytes_get_size(content);
}

static void trimming_keeps_up_with_writing(void **state) {
    Fixture *fixture = *state;
    fixture_create(fixture);
    for (uint64_t number = 1; number <= 4000; number++) {
        fixture_write_record(fixture, number, 'a', 10 * KIB);
        if (number % 100 == 0) {
            fixture_write_chunk(fixture, true, 'b', 1);
            fixture_commit_snapshot(fixture, number);
        }
        fixture_wait(fixture, false);
    }
    assert_reloads(fixture, "chunk:b end:4000 4000:a ");
    assert_in_range(size_of(fixture, "data/log.db"), 1, 3 * MIB);
    assert_int_equal(size_of(fixture, "data/log.db-wal"), 2 * MIB);
}

static uint64_t marked_records(const Fixture *fixture) {
    g_autoptr(Slots) slots = NULL;
    uint64_t mark[MARK_FIELDS] = {0};
    if (slots_open(fixture->store->directory, MARK_FILE, MARK_MAGIC, &slots) == 0 && !slots->uneven)
        block_unpack_numbers(slots->value.payload, mark, MARK_FIELDS);
    return mark[MARK_RECORDS];
}

static void the_mark_follows_and_then_the_disk_rests(void **state) {
    Fixture *fixture = *state;
    fixture_create(fixture);
    fixture_write_record(fixture, 1, 'a', 1);
    fixture_wait(fixture, false);
    for (int i = 0; marked_records(fixture) != 2; i++) {
        assert_true(i < 3000);
        g_usleep(10 * MSEC);
    }

    faults.file = "-wal";
    faults.sync_errno = EIO;
    fixture_write_record(fixture, 2, 'b', 1);
    fixture_wait(fixture, true);
    g_usleep(300 * MSEC);
    assert_int_equal(marked_records(fixture), 2);

    faults.file = NULL;
    fixture_wait(fixture, false);
    assert_reloads(fixture, "1:a 2:b ");
    unsigned n_writes = faults.n_writes;
    g_usleep(300 * MSEC);
    fixture_close(fixture);
    assert_int_equal(faults.n_writes, n_writes);
}

static void write_everything(Fixture *fixture) {
    fixture_write_vote(fixture, 'a', 10);
    fixture_write_record(fixture, 1, 'b', 20 * KIB);
    fixture_write_chunk(fixture, true, 'c', 20 * KIB);
    fixture_commit_snapshot(fixture, 1);
}

static void a_failed_write_is_reported_and_retried(void **state) {
    Fixture *fixture = *state;
    static const char *const files[] = {"/vote", "/log.db-wal", "/snapshot.new", "/data"};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(files) - 1; i++) {
        bool on_sync = i % 2 == 0;
        fixture_create(fixture);
        faults.sync_errno = on_sync ? EIO : 0;
        faults.write_errno = on_sync ? 0 : ENOSPC;
        faults.file = files[i / 2];
        write_everything(fixture);
        fixture_wait(fixture, true);
        assert_true(g_str_has_suffix(fixture->node.trouble, g_strerror(on_sync ? EIO : ENOSPC)));
        assert_true(fixture->node.n_outstanding[i < 4 ? DISK_QUEUE_LOG : DISK_QUEUE_SNAPSHOT] > 0);

        faults.file = NULL;
        fixture_wait(fixture, false);
        assert_null(fixture->node.trouble);
        assert_reloads(fixture, "vote:a chunk:c end:1 1:b ");
        fixture_close(fixture);
        assert_int_equal(store_remove(fixture->directory), 0);
    }
}

static void chunks_that_a_failed_sync_dropped_are_written_again(void **state) {
    Fixture *fixture = *state;
    fixture_create(fixture);
    g_autoptr(GBytes) chunk = g_bytes_new_static("aaaa", 4);
    SnapshotWriter *writer = snapshot_writer_new(fixture->store->directory);
    snapshot_writer_add(writer, chunk);
    assert_int_equal(snapshot_writer_flush(writer), 0);

    faults.sync_errno = EIO;
    faults.file = "/snapshot.new";
    snapshot_writer_end(writer, &(SnapshotEnd){1, 1});
    assert_int_equal(snapshot_writer_flush(writer), -EIO);
    close(file_open(fixture->directory, "data/snapshot.new", O_WRONLY | O_TRUNC));
    faults.file = NULL;
    assert_int_equal(snapshot_writer_flush(writer), 0);
    snapshot_writer_free(writer);
    assert_reloads(fixture, "chunk:a end:1 ");
}

static void a_stuck_snapshot_holds_up_neither_the_log_nor_closing(void **state) {
    Fixture *fixture = *state;
    fixture_create(fixture);
    faults.write_errno = ENOSPC;
    faults.file = "/snapshot.new";
    write_everything(fixture);
    fixture_wait(fixture, true);
    while (fixture->node.n_outstanding[DISK_QUEUE_LOG] > 0)
        assert_int_equal(sd_event_run(fixture->event, 30 * SEC), 1);
    assert_reloads(fixture, "vote:a 1:b ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(what_was_written_is_loaded),
        FIXTURE_TEST(numbers_may_jump_to_the_snapshot),
        FIXTURE_TEST(a_batch_takes_one_sync),
        FIXTURE_TEST(trimming_keeps_up_with_writing),
        FIXTURE_TEST(the_mark_follows_and_then_the_disk_rests),
        FIXTURE_TEST(a_failed_write_is_reported_and_retried),
        FIXTURE_TEST(chunks_that_a_failed_sync_dropped_are_written_again),
        FIXTURE_TEST(a_stuck_snapshot_holds_up_neither_the_log_nor_closing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
