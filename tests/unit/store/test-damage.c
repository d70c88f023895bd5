#include "tests/unit/store/fixture.h"

#include <sqlite3.h>
#include <string.h>

#define WHOLE "vote:b chunk:c chunk:d end:2 2:f 3:g 4:h 5:i "
#define WAL "data/log.db-wal"

static void populate(Fixture *fixture) {
    fixture_create(fixture);
    fixture_write_vote(fixture, 'a', 40);
    fixture_write_record(fixture, 1, 'e', 50);
    fixture_write_vote(fixture, 'b', 40);
    fixture_write_record(fixture, 2, 'f', 50);
    fixture_write_record(fixture, 3, 'g', 6000);
    fixture_write_chunk(fixture, true, 'c', 30);
    fixture_write_chunk(fixture, false, 'd', 30);
    fixture_commit_snapshot(fixture, 2);
    fixture_wait(fixture, false);
    fixture_close(fixture);
}

static void run_sql(const Fixture *fixture, const char *sql) {
    g_autofree char *path = fixture_path(fixture, "data/log.db");
    sqlite3 *db;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    assert_int_equal(sqlite3_exec(db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

static void append(Fixture *fixture, uint64_t number, char fill) {
    assert_int_equal(fixture_open(fixture), 0);
    fixture_write_record(fixture, number, fill, 50);
    fixture_wait(fixture, false);
    fixture_close(fixture);
}

static void cut(const Fixture *fixture, const char *name, size_t size) {
    g_autofree char *path = fixture_path(fixture, name);
    assert_int_equal(truncate(path, (off_t)size), 0);
}

/* Without the zeros after the last frame. */
static size_t wal_bytes(const Fixture *fixture) {
    g_autoptr(GBytes) content = fixture_get(fixture, WAL);
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(content, &size);
    while (bytes[size - 1] == 0)
        size--;
    return 32 + (size - 32 + 4119) / 4120 * 4120;
}

/* Records 2 and 3 end up in the database, and 4 and 5 only in the write-ahead file. */
static GHashTable *make_whole(Fixture *fixture) {
    populate(fixture);
    run_sql(fixture, "PRAGMA wal_checkpoint(TRUNCATE)");
    append(fixture, 4, 'h');
    append(fixture, 5, 'i');
    cut(fixture, WAL, wal_bytes(fixture));
    return fixture_save(fixture);
}

static void assert_refused(Fixture *fixture, int verdict, const char *problem) {
    g_autoptr(GHashTable) before = fixture_save(fixture);
    assert_int_equal(fixture_open(fixture), verdict);
    if (!strstr(fixture->problem, problem))
        fail_msg("\"%s\" lacks \"%s\"", fixture->problem, problem);
    fixture_assert_untouched(fixture, before);
}

/* Returns how many flips were found to be damage. Every other must have been harmless. */
static size_t flip_all_over(Fixture *fixture, GHashTable *whole, const char *name) {
    size_t size = g_bytes_get_size(g_hash_table_lookup(whole, name)), n_damaged = 0;
    for (size_t offset = 0; offset < size; offset += offset % 4096 < 128 || offset % 4096 >= 3950 ? 1 : 197) {
        fixture_restore(fixture, whole);
        fixture_flip(fixture, name, offset, offset % 2 ? 0xff : 1 << offset / 2 % 8);
        int r = fixture_open(fixture);
        if (r == 0 ? strcmp(fixture->node.loaded->str, WHOLE) != 0 : r != FILE_DAMAGED)
            fail_msg("%s at %zu: %s", name, offset, fixture->problem ?: fixture->node.loaded->str);
        if (r == 0) {
            fixture_write_record(fixture, 6, 'j', 6000);
            fixture_wait(fixture, false);
        }
        n_damaged += r < 0;
        fixture_close(fixture);
    }
    return n_damaged;
}

static void a_flipped_byte_is_harmless_or_found(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) whole = make_whole(fixture);
    assert_int_equal(flip_all_over(fixture, whole, "data/vote"), 0);
    assert_int_equal(flip_all_over(fixture, whole, "data/mark"), 0);
    assert_true(flip_all_over(fixture, whole, "data/snapshot") >= 128);
    assert_true(flip_all_over(fixture, whole, "data/log.db") >= 100);
    assert_true(flip_all_over(fixture, whole, WAL) >= 100);
}

static void a_damaged_slot_is_mended_but_two_are_damage(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) whole = make_whole(fixture);
    for (size_t round = 0; round < 3; round++) {
        fixture_flip(fixture, "data/vote", round % 2 * SLOT_BYTES + BLOCK_HEADER_BYTES, 1);
        assert_int_equal(fixture_open(fixture), 0);
        assert_string_equal(fixture->node.loaded->str, WHOLE);
        fixture_close(fixture);
    }
    fixture_flip(fixture, "data/vote", BLOCK_HEADER_BYTES, 1);
    fixture_flip(fixture, "data/vote", SLOT_BYTES + BLOCK_HEADER_BYTES, 1);
    assert_refused(fixture, FILE_DAMAGED, "vote is damaged");
}

static void a_missing_or_cut_file_is_damage(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) whole = make_whole(fixture);
    g_autoptr(GList) names = g_hash_table_get_keys(whole);
    for (GList *name = names; name; name = name->next) {
        fixture_restore(fixture, whole);
        fixture_put(fixture, name->data, NULL);
        assert_int_equal(fixture_open(fixture), FILE_DAMAGED);
        for (size_t size = 0; size < 50; size += 7) {
            fixture_restore(fixture, whole);
            cut(fixture, name->data, size);
            assert_int_equal(fixture_open(fixture), FILE_DAMAGED);
        }
    }
    /* At the end of a chunk. */
    fixture_restore(fixture, whole);
    cut(fixture, "data/snapshot", (size_t)2 * (BLOCK_HEADER_BYTES + 30));
    assert_refused(fixture, FILE_DAMAGED, "snapshot is damaged");
}

