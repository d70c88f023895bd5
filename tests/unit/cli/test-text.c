#include "cli/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define expect_escaped(literal, mode, expected) check_escaped(literal, sizeof(literal) - 1, mode, expected)

static void check_escaped(const char *bytes, size_t size, TextMode mode, const char *expected) {
    g_autoptr(GString) out = g_string_new(NULL);
    text_append(out, bytes, size, mode);
    assert_string_equal(out->str, expected);
}

static void test_a_line_stays_one_line(void **state) {
    expect_escaped("a\nb\r\tc\\n", TEXT_LINE, "a\\nb\\x0d\\tc\\\\n");
    expect_escaped("\033[2J\0\177", TEXT_LINE, "\\x1b[2J\\x00\\x7f");
    expect_escaped("\xc2\x9b\xe2\x80\xa8", TEXT_LINE, "\\xc2\\x9b\\xe2\\x80\\xa8");
    expect_escaped(" a b ", TEXT_LINE, "\\x20a b\\x20");
}

static void test_bad_utf8_is_escaped_bytewise(void **state) {
    expect_escaped("再\xff来\xe4\xb8", TEXT_LINE, "再\\xff来\\xe4\\xb8");
    expect_escaped("\xed\xa0\x80", TEXT_LINE, "\\xed\\xa0\\x80");
}

static void test_a_word_stays_one_word(void **state) {
    expect_escaped("a b", TEXT_WORD, "a\\x20b");
    expect_escaped("", TEXT_WORD, "-");
    expect_escaped("-", TEXT_WORD, "\\x2d");
}

static void test_a_block_keeps_its_layout(void **state) {
    expect_escaped(" a\n\tb\\\033", TEXT_BLOCK, " a\n\tb\\\\x1b");
}

static void test_width(void **state) {
    assert_int_equal(text_width("a再e\xcc\x81"), 4);
}

static void test_utf8_may_have_nul(void **state) {
    assert_true(text_is_utf8("a\0再\0", 6));
    assert_true(text_is_utf8(NULL, 0));
    assert_false(text_is_utf8("a\0\xff", 3));
    assert_false(text_is_utf8("再", 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_line_stays_one_line),
        cmocka_unit_test(test_bad_utf8_is_escaped_bytewise),
        cmocka_unit_test(test_a_word_stays_one_word),
        cmocka_unit_test(test_a_block_keeps_its_layout),
        cmocka_unit_test(test_width),
        cmocka_unit_test(test_utf8_may_have_nul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
