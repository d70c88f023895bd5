/* coordctl: a client of the daemon's public D-Bus API. */
#include "cli/call.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/verbs.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Otherwise the bus could become standard output. Opened the wrong way round, each still fails when used. */
static void fill_standard_fds(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

static int check_options(const Verb *verb) {
    for (Option option = 0; option < N_OPTIONS; option++)
        if (option_given(option) && !((verb->options | OPTIONS_GLOBAL) & OPTION_BIT(option)))
            return fail(STATUS_USAGE, "\"%s\" does not take --%s. See coordctl %s --help.", verb->name,
                        option_table[option].name, verb->name);
    if (sd_bus_service_name_is_valid(call_bus_name()) <= 0)
        return fail(STATUS_USAGE,
                    "\"%s\" cannot name an instance. Use letters, digits, _ and -, and no digit first.",
                    options.text[OPTION_INSTANCE]);
    return STATUS_OK;
}

/* After "--" come arguments that start with a dash, or a command, or both with another "--" between. */
static char **split_rest(const Verb *verb, GPtrArray *arguments) {
    char **rest = options.rest;
    if (!rest)
        return NULL;
    bool wants_command = verb->command != COMMAND_NEVER &&
                         (!(verb->options & OPTION_BIT(OPTION_EPHEMERAL)) || option_given(OPTION_EPHEMERAL));
    bool has_both = arguments->len < verb_count_arguments(verb, false) &&
                    g_strv_contains((const char *const *)rest, "--");
    if (wants_command && !has_both)
        return rest;
    for (; *rest; rest++) {
        if (wants_command && g_str_equal(*rest, "--"))
            return rest + 1;
        g_ptr_array_add(arguments, *rest);
    }
    return NULL;
}

static int run_verb(const Verb *verb, char **typed) {
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_null_terminated(2, NULL, TRUE);
    while (*typed)
        g_ptr_array_add(arguments, *typed++);
    char **command = split_rest(verb, arguments);

    const char *problem = NULL;
    if (arguments->len < verb_count_arguments(verb, false))
        problem = "Too few arguments";
    else if (arguments->len > verb_count_arguments(verb, true))
        problem = verb->run == verb_join ? "The key goes on standard input, and an address after --peer"
                                         : "Too many arguments";
    else if (command && option_given(OPTION_COMMAND))
        problem = "There are two commands";
    else if (command ? !*command : verb->command == COMMAND_ALWAYS && !option_given(OPTION_COMMAND))
        problem = "The command is missing";
    if (problem)
        return fail(STATUS_USAGE, "%s. Usage: coordctl %s%s%s%s", problem, verb->name,
                    *verb->arguments ? " " : "", verb->arguments, verb_command_synopsis(verb));

    const char *shell[] = {getenv("SHELL") ?: "/bin/sh", "-c", options.text[OPTION_COMMAND], NULL};
    return verb->run((char **)arguments->pdata, option_given(OPTION_COMMAND) ? (char **)shell : command);
}

static int run(int argc, char **argv) {
    int status = options_parse(argc, argv, verb_starts_command);
    if (status)
        return status;
    if (option_given(OPTION_VERSION)) {
        puts("coordctl " COORD_VERSION);
        return STATUS_OK;
    }
    char **words = (char **)options.words->pdata, **arguments;
    if (option_given(OPTION_HELP))
        return verb_help(words, NULL);

    char *default_words[] = {"status", NULL};
    const Verb *verb = verb_find(*words ? words : default_words, &arguments);
    if (!verb)
        return verb_report_unknown(words);
    return check_options(verb) ?: run_verb(verb, arguments);
}

int main(int argc, char **argv) {
    fill_standard_fds();
    int status = run(argc, argv);
    call_disconnect();
    return output_finish(status);
}
