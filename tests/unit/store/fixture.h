/* A store in a temporary folder, with a node that only takes notes and a disk that can be made to fail. */
#pragma once

#include "daemon/store/internal.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* What was loaded: "vote:a chunk:b end:3 3:c ". Bytes are shown by their first character and must all be the
 * same, as fixture_write_*() make them. */
struct Node {
    GString *loaded;
    int vote_verdict, record_verdict;
    NodeDisk disk;
    size_t n_outstanding[N_QUEUES];
    char *trouble;
};

typedef struct Fixture {
    char *directory;
    sd_event *event;
    Node node;
    Store *store;
    char *problem;
} Fixture;

/* cmocka fixtures. The directory is empty. */
int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)

/* Closes the store if it is open, and starts it if it loads. */
int fixture_open(Fixture *fixture);
void fixture_close(Fixture *fixture);
void fixture_create(Fixture *fixture);

void fixture_write_vote(Fixture *fixture, char fill, size_t size);
void fixture_write_record(Fixture *fixture, uint64_t number, char fill, size_t size);
void fixture_write_chunk(Fixture *fixture, bool first, char fill, size_t size);
void fixture_commit_snapshot(Fixture *fixture, uint64_t first_record);
/* Flushes, and runs the loop until all is done or, if `for_trouble`, until trouble is reported. */
void fixture_wait(Fixture *fixture, bool for_trouble);

/* Paths are relative to the state directory. */
char *fixture_path(const Fixture *fixture, const char *name);
GBytes *fixture_get(const Fixture *fixture, const char *name);
void fixture_put(const Fixture *fixture, const char *name, GBytes *content);
void fixture_flip(const Fixture *fixture, const char *name, size_t offset, uint8_t mask);
/* Rewrites the block at `offset` as the next version of the format would. */
void fixture_make_newer(const Fixture *fixture, const char *name, size_t offset);

/* Every file of the data folder, by name. */
GHashTable *fixture_save(const Fixture *fixture);
void fixture_restore(const Fixture *fixture, GHashTable *files);
void fixture_assert_untouched(const Fixture *fixture, GHashTable *files);

/* The test programs' own pwrite(), pread(), fsync() and fdatasync(), which SQLite calls too, obey this. */
typedef struct Faults {
    const char *_Atomic file; /* a suffix of the path; NULL for no faults */
    _Atomic int write_errno, read_errno, sync_errno;
    _Atomic int exit_after; /* the process exits with 42 at that many writes and syncs from now */
    _Atomic unsigned n_writes, n_log_syncs;
} Faults;

extern Faults faults;
