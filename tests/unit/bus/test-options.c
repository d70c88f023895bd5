#include "daemon/bus/options.h"
#include "daemon/bus/service.h"

#include <sys/socket.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Reads the a{sv} made of the arguments after `error`, and returns the error's name or "". */
static const char *parse(Options *options, sd_bus_error *error, ...) {
    int fds[2];
    sd_bus *connection;
    sd_bus_message *message;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    assert_true(sd_bus_new(&connection) >= 0 && sd_bus_set_fd(connection, fds[0], fds[0]) >= 0 &&
                sd_bus_start(connection) >= 0);
    assert_true(sd_bus_message_new_signal(connection, &message, "/", "a.b", "C") >= 0);
    va_list arguments;
    va_start(arguments, error);
    assert_true(sd_bus_message_appendv(message, "a{sv}", arguments) >= 0);
    va_end(arguments);
    assert_true(sd_bus_message_seal(message, 1, 0) >= 0 && sd_bus_message_rewind(message, true) >= 0);

    *options = (Options){0};
    sd_bus_error_free(error);
    int r = options_read(message, ~(unsigned)OPTION_STALE, options, error);
    sd_bus_message_unref(message);
    sd_bus_close_unref(connection);
    close(fds[1]);
    assert_int_equal(r < 0, sd_bus_error_is_set(error));
    return error->name ?: "";
}

static void test_any_integer_type_will_do(void **state) {
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    Options options;
    assert_string_equal(parse(&options, &error, 6, "slots", "y", 200, "priority", "n", -7, "limit", "q",
                              65535, "timeout-usec", "u", UINT32_MAX, "if-value", "x", INT64_MIN, "if-token",
                              "t", UINT64_MAX),
                        "");
    assert_true(options.slots == 200 && options.priority == -7 && options.limit == 65535);
    assert_true(options.timeout_usec == UINT32_MAX && options.if_value == INT64_MIN &&
                options.if_token == UINT64_MAX);
}

static void test_numbers_never_wrap(void **state) {
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    Options options;
    assert_string_equal(parse(&options, &error, 1, "if-version", "i", -1), SD_BUS_ERROR_INVALID_ARGS);
    assert_string_equal(parse(&options, &error, 1, "priority", "x", INT64_MIN), SD_BUS_ERROR_INVALID_ARGS);
    assert_string_equal(parse(&options, &error, 1, "priority", "u", UINT32_MAX), API_ERROR_LIMIT_EXCEEDED);
    assert_string_equal(parse(&options, &error, 1, "if-value", "t", UINT64_MAX), API_ERROR_LIMIT_EXCEEDED);
    assert_string_equal(parse(&options, &error, 1, "slots", "t", UINT64_C(1) << 32),
                        API_ERROR_LIMIT_EXCEEDED);
}

/* An unset shell variable must not turn a guarded write into a plain one. */
static void test_empty_guards_and_strange_options_are_refused(void **state) {
    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    Options options;
    assert_string_equal(parse(&options, &error, 1, "if-token", "i", 0), SD_BUS_ERROR_INVALID_ARGS);
    assert_string_equal(parse(&options, &error, 1, "password", "s", ""), SD_BUS_ERROR_INVALID_ARGS);
    assert_string_equal(parse(&options, &error, 1, "stale", "b", 1), SD_BUS_ERROR_INVALID_ARGS);
    assert_string_equal(parse(&options, &error, 1, "slots", "au", 1, 2), SD_BUS_ERROR_INVALID_ARGS);
    assert_string_equal(parse(&options, &error, 2, "force", "b", 0, "force", "b", 1),
                        SD_BUS_ERROR_INVALID_ARGS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_integer_type_will_do),
        cmocka_unit_test(test_numbers_never_wrap),
        cmocka_unit_test(test_empty_guards_and_strange_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
