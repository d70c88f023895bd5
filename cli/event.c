#include "cli/event.h"

#include "cli/options.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Linux refuses to run a program with a variable of 128 KiB. */
#define VARIABLE_MAX_BYTES (64 * KIB)

/* For any type but FIELD_BYTES. */
static char *field_text(const EventField *field) {
    if (field->type == FIELD_TEXT)
        return g_strdup(field->text);
    if (field->type == FIELD_SIGNED)
        return g_strdup_printf("%" PRId64, (int64_t)field->number);
    return g_strdup_printf("%" PRIu64, field->number);
}

static void print_line(const char *type, const EventField *fields) {
    g_autoptr(GString) line = g_string_new(type);
    for (const EventField *field = fields; field->name; field++) {
        if (field->type == FIELD_BYTES) {
            g_string_append(line, field->size ? " " : "");
            text_append(line, field->bytes, field->size, TEXT_LINE);
        } else {
            g_autofree char *text = field_text(field);
            g_string_append_c(line, ' ');
            text_append(line, text, strlen(text), TEXT_WORD);
        }
    }
    puts(line->str);
}

static void print_json(const char *type, const EventField *fields) {
    g_autoptr(json_object) record = json_object_new_object();
    record_set_text(record, "event", type);
    for (const EventField *field = fields; field->name; field++) {
        if (field->type == FIELD_TEXT)
            record_set_text(record, field->name, field->text);
        else if (field->type == FIELD_UNSIGNED)
            record_set_number(record, field->name, field->number);
        else if (field->type == FIELD_SIGNED)
            record_set_signed(record, field->name, (int64_t)field->number);
        else if (field->type == FIELD_FLAG)
            record_set_flag(record, field->name, field->number);
        else
            record_set_value(record, field->bytes, field->size);
    }
    output_json(record);
}

static char **handler_environment(const char *type, const EventField *fields) {
    /* Those of an enclosing watch or lock would pass for this event's. */
    static const char *const variables[] = {"COORD_REVISION", "COORD_PATH",    "COORD_NAME",
                                            "COORD_VALUE",    "COORD_ADDRESS", "COORD_HOST",
                                            "COORD_IS_LOCAL", "COORD_HOLD_ID"};
    char **environment = g_environ_setenv(g_get_environ(), "COORD_EVENT", type, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        environment = g_environ_unsetenv(environment, variables[i]);

    for (const EventField *field = fields; field->name; field++) {
        g_autofree char *text = NULL;
        if (field->type != FIELD_BYTES)
            text = field_text(field);
        else if (field->size <= VARIABLE_MAX_BYTES && g_utf8_validate_len(field->bytes, field->size, NULL))
            text = g_strndup(field->size ? field->bytes : "", field->size);
        g_autofree char *upper = g_ascii_strup(field->name, -1);
        g_autofree char *variable = g_strconcat("COORD_", upper, NULL);
        if (text)
            environment = g_environ_setenv(environment, variable, text, TRUE);
    }
    return environment;
}

/* A file rather than a pipe, so that the handler need not read it. */
static int open_value(const EventField *fields) {
    int fd = memfd_create("value", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    for (const EventField *field = fields; field->name; field++)
        if (field->type == FIELD_BYTES && field->size > 0 &&
            pwrite(fd, field->bytes, field->size, 0) != (ssize_t)field->size) {
            close(fd);
            return -ENOSPC;
        }
    return fd;
}

static int run_handler(const char *type, const EventField *fields, char **handler) {
    int input = open_value(fields);
    if (input < 0)
        return fail(STATUS_IO, "Cannot pass the value to the handler: %s.", strerror(-input));
    g_auto(GStrv) environment = handler_environment(type, fields);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(input, STDIN_FILENO);
        execvpe(handler[0], handler, environment);
        _exit(fail_to_run(handler[0], errno));
    }
    int error = errno;
    close(input);
    if (pid < 0)
        return fail_to_run(handler[0], error);

    int wait_status = 0;
    waitpid(pid, &wait_status, 0);
    int status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
    if (status)
        report("The handler ended with status %d for the event \"%s\".", status, type);
    return STATUS_OK;
}

int event_deliver(const char *type, const EventField *fields, char **handler) {
    if (handler)
        return run_handler(type, fields, handler);
    (options.json ? print_json : print_line)(type, fields);
    return output_flush();
}
