/* Kills the daemon at each write and sync of the steps that change its identity. */
#include "daemon/state-directory.h"
#include "tests/unit/store/fixture.h"

#include <string.h>
#include <sys/wait.h>

static const ClusterKey key = {{1, 2, 3}}, seed = {{4, 5, 6}};

/* As the daemon starts. The fixture's node has the outcome. */
static Membership start(Fixture *fixture) {
    g_autoptr(StateDirectory) directory = NULL;
    g_autoptr(Store) store = NULL;
    assert_int_equal(state_directory_open(fixture->directory, &directory), 0);
    int r = -EAGAIN;
    for (int attempt = 0; attempt < 2 && r == -EAGAIN; attempt++) {
        g_string_truncate(fixture->node.loaded, 0);
        r = directory->membership.origin == KEY_NONE
                ? 0
                : state_directory_load(directory, &fixture->node, &store);
    }
    assert_int_equal(r, 0);
    assert_int_equal(store_exists(fixture->directory), directory->membership.origin != KEY_NONE);
    return directory->membership;
}

static int init(StateDirectory *directory) {
    return state_directory_adopt(directory, &key, KEY_INIT, NULL);
}

static int join(StateDirectory *directory) {
    return state_directory_adopt(directory, &key, KEY_JOIN, (char *[]){"a", "b:1", "a", NULL});
}

static int set_aside(StateDirectory *directory) {
    return state_directory_set_aside(directory, "It was cloned");
}

static int leave(StateDirectory *directory) {
    return state_directory_forget(directory, &seed);
}

/* Returns whether it was killed before it was done. */
static bool run(Fixture *fixture, int (*step)(StateDirectory *directory), int kill_after) {
    pid_t child = fork();
    if (child == 0) {
        StateDirectory *directory;
        faults.exit_after = kill_after;
        _exit(state_directory_open(fixture->directory, &directory) < 0 || step(directory) < 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == 42));
    return WEXITSTATUS(status) == 42;
}

static void become_member(Fixture *fixture) {
    assert_int_equal(file_remove_folder(fixture->directory, ""), 0);
    run(fixture, init, 0);
    assert_int_equal(fixture_open(fixture), 0);
    fixture_write_vote(fixture, 'a', 10);
    fixture_wait(fixture, false);
    fixture_close(fixture);
}

static void a_fresh_directory_stays_empty_and_has_one_user(void **state) {
    Fixture *fixture = *state;
    g_autoptr(StateDirectory) first = NULL, second = NULL;
    assert_int_equal(state_directory_open(fixture->directory, &first), 0);
    assert_int_equal(state_directory_open(fixture->directory, &second), -EBUSY);
    g_autoptr(GDir) entries = g_dir_open(fixture->directory, 0, NULL);
    assert_null(g_dir_read_name(entries));
}

static void a_killed_first_start_is_fresh_or_can_found(void **state) {
    Fixture *fixture = *state;
    int n_kills = 0;
    for (; run(fixture, init, n_kills + 1); n_kills++) {
        Membership membership = start(fixture);
        assert_false(membership.lost_data);
        if (membership.origin == KEY_NONE)
            run(fixture, init, 0);
        membership = start(fixture);
        assert_true(membership_is_founder(&membership));
        assert_memory_equal(&membership.key, &key, sizeof key);
        assert_int_equal(file_remove_folder(fixture->directory, ""), 0);
    }
    assert_true(n_kills > 20);
}

static void a_host_that_lost_its_data_never_founds(void **state) {
    Fixture *fixture = *state;
    bool killed = true;
    for (int kill_after = 1; killed; kill_after++) {
        become_member(fixture);
        killed = run(fixture, set_aside, kill_after);
        for (int starts = 0; starts < 2; starts++) {
            Membership membership = start(fixture);
            assert_string_equal(fixture->node.loaded->str, "");
            assert_true(membership.lost_data);
            assert_memory_equal(&membership.key, &key, sizeof key);
        }
        g_autoptr(GBytes) kept = fixture_get(fixture, "set-aside.1/vote");
        assert_non_null(kept);
    }
}

static void a_killed_leave_is_all_or_nothing(void **state) {
    Fixture *fixture = *state;
    bool killed = true;
    for (int kill_after = 1; killed; kill_after++) {
        become_member(fixture);
        killed = run(fixture, leave, kill_after);
        Membership membership = start(fixture);
        assert_false(membership.lost_data);
        assert_string_equal(fixture->node.loaded->str, membership.origin == KEY_NONE ? "" : "vote:a ");
    }
    Membership membership = start(fixture);
    assert_string_equal(membership.left[0].text, key_fingerprint(&key).text);
    assert_string_equal(membership.left[1].text, key_fingerprint(&seed).text);
    g_autoptr(GBytes) file = fixture_get(fixture, "key");
    assert_null(memmem(g_bytes_get_data(file, NULL), g_bytes_get_size(file), "coord1-", 7));
}

static void the_key_survives_a_flipped_byte(void **state) {
    Fixture *fixture = *state;
    run(fixture, join, 0);
    for (size_t i = 0; i < 300; i++) {
        fixture_flip(fixture, "key", i % 2 * SLOT_BYTES + i / 2, 0x10);
        Membership membership = start(fixture);
        assert_int_equal(membership.origin, KEY_JOIN);
        assert_memory_equal(&membership.key, &key, sizeof key);
        assert_string_equal(membership.peers[0], "a");
        assert_string_equal(membership.peers[1], "b:1");
        assert_string_equal(membership.peers[2], "");
    }
}

static void data_without_its_key_is_set_aside(void **state) {
    Fixture *fixture = *state;
    become_member(fixture);
    fixture_put(fixture, "key", NULL);
    assert_int_equal(start(fixture).origin, KEY_NONE);
    g_autoptr(GBytes) kept = fixture_get(fixture, "set-aside.1/vote");
    assert_non_null(kept);
    run(fixture, join, 0);
    assert_true(start(fixture).lost_data);
}

static void a_newer_key_file_is_refused_untouched(void **state) {
    Fixture *fixture = *state;
    become_member(fixture);
    fixture_make_newer(fixture, "key", SLOT_BYTES);
    unsigned n_writes = faults.n_writes;
    g_autoptr(StateDirectory) directory = NULL;
    assert_int_equal(state_directory_open(fixture->directory, &directory), FILE_TOO_NEW);
    assert_int_equal(faults.n_writes, n_writes);
    assert_true(store_exists(fixture->directory));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_fresh_directory_stays_empty_and_has_one_user),
        FIXTURE_TEST(a_killed_first_start_is_fresh_or_can_found),
        FIXTURE_TEST(a_host_that_lost_its_data_never_founds),
        FIXTURE_TEST(a_killed_leave_is_all_or_nothing),
        FIXTURE_TEST(the_key_survives_a_flipped_byte),
        FIXTURE_TEST(data_without_its_key_is_set_aside),
        FIXTURE_TEST(a_newer_key_file_is_refused_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
