#include "cli/reboot/turn.h"
#include "cli/reboot/window.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    SUN,
    MON,
    TUE,
    WED,
    THU,
    FRI,
    SAT
};

static bool is_open(const char *text, int day, int hour, int minute) {
    Window window;
    assert_int_equal(window_parse(text, &window), 0);
    return window_is_open(&window, &(struct tm){.tm_wday = day, .tm_hour = hour, .tm_min = minute});
}

static void test_a_window_includes_its_start_and_not_its_end(void **state) {
    assert_false(is_open("02:00-05:00", MON, 1, 59));
    assert_true(is_open("02:00-05:00", MON, 2, 0));
    assert_true(is_open(" 2:00 - 5:00\r\n", SUN, 4, 59));
    assert_false(is_open("02:00-05:00", MON, 5, 0));
    assert_true(is_open(WINDOW_ALWAYS, SAT, 0, 0));
    assert_true(is_open(WINDOW_ALWAYS, SAT, 23, 59));
}

static void test_a_window_belongs_to_the_day_on_which_it_opens(void **state) {
    assert_true(is_open("Sat 22:00-04:00", SAT, 23, 0));
    assert_true(is_open("Sat 22:00-04:00", SUN, 3, 0));
    assert_false(is_open("Sat 22:00-04:00", SAT, 3, 0));
    assert_false(is_open("Sat 22:00-04:00", SUN, 23, 0));
    for (int day = SUN; day <= SAT; day++)
        assert_int_equal(is_open("fri..Mon, WED 01:00-02:00", day, 1, 30), day != TUE && day != THU);
}

static void test_malformed_windows(void **state) {
    const char *texts[] = {"",           "02:00",           "2-5",
                           "02:0-05:00", "02:60-05:00",     "02:00-24:01",
                           "24:00-1:00", "02:00-02:00",     "02:00-05:00 x",
                           "Sat",        "Sat, 1:00-2:00",  "Sat.. 1:00-2:00",
                           "+1:00-2:00", "Sunny 1:00-2:00", "4294967297:00-2:00"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (window_parse(texts[i], &(Window){0}) != -EINVAL)
            fail_msg("\"%s\" was accepted", texts[i]);
}

/* A letter for each host from h1, which is this one: a Voter, an Observer, or a voter that is Dead, Unlinked
 * or Leaving. In `slots`, each has a group's letter or a dash. The obstacle is for group a. */
static char *judge(const char *hosts, const char *slots, uint64_t n_slots) {
    g_autoptr(json_object) status = json_object_new_object(), holds = json_object_new_array();
    json_object *members = json_object_new_array();
    json_object_object_add(status, "members", members);
    for (size_t i = 0; hosts[i]; i++) {
        g_autofree char *name = g_strdup_printf("h%zu", i + 1);
        json_object *member = json_object_new_object();
        json_object_array_add(members, member);
        record_set_text(member, "name", name);
        record_set_flag(member, "local", i == 0);
        record_set_flag(member, "voter", hosts[i] != 'O');
        record_set_flag(member, "online", hosts[i] != 'D');
        record_set_flag(member, "linked", hosts[i] != 'U');
        record_set_flag(member, "leaving", hosts[i] == 'L');

        g_autofree char *lock = g_strdup_printf("%s%c", slots[i] == '-' ? "x" : REBOOT_LOCK_PREFIX, slots[i]);
        json_object *hold = json_object_new_object();
        json_object_array_add(holds, hold);
        record_set_text(hold, "name", lock);
        record_set_text(hold, "host", name);
        record_set_flag(hold, "local", i == 0);
        record_set_number(hold, "token", i + 1);
    }
    return turn_never_comes(status) ?: turn_obstacle(status, holds, REBOOT_LOCK_PREFIX "a", n_slots);
}

static void test_whose_turn_it_is(void **state) {
    static const struct {
        const char *hosts, *slots;
        uint64_t n_slots;
        const char *obstacle;
    } cases[] = {
        {"VVV", "---", 1, NULL},
        {"VVV", "a--", 1, NULL},
        {"VVV", "-a-", 1, "h2 has had a slot"},
        {"VVV", "aa-", 2, "h2 is rebooting"},
        {"VVV", "a-b", 1, "h3 is rebooting"},
        {"VVD", "---", 1, "2 of 3 voters: h3 is offline"},
        {"VUV", "---", 1, "h2 is offline"},
        {"VLV", "---", 1, "h2 is leaving"},
        {"VVVO", "---b", 1, NULL},
        {"OVVD", "----", 1, NULL},
        {"OVVV", "-a--", 1, "h2 has had a slot"},
        {"VVVVV", "-a---", 2, NULL},
        {"VDVVV", "-b---", 1, NULL},
        {"VVDVV", "-b---", 1, "h2 is rebooting, h3 is offline"},
        {"VVVVV", "-aa--", 3, "3 of 5 voters"},
        {"VVVVV", "-aa--", 2, "--hold=ID"},
        {"VVO", "---", 1, "2 of 2 voters"},
        {"VV", "--", 1, "fewer than three"},
        {"V", "-", 1, "fewer than three"},
        {"OV", "--", 1, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *obstacle = judge(cases[i].hosts, cases[i].slots, cases[i].n_slots);
        if (cases[i].obstacle ? !obstacle || !strstr(obstacle, cases[i].obstacle) : obstacle != NULL)
            fail_msg("%s with %s: %s", cases[i].hosts, cases[i].slots, obstacle ?: "may reboot");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_window_includes_its_start_and_not_its_end),
        cmocka_unit_test(test_a_window_belongs_to_the_day_on_which_it_opens),
        cmocka_unit_test(test_malformed_windows),
        cmocka_unit_test(test_whose_turn_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