static void a_torn_tail_is_dropped_unless_it_was_marked(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) whole = make_whole(fixture);
    size_t before = wal_bytes(fixture);
    append(fixture, 6, 'j');
    size_t after = wal_bytes(fixture);
    g_autoptr(GHashTable) longer = fixture_save(fixture);

    assert_true(after > before);
    for (size_t size = before; size < after; size += 512) {
        fixture_restore(fixture, longer);
        cut(fixture, WAL, size);
        assert_refused(fixture, FILE_DAMAGED, "log.db has lost writes");

        fixture_put(fixture, "data/mark", g_hash_table_lookup(whole, "data/mark"));
        append(fixture, 6, 'k');
        assert_string_equal(fixture->node.loaded->str, WHOLE);
        assert_int_equal(fixture_open(fixture), 0);
        assert_string_equal(fixture->node.loaded->str, WHOLE "6:k ");
        fixture_close(fixture);
    }
}

static void an_older_copy_of_one_file_is_damage(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) old = make_whole(fixture);
    assert_int_equal(fixture_open(fixture), 0);
    fixture_write_vote(fixture, 'z', 40);
    fixture_write_chunk(fixture, true, 'z', 40);
    fixture_commit_snapshot(fixture, 2);
    fixture_wait(fixture, false);
    fixture_close(fixture);

    fixture_put(fixture, "data/snapshot", g_hash_table_lookup(old, "data/snapshot"));
    assert_refused(fixture, FILE_DAMAGED, "snapshot has lost writes");
    fixture_put(fixture, "data/vote", g_hash_table_lookup(old, "data/vote"));
    assert_refused(fixture, FILE_DAMAGED, "vote has lost writes");
}

static void a_gap_or_a_moved_record_is_damage(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) whole = make_whole(fixture);
    static const char *const cases[][2] = {
        {"DELETE FROM records WHERE number = 2", "lacks record 2"},
        {"DELETE FROM records WHERE number = 4", "lacks record 4"},
        {"DELETE FROM records WHERE number = 5", "has lost writes"},
        {"INSERT INTO records SELECT 6, checksum, bytes FROM records WHERE number = 5", "log.db is damaged"},
        {"DROP TABLE records", "log.db is damaged"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        fixture_restore(fixture, whole);
        run_sql(fixture, cases[i][0]);
        assert_refused(fixture, FILE_DAMAGED, cases[i][1]);
    }
}

static void the_nodes_verdict_is_passed_on(void **state) {
    Fixture *fixture = *state;
    populate(fixture);
    fixture->node.record_verdict = -EBADMSG;
    assert_refused(fixture, FILE_DAMAGED, "log.db is damaged");
    fixture->node.vote_verdict = -ESTALE;
    assert_refused(fixture, -ESTALE, "another machine ID");
}

static void a_newer_format_is_refused_untouched(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) whole = make_whole(fixture);
    static const char *const names[] = {"data/vote", "data/mark", "data/snapshot"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        fixture_restore(fixture, whole);
        fixture_make_newer(fixture, names[i], 0);
        assert_refused(fixture, FILE_TOO_NEW, "newer version");
        /* That version may well have done away with another file. */
        fixture_put(fixture, names[(i + 1) % 2], NULL);
        assert_refused(fixture, FILE_TOO_NEW, names[i]);
    }
    fixture_restore(fixture, whole);
    run_sql(fixture, "PRAGMA user_version = 2; PRAGMA application_id = 0x636f6f02; DROP TABLE records");
    assert_refused(fixture, FILE_TOO_NEW, "log.db was written by a newer version");
}

static void an_error_of_the_system_is_not_damage(void **state) {
    Fixture *fixture = *state;
    g_autoptr(GHashTable) whole = make_whole(fixture);
    g_autoptr(GList) names = g_hash_table_get_keys(whole);
    for (GList *name = names; name; name = name->next)
        for (const int *error = (const int[]){EIO, ESTALE, 0}; *error; error++) {
            faults.read_errno = *error;
            faults.file = name->data;
            assert_refused(fixture, -EIO, "cannot be used");
        }
    faults.file = NULL;
}

static void three_copies_are_kept(void **state) {
    Fixture *fixture = *state;
    for (int i = 1; i <= 12; i++) {
        g_autofree char *path = NULL, *name = g_strdup_printf("/set-aside.%d", i);
        assert_int_equal(store_create(fixture->directory), 0);
        assert_int_equal(store_set_aside(fixture->directory, &path), 0);
        assert_true(g_str_has_suffix(path, name));
        assert_false(store_exists(fixture->directory));
    }
    for (int i = 1; i <= 12; i++) {
        g_autofree char *name = g_strdup_printf("set-aside.%d/vote", i);
        g_autoptr(GBytes) vote = fixture_get(fixture, name);
        assert_int_equal(vote != NULL, i >= 10);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_flipped_byte_is_harmless_or_found),
        FIXTURE_TEST(a_damaged_slot_is_mended_but_two_are_damage),
        FIXTURE_TEST(a_missing_or_cut_file_is_damage),
        FIXTURE_TEST(a_torn_tail_is_dropped_unless_it_was_marked),
        FIXTURE_TEST(an_older_copy_of_one_file_is_damage),
        FIXTURE_TEST(a_gap_or_a_moved_record_is_damage),
        FIXTURE_TEST(the_nodes_verdict_is_passed_on),
        FIXTURE_TEST(a_newer_format_is_refused_untouched),
        FIXTURE_TEST(an_error_of_the_system_is_not_damage),
        FIXTURE_TEST(three_copies_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
