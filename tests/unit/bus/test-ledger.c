#include "daemon/bus/ledger.h"

#include <glib/gstdio.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static char *directory, *path;

static Ledger *reopen(Ledger *ledger) {
    ledger_free(ledger);
    assert_int_equal(ledger_open(directory, &ledger), 0);
    return ledger;
}

static Ledger *begin(void) {
    directory = g_dir_make_tmp("coord-ledger-XXXXXX", NULL);
    path = g_build_filename(directory, "holds", NULL);
    return reopen(NULL);
}

static void finish(Ledger *ledger) {
    ledger_free(ledger);
    g_unlink(path);
    g_rmdir(directory);
    g_free(path);
    g_free(directory);
}

static size_t add(Ledger *ledger, uint64_t id) {
    return ledger_add(ledger, &(LedgerEntry){.status.id = id, .uid = 1000, .client = ":1.7"});
}

static void test_the_last_status_of_each_hold_comes_back(void **state) {
    Ledger *ledger = begin();
    for (uint64_t id = 1; id <= 1000; id++) {
        size_t slot = add(ledger, id);
        ledger_update(ledger, slot, &(HoldStatus){id, HOLD_HELD, 2 * id, 3 * id}, 4 * id);
        if (id % 2)
            ledger_remove(ledger, &slot);
    }
    ledger = reopen(ledger);
    for (uint64_t id = 2000; id < 3000; id++)
        assert_int_not_equal(add(ledger, id), 0);

    LedgerEntry entry;
    size_t n_old = 0;
    for (size_t slot = 0; (slot = ledger_next(ledger, slot, &entry));) {
        uint64_t id = entry.status.id;
        if (id >= 2000)
            continue;
        n_old++;
        assert_true(id % 2 == 0 && entry.status.state == HOLD_HELD && entry.status.token == 2 * id);
        assert_true(entry.status.deadline_usec == 3 * id && entry.expiry_usec == 4 * id);
        assert_string_equal(entry.client, ":1.7");
    }
    assert_int_equal(n_old, 500);
    finish(ledger);
}

/* Deadlines of another boot would be read on the wrong clock. */
static void test_any_change_to_the_header_drops_the_entries(void **state) {
    Ledger *ledger = begin();
    for (size_t offset = 0; offset < 8 + sizeof(sd_id128_t); offset++) {
        add(ledger, 1);
        g_autofree char *bytes = NULL;
        size_t size;
        assert_true(g_file_get_contents(path, &bytes, &size, NULL));
        bytes[offset] ^= 1;
        assert_true(g_file_set_contents(path, bytes, (gssize)size, NULL));
        ledger = reopen(ledger);
        assert_int_equal(ledger_next(ledger, 0, &(LedgerEntry){0}), 0);
    }
    finish(ledger);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_last_status_of_each_hold_comes_back),
        cmocka_unit_test(test_any_change_to_the_header_drops_the_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
