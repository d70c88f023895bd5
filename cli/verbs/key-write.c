/* Writing keys, and objects' passwords. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "cli/verbs/run.h"
#include "common/names.h"

#include <unistd.h>

static Call write_key(char **arguments, const char *member, OptionSet passed) {
    g_autoptr(GString) value = NULL;
    int status = STATUS_OK;
    if (g_str_equal(arguments[1], "-"))
        status = input_read("-", "the value", LIMIT_VALUE_BYTES, &value);
    else
        value = g_string_new(arguments[1]);
    if (status)
        return (Call){.status = status};

    Call call = kind_call(&kind_key, arguments[0], member, true);
    call_add_bytes(&call, value->str, value->len);
    call_write_options(&call, passed);
    return call;
}

static void print_written(const char *path, uint64_t revision) {
    g_autoptr(json_object) record = json_object_new_object();
    record_set_text(record, "path", path);
    record_set_number(record, "revision", revision);
    output_result(record, option_given(OPTION_SEQUENTIAL) ? "path" : NULL);
}

int verb_set(char **arguments, char **command) {
    g_auto(Call) call = write_key(arguments, "Set", OPTION_BIT(OPTION_IF_VERSION));
    uint64_t revision;
    int status = call_run(&call) ?: call_result(&call, "t", &revision);
    g_autofree char *path = path_canonical(arguments[0]);
    if (status == STATUS_OK)
        print_written(path, revision);
    return status;
}

#define CREATE_OPTIONS (OPTION_BIT(OPTION_SEQUENTIAL) | OPTION_BIT(OPTION_RECURSIVE))

static int create_ephemeral(char **arguments, char **argv) {
    Command command = {
        .argv = argv,
        .kind = kind_key.name,
        .stop_allowance_usec = option_number(OPTION_STOP_ALLOWANCE, RUN_STOP_ALLOWANCE_USEC),
        .give_up_usec = NEVER,
    };
    g_auto(Call) call = write_key(arguments, "CreateFd", CREATE_OPTIONS);
    run_add_hold_options(&call, &command);
    const char *created;
    int status = call_run(&call) ?: call_result(&call, "st", &created, NULL);
    if (status)
        return status;
    g_autofree char *path = g_strdup(created);
    command.name = path;
    setenv("COORD_PATH", path, true);
    CommandOutcome outcome;
    return run_under_hold(&call, command, &outcome) ?: run_conclude(&command, &outcome);
}

int verb_create(char **arguments, char **command) {
    if (command)
        return create_ephemeral(arguments, command);
    if (option_given(OPTION_EPHEMERAL) || option_given(OPTION_LEASE) || option_given(OPTION_STOP_ALLOWANCE))
        return fail(STATUS_USAGE, "An ephemeral key needs a command to last as long as. "
                                  "Usage: coordctl create --ephemeral PATH VALUE -- CMD...");

    g_auto(Call) call = write_key(arguments, "Create", CREATE_OPTIONS);
    const char *path;
    uint64_t revision;
    int status = call_run(&call) ?: call_result(&call, "st", &path, &revision);
    if (status == STATUS_OK)
        print_written(path, revision);
    return status;
}

static int read_new_password(char **ret_password) {
    g_autofree char *password = NULL, *repeated = NULL;
    int status = input_read_password("-", "New password: ", &password);
    if (status == STATUS_OK && isatty(STDIN_FILENO))
        status = input_read_password("-", "Once more: ", &repeated);
    if (status)
        return status;
    if (repeated && !g_str_equal(password, repeated))
        return fail(STATUS_NO, "The two differ. Nothing was changed.");
    *ret_password = g_steal_pointer(&password);
    return STATUS_OK;
}

int verb_passwd(char **arguments, char **command) {
    const Kind *kind;
    g_autofree char *password = NULL;
    int status = kind_parse(arguments[0], "key|lock|election|counter", &kind);
    if (status == STATUS_OK && !option_given(OPTION_REMOVE))
        status = read_new_password(&password);
    if (status)
        return status;
    g_auto(Call) call = kind_call(kind, arguments[1], "SetPassword", true);
    call_add_text(&call, password ?: "");
    call_write_options(&call, 0);
    return call_run(&call);
}
