#include "common/api.h"
#include "daemon/bus/writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void test_each_name_has_one_path(void **state) {
    static const char *const pairs[][2] = {
        {"db_backup", "/Lock/db_backup"},     {"9", "/Lock/9"},
        {"escaped", "/Lock/escaped"},         {"db-backup", "/Lock/escaped/db_2dbackup"},
        {"a_b/c", "/Lock/escaped/a_5fb_2fc"}, {"锁", "/Lock/escaped/_e9_94_81"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *path = api_object_path(API_LOCK_PREFIX, pairs[i][0]);
        g_autofree char *name = api_object_name(API_LOCK_PREFIX, pairs[i][1]);
        assert_string_equal(path, pairs[i][1]);
        assert_string_equal(name, pairs[i][0]);
    }
    static const char *const others[] = {"/Lock",
                                         "/Locks/a",
                                         "/Lock/a/b",
                                         "/Lock/escaped/a",
                                         "/Lock/escaped/a_2D",
                                         "/Lock/escaped/_61_2d",
                                         "/Lock/escaped/a_2d_00b",
                                         "/Lock/escaped/a_2d/b"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_null(api_object_name(API_LOCK_PREFIX, others[i]));
}

static void test_each_number_has_one_path(void **state) {
    assert_true(api_path_number(API_WATCH_PREFIX, api_numbered_path(API_WATCH_PREFIX, UINT64_MAX).text) ==
                UINT64_MAX);
    static const char *const others[] = {"/Hold",    "/Hold/0",   "/Hold/07",
                                         "/Hold/7a", "/Hold/7/1", "/Hold/18446744073709551616"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_int_equal(api_path_number(API_HOLD_PREFIX, others[i]), 0);
}

static void test_text_is_made_fit_for_the_bus(void **state) {
    assert_true(text_is_valid("再来\n\xef\xbf\xbd", 10));
    assert_false(text_is_valid("a\0b", 3));
    static const char *const bad[] = {"a\xe5", "a\xef\xbf\xbf", "a\xef\xb7\x90", "a\xf0\x9f\xbf\xbe"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        assert_false(text_is_valid(bad[i], strlen(bad[i])));
        g_autofree char *mended = text_make_valid(bad[i]);
        assert_string_equal(mended, "a\xef\xbf\xbd");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_name_has_one_path),
        cmocka_unit_test(test_each_number_has_one_path),
        cmocka_unit_test(test_text_is_made_fit_for_the_bus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
