#include "cli/output.h"

#include "cli/options.h"
#include "cli/report.h"
#include "cli/text.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define LABEL_WIDTH 10

static GPid pager;

bool output_is_terminal(void) {
    return pager || isatty(STDOUT_FILENO);
}

static bool terminal_is_capable(void) {
    return output_is_terminal() && g_strcmp0(getenv("TERM"), "dumb") != 0;
}

void output_page(void) {
    if (pager || option_given(OPTION_NO_PAGER) || !terminal_is_capable())
        return;
    const char *command = getenv("SYSTEMD_PAGER") ?: getenv("PAGER") ?: "less";
    g_auto(GStrv) argv = NULL;
    if (!g_shell_parse_argv(command, NULL, &argv, NULL))
        return;

    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LESS", "FRSXMK", TRUE);
    /* Whoever may run just coordctl through sudo must not get a shell out of the pager. */
    if (getenv("SUDO_UID"))
        environment = g_environ_setenv(environment, "LESSSECURE", "1", TRUE);
    int input;
    if (!g_spawn_async_with_pipes(NULL, argv, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                  NULL, NULL, &pager, &input, NULL, NULL, NULL))
        return;
    dup2(input, STDOUT_FILENO);
    close(input);
    /* Quitting the pager early is no failure, and the terminal is the pager's until it has quit. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
}

void output_coloured(Colour colour, const char *text) {
    static const char *const codes[] = {
        [COLOUR_HEADING] = "4", [COLOUR_GOOD] = "1;32", [COLOUR_WARNING] = "1;33", [COLOUR_BAD] = "1;31"};
    if (colour != COLOUR_NONE && !*(getenv("NO_COLOR") ?: "") && terminal_is_capable())
        printf("\033[%sm%s\033[0m", codes[colour], text);
    else
        fputs(text, stdout);
}

static const char *json_text(json_object *value) {
    int flags = JSON_C_TO_STRING_NOSLASHESCAPE;
    if (options.json == JSON_PRETTY)
        flags |= JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;
    return json_object_to_json_string_ext(value, flags);
}

void output_json(json_object *value) {
    puts(json_text(value));
}

void output_json_item(json_object *item, size_t index) {
    printf("%c%s%s", index == 0 ? '[' : ',', options.json == JSON_PRETTY ? "\n" : "", json_text(item));
}

void output_json_end(size_t n_items) {
    puts(n_items == 0 ? "[]" : options.json == JSON_PRETTY ? "\n]" : "]");
}

void output_result(json_object *record, const char *field) {
    if (options.json)
        output_json(record);
    else if (field)
        puts(record_text(record, field));
}

void output_property(const char *label, Colour colour, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_escape(text, TEXT_LINE);
    printf("%*s: ", LABEL_WIDTH, label);
    output_coloured(colour, line);
    putchar('\n');
}

char *output_format_time(uint64_t wall_usec) {
    time_t seconds = (time_t)(wall_usec / SEC);
    struct tm local;
    char text[64] = "-";
    if (localtime_r(&seconds, &local))
        strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S", &local);
    return g_strdup(text);
}

int output_flush(void) {
    bool flushed = fflush(stdout) == 0;
    if (pager || (flushed && !ferror(stdout)))
        return STATUS_OK;
    report("Cannot write to standard output: %s.", strerror(errno ?: EIO));
    clearerr(stdout);
    return STATUS_IO;
}

int output_finish(int status) {
    int written = output_flush();
    if (pager) {
        close(STDOUT_FILENO);
        waitpid(pager, NULL, 0);
    }
    return status ?: written;
}
