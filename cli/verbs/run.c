#include "cli/verbs/run.h"

#include "cli/report.h"
#include "cli/text.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only the program is published: any user of any host can list the holds, and arguments may be secret. */
static char *command_title(char **argv) {
    g_autofree char *program = text_escape(argv[0], TEXT_BLOCK);
    g_autofree char *name = g_path_get_basename(g_strdelimit(program, "\n\t", ' '));
    return g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), LIMIT_NAME_BYTES / 4));
}

void run_add_hold_options(Call *call, const Command *command) {
    g_autofree char *title = command_title(command->argv);
    call_option_text(call, "command", title);
    call_option(call, "deadlines", "b", true);
    call_option(call, "stop-allowance-usec", "t", command->stop_allowance_usec);
    call_pass_options(call, OPTION_BIT(OPTION_LEASE));
}

int run_under_hold(Call *call, Command command, CommandOutcome *ret_outcome) {
    const char *path;
    int fd;
    int status = call_result(call, "oh", &path, &fd);
    if (status)
        return status;
    g_autofree char *hold_path = g_strdup(path);
    command.hold_path = hold_path;
    command.bus_name = call_bus_name();
    /* Above the numbers that shell scripts redirect. */
    command.hold_fd = fcntl(fd, F_DUPFD_CLOEXEC, 10);
    int r = command.hold_fd < 0 ? -errno : 0;
    call_clear(call);
    call_disconnect();

    if (r >= 0) {
        r = command_run(&command, ret_outcome);
        close(command.hold_fd);
    }
    if (r < 0)
        return fail(STATUS_IO, "Cannot guard the command, so it was not run: %s.",
                    r == -ENOENT ? "/proc does not show this process" : strerror(-r));
    return STATUS_OK;
}

/* A shell leaves its loop at Ctrl-C only if its child dies of the signal. SIGQUIT would dump our core. */
static int end_by_signal(int number, const CommandOutcome *outcome) {
    if (number == outcome->stop_signal && number != SIGQUIT)
        raise(number);
    return 128 + number;
}

int run_conclude(const Command *command, const CommandOutcome *outcome) {
    /* It came when the wait had just failed, and there was no process left to pass it to. */
    if (outcome->stop_signal && !outcome->started && !outcome->ended)
        return end_by_signal(outcome->stop_signal, outcome);
    if (outcome->reason && (outcome->started || !outcome->ended))
        return fail(STATUS_LOST, "%s \"%s\" under the %s \"%s\" because %s.",
                    outcome->started ? "Stopped" : "Did not start", command->argv[0], command->kind,
                    command->name, outcome->reason);
    if (!outcome->ended)
        return fail(STATUS_LOST, "The guard of \"%s\" ended without its exit status.", command->argv[0]);
    if (WIFEXITED(outcome->wait_status))
        return WEXITSTATUS(outcome->wait_status);
    return end_by_signal(WTERMSIG(outcome->wait_status), outcome);
}
