#include "cli/unit/calendar.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define DAY 86400
#define NOW 1800000000

/* Every `step` seconds during the first `length` seconds of each `period`. */
typedef struct Schedule {
    int64_t period, length, step;
    unsigned n_calls, failing_call;
} Schedule;

static int64_t schedule_next(void *userdata, int64_t after_sec) {
    Schedule *schedule = userdata;
    if (++schedule->n_calls == schedule->failing_call)
        return -EIO;
    int64_t phase = after_sec % schedule->period, next = (phase / schedule->step + 1) * schedule->step;
    return after_sec - phase + (next < schedule->length ? next : schedule->period);
}

static void test_the_latest_instant_takes_few_calls(void **state) {
    static const Schedule schedules[] = {
        {1, 1, 1}, {60, 1, 1}, {DAY, 1, 1}, {7 * DAY, DAY, 1}, {DAY, 3600, 7}, {1461 * DAY, 30 * DAY, 60},
    };
    for (size_t i = 0; i < sizeof schedules / sizeof *schedules; i++)
        for (int64_t now = NOW; now < NOW + 9 * DAY; now += now % 2 ? 1 : 997) {
            Schedule schedule = schedules[i];
            int64_t phase = now % schedule.period;
            int64_t last = phase < schedule.length ? phase : schedule.length - 1;
            assert_int_equal(calendar_latest(schedule_next, &schedule, now),
                             now - phase + last - last % schedule.step);
            assert_in_range(schedule.n_calls, 1, 64);
        }
}

static void test_no_instant_has_passed(void **state) {
    assert_int_equal(calendar_latest(schedule_next, &(Schedule){NOW + 1, 1, 1}, NOW), 0);
}

static void test_a_failure_is_never_taken_for_an_instant(void **state) {
    Schedule sound = {7 * DAY, DAY, 1};
    calendar_latest(schedule_next, &sound, NOW);
    for (unsigned call = 1; call <= sound.n_calls; call++)
        assert_int_equal(calendar_latest(schedule_next, &(Schedule){7 * DAY, DAY, 1, 0, call}, NOW), -EIO);
}

static void test_the_output_of_systemd(void **state) {
    assert_int_equal(calendar_parse("Normalized form: *-*-* 00:00:00 UTC\n"
                                    "    Next elapse: Sat 2027-01-16 00:00:00 JST\n"
                                    "       (in UTC): Fri 2027-01-15 15:00:00 UTC\n\n"
                                    "    Next elapse: never\n\n"
                                    "    Next elapse: Mon 2027-01-18 00:00:00 UTC\n"),
                     NOW + 7 * 3600);
    assert_int_equal(calendar_parse("    Next elapse: never\n"), INT64_MAX);
    assert_int_equal(calendar_parse("    Next elapse: Sat 2027-01-16 00:00:00 JST\n"), -EBADMSG);
    assert_int_equal(calendar_parse(""), -EBADMSG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_latest_instant_takes_few_calls),
        cmocka_unit_test(test_no_instant_has_passed),
        cmocka_unit_test(test_a_failure_is_never_taken_for_an_instant),
        cmocka_unit_test(test_the_output_of_systemd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
