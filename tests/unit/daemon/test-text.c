/* Time spans and cluster keys, as people type them. */
#include "common/cluster-key.h"
#include "common/timespan.h"

#include <errno.h>
#include <glib.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static void time_spans_parse(void **state) {
    static const struct {
        const char *text;
        uint64_t usec;
    } cases[] = {
        {"0", 0},
        {"5", 5 * SEC},
        {" 1.5 s\r\n", 1500 * MSEC},
        {".25", 250 * MSEC},
        {"100ms", 100 * MSEC},
        {"1min 30s", 90 * SEC},
        {"1h2m3s4ms5us", 3723004005},
        {"2 weeks", 1209600 * SEC},
        {"7µs", 7},
        {"0.0000019s", 1},
        {"infinity", NEVER},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t usec;
        assert_int_equal(timespan_parse(cases[i].text, &usec), 0);
        assert_int_equal(usec, cases[i].usec);
    }
}

static void other_text_is_no_time_span(void **state) {
    uint64_t usec;
    for (const char *const *text =
             (const char *[]){"", " ", "s", ".", "1.", "1.2.3", "1,5s", "5 parsecs", "1e3", "1s-", NULL};
         *text; text++)
        assert_int_equal(timespan_parse(*text, &usec), -EINVAL);
    for (const char *const *text =
             (const char *[]){"-1s", "18446744073709551616us", "600000y", "500000y 500000y", NULL};
         *text; text++)
        assert_int_equal(timespan_parse(*text, &usec), -ERANGE);
}

static void time_spans_format(void **state) {
    assert_string_equal(timespan_format(90500 * MSEC, 1).text, "1min 30s 500ms");
    assert_string_equal(timespan_format(90500 * MSEC, SEC).text, "1min 30s");
    assert_string_equal(timespan_format(999, MSEC).text, "0");
    for (uint64_t usec = NEVER - 1, parsed; usec > 0; usec /= 3) {
        assert_int_equal(timespan_parse(timespan_format(usec, 1).text, &parsed), 0);
        assert_int_equal(parsed, usec);
    }
}

static void a_key_survives_being_passed_around(void **state) {
    ClusterKey key, other, parsed;
    assert_int_equal(cluster_key_generate(&key), 0);
    assert_int_equal(cluster_key_generate(&other), 0);
    assert_memory_not_equal(&key, &other, sizeof key);

    ClusterKeyText text = cluster_key_format(&key);
    g_autofree char *upper = g_ascii_strup(text.text, -1);
    g_autofree char *mangled = g_strdup_printf("\xef\xbb\xbf \"%.40s\r\n%s\"\t\r\n", text.text, upper + 40);
    assert_null(cluster_key_parse(mangled, &parsed));
    assert_memory_equal(&parsed, &key, sizeof key);
}

static void a_mistyped_key_is_named(void **state) {
    ClusterKey parsed;
    const ClusterKeyText right = cluster_key_format(&(ClusterKey){{0xff, 0x10}});
    for (size_t i = strlen("coord1-"); right.text[i]; i++) {
        ClusterKeyText wrong = right;
        wrong.text[i] = i % 2 ? 'O' : right.text[i] == '7' ? '1' : '7';
        assert_non_null(strstr(cluster_key_parse(wrong.text, &parsed), "typing error"));
        wrong.text[i] = '\0';
        assert_non_null(strstr(cluster_key_parse(wrong.text, &parsed), "too short"));
    }
    g_autofree char *twice = g_strconcat(right.text, "\n", right.text, NULL);
    assert_non_null(strstr(cluster_key_parse(twice, &parsed), "too long"));
    assert_non_null(strstr(cluster_key_parse("\n", &parsed), "empty"));
    assert_non_null(strstr(cluster_key_parse("hunter2", &parsed), "coord1-"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_spans_parse),        cmocka_unit_test(other_text_is_no_time_span),
        cmocka_unit_test(time_spans_format),       cmocka_unit_test(a_key_survives_being_passed_around),
        cmocka_unit_test(a_mistyped_key_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
