#include "cli/report.h"
#include "cli/transaction.h"

#undef fail

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static const Operation *expect_operation(GArray *transaction, guint index, const char *type, const char *path,
                                         const char *value, size_t size) {
    const Operation *operation = &g_array_index(transaction, Operation, index);
    assert_string_equal(operation->type, type);
    assert_string_equal(operation->path, path);
    g_autoptr(GBytes) expected = g_bytes_new(value, size);
    assert_true(g_bytes_equal(operation->value, expected));
    return operation;
}

static int parse_status(const char *text) {
    g_autoptr(GArray) transaction = transaction_new();
    return transaction_parse(transaction, text);
}

static void test_every_operation_as_people_type_it(void **state) {
    g_autoptr(GArray) transaction = transaction_new();
    assert_int_equal(transaction_parse(transaction, "# it's a comment\r\n\r\n"
                                                    "  check /a --if-version=0 \r\n"
                                                    "SET\t'/a b' \"$x y\" --if-token=18446744073709551615\r"
                                                    "create --sequential --base64 /q AP8= # binary\n"
                                                    "set /c -- --dashes\n"
                                                    "delete --recursive /d"),
                     STATUS_OK);
    assert_int_equal(transaction->len, 5);
    assert_true(expect_operation(transaction, 0, "check", "/a", "", 0)->has_version);
    assert_int_equal(expect_operation(transaction, 1, "set", "/a b", "$x y", 4)->if_token, UINT64_MAX);
    assert_true(expect_operation(transaction, 2, "create", "/q", "\0\xff", 2)->sequential);
    assert_false(expect_operation(transaction, 3, "set", "/c", "--dashes", 8)->has_version);
    assert_true(expect_operation(transaction, 4, "delete", "/d", "", 0)->recursive);
}

static void test_mistakes_are_refused(void **state) {
    static const char *const texts[] = {
        "",
        "# nothing\n",
        "put /a 1",
        "set /a",
        "set /a two words",
        "set /a #fff",
        "set /a 'open",
        "set /a 1 --sequential",
        "set /a 1 --if-version",
        "set /a 1 --if-version=-1",
        "set /a 1 --if-token=0",
        "set --base64 /a A?P8",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_int_equal(parse_status(texts[i]), STATUS_USAGE);
}

static void test_the_limit(void **state) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < LIMIT_TRANSACTION_OPS; i++)
        g_string_append(text, "check /a\n");
    assert_int_equal(parse_status(text->str), STATUS_OK);
    assert_int_equal(parse_status(g_string_append(text, "check /a")->str), STATUS_NO);
}

int main(void) {
    report_silence();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_operation_as_people_type_it),
        cmocka_unit_test(test_mistakes_are_refused),
        cmocka_unit_test(test_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
