#include "cli/guard/deadline.h"
#include "common/limits.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* With an allowance of a second, the kill comes this long after the loss. */
#define GRACE_USEC (950 * MSEC)

static void expect_only(Deadline *deadline, uint64_t now_usec, DeadlineAction action) {
    assert_int_equal(deadline_step(deadline, now_usec), action);
    assert_int_equal(deadline_step(deadline, now_usec), DEADLINE_IDLE);
}

static Deadline running_until(uint64_t deadline_usec, uint64_t allowance_usec) {
    Deadline deadline = deadline_init(allowance_usec);
    expect_only(&deadline, SEC, DEADLINE_IDLE);
    deadline_confirmed(&deadline, deadline_usec, SEC);
    expect_only(&deadline, SEC, DEADLINE_START);
    return deadline;
}

static void test_silence_terminates_then_kills(void **state) {
    Deadline deadline = running_until(2 * SEC, SEC);
    deadline_confirmed(&deadline, 3 * SEC, 2 * SEC - 1);
    assert_int_equal(deadline_next_usec(&deadline), 3 * SEC);
    expect_only(&deadline, 3 * SEC - 1, DEADLINE_IDLE);
    expect_only(&deadline, 3 * SEC, DEADLINE_TERMINATE);
    assert_int_equal(deadline_next_usec(&deadline), 3 * SEC + GRACE_USEC);
    expect_only(&deadline, 3 * SEC + GRACE_USEC, DEADLINE_KILL);
    expect_only(&deadline, 100 * SEC, DEADLINE_IDLE);
    deadline_ended(&deadline);
    expect_only(&deadline, 100 * SEC, DEADLINE_RELEASE);
    assert_int_equal(deadline.cause, DEADLINE_CAUSE_EXPIRED);
}

static void test_work_that_ends_is_released_and_not_lost(void **state) {
    Deadline deadline = running_until(2 * SEC, SEC);
    deadline_ended(&deadline);
    expect_only(&deadline, SEC, DEADLINE_RELEASE);
    expect_only(&deadline, 5 * SEC, DEADLINE_IDLE);
    assert_false(deadline_is_lost(&deadline));
    assert_int_equal(deadline_next_usec(&deadline), NEVER);
}

static void test_late_renewal_revives_nothing(void **state) {
    Deadline deadline = running_until(2 * SEC, SEC);
    deadline_confirmed(&deadline, 9 * SEC, 2 * SEC);
    expect_only(&deadline, 2 * SEC, DEADLINE_TERMINATE);
    assert_int_equal(deadline_next_usec(&deadline), 2 * SEC + GRACE_USEC);
}

static void test_thaw_past_the_allowance_kills_at_once(void **state) {
    Deadline deadline = running_until(2 * SEC, SEC);
    deadline_lost(&deadline, 60 * SEC);
    expect_only(&deadline, 60 * SEC, DEADLINE_KILL);
}

static void test_no_allowance_kills_at_the_deadline(void **state) {
    Deadline deadline = running_until(2 * SEC, 0);
    expect_only(&deadline, 2 * SEC, DEADLINE_KILL);
}

static void test_stale_grant_starts_nothing(void **state) {
    Deadline deadline = deadline_init(SEC);
    deadline_confirmed(&deadline, 2 * SEC, 2 * SEC);
    expect_only(&deadline, 2 * SEC, DEADLINE_RELEASE);
    assert_false(deadline.started);
}

static void test_revocation_counts_from_the_news(void **state) {
    Deadline deadline = running_until(10 * SEC, SEC);
    deadline_lost(&deadline, 2 * SEC);
    expect_only(&deadline, 2 * SEC, DEADLINE_TERMINATE);
    deadline_lost(&deadline, 2 * SEC + 500 * MSEC);
    assert_int_equal(deadline_next_usec(&deadline), 2 * SEC + GRACE_USEC);
}

static void test_asked_work_has_its_own_time_while_renewals_go_on(void **state) {
    Deadline deadline = running_until(2 * SEC, SEC);
    deadline_asked(&deadline);
    expect_only(&deadline, SEC, DEADLINE_TERMINATE);
    for (uint64_t now_usec = SEC; now_usec < 59 * SEC; now_usec += SEC) {
        deadline_confirmed(&deadline, now_usec + 2 * SEC, now_usec);
        expect_only(&deadline, now_usec, DEADLINE_IDLE);
    }
    assert_false(deadline_is_lost(&deadline));
    expect_only(&deadline, 60 * SEC, DEADLINE_IDLE);
    expect_only(&deadline, 60 * SEC + GRACE_USEC, DEADLINE_KILL);
}

static void test_abort_ends_even_a_persistent_hold(void **state) {
    Deadline deadline = running_until(NEVER, SEC);
    assert_int_equal(deadline_next_usec(&deadline), NEVER);
    deadline_aborted(&deadline, 5 * SEC);
    expect_only(&deadline, 5 * SEC, DEADLINE_TERMINATE);
    expect_only(&deadline, 5 * SEC + GRACE_USEC, DEADLINE_KILL);
    assert_false(deadline_is_lost(&deadline));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_silence_terminates_then_kills),
        cmocka_unit_test(test_work_that_ends_is_released_and_not_lost),
        cmocka_unit_test(test_late_renewal_revives_nothing),
        cmocka_unit_test(test_thaw_past_the_allowance_kills_at_once),
        cmocka_unit_test(test_no_allowance_kills_at_the_deadline),
        cmocka_unit_test(test_stale_grant_starts_nothing),
        cmocka_unit_test(test_revocation_counts_from_the_news),
        cmocka_unit_test(test_asked_work_has_its_own_time_while_renewals_go_on),
        cmocka_unit_test(test_abort_ends_even_a_persistent_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
