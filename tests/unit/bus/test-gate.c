#include "daemon/bus/gate.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

typedef struct Visitor {
    Gate *gate;
    GateTicket ticket;
    bool inside, gone;
} Visitor;

static void visitor_try(void *userdata) {
    Visitor *visitor = userdata;
    visitor->inside = !visitor->gone && gate_enter(visitor->gate, &visitor->ticket);
}

static void visitor_arrive(Visitor *visitor, Gate *gate, unsigned *user) {
    *visitor =
        (Visitor){.gate = gate, .ticket = {.user_inside = user, .retry = visitor_try, .userdata = visitor}};
    visitor_try(visitor);
}

static void test_a_greedy_user_leaves_room_for_others(void **state) {
    Gate gate = {.limit = 2, .limit_per_user = 1};
    unsigned greedy = 0, second = 0, third = 0;
    Visitor flood[3], other, late;
    for (size_t i = 0; i < G_N_ELEMENTS(flood); i++)
        visitor_arrive(&flood[i], &gate, &greedy);
    visitor_arrive(&other, &gate, &second);
    visitor_arrive(&late, &gate, &third);
    assert_true(flood[0].inside && !flood[1].inside && other.inside && !late.inside);

    gate_leave(&gate, &second);
    assert_true(late.inside && !flood[1].inside);
    gate_leave(&gate, &greedy);
    assert_true(flood[1].inside && !flood[2].inside);
}

static void test_a_turn_that_is_not_taken_passes_on(void **state) {
    Gate gate = {.limit = 1, .limit_per_user = 1};
    unsigned user = 0;
    Visitor visitors[3];
    for (size_t i = 0; i < G_N_ELEMENTS(visitors); i++)
        visitor_arrive(&visitors[i], &gate, &user);
    visitors[1].gone = true;
    gate_leave(&gate, &user);
    assert_true(visitors[2].inside);
    assert_int_equal(gate.inside, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_greedy_user_leaves_room_for_others),
        cmocka_unit_test(test_a_turn_that_is_not_taken_passes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
