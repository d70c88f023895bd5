/* once: for a job that cron starts on every host. */
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/unit/group.h"
#include "cli/unit/tick.h"
#include "cli/verbs.h"
#include "cli/verbs/run.h"

#include <sys/wait.h>
#include <unistd.h>

/* Enough for a restart of the daemon, or a failover. */
#define CLUSTER_PATIENCE_USEC (3 * SEC)

static void add_hold_options(Call *call, const void *command) {
    run_add_hold_options(call, command);
}

/* The words of systemd's Result=, where it has one. */
static const char *result_of(const CommandOutcome *outcome) {
    if (outcome->reason || !outcome->ended)
        return "lost";
    return !WIFEXITED(outcome->wait_status) ? "signal" : outcome->wait_status ? "exit-code" : "success";
}

int verb_once(char **arguments, char **argv) {
    const char *name = arguments[0];
    if (!option_given(OPTION_EVERY))
        return fail(STATUS_USAGE, "\"once\" needs the period, such as --every=1d or --every=5min.");
    int status = kind_check_name(&kind_lock, name);
    if (status)
        return status;

    /* A reserved name keeps its protection. */
    const char *family = g_str_has_prefix(name, GROUP_HOLD_PREFIX) ? GROUP_HOLD_PREFIX "once" : "once";
    g_autofree char *lock = g_strjoin(".", family, name, NULL);
    Command command = {.argv = argv,
                       .kind = kind_lock.name,
                       .name = lock,
                       .stop_allowance_usec = option_number(OPTION_STOP_ALLOWANCE, RUN_STOP_ALLOWANCE_USEC),
                       .give_up_usec = NEVER,
                       .exports_token = true};
    uint64_t now_usec = (uint64_t)g_get_real_time(), period_usec = options.number[OPTION_EVERY];
    g_auto(Tick)
        tick = {family,           name,    MAX(now_usec - now_usec % period_usec, 1), CLUSTER_PATIENCE_USEC,
                add_hold_options, &command};
    if ((status = tick_claim(&tick)))
        return status;
    if (tick.skipped) {
        /* Routine on all hosts but one, and cron would mail the message. */
        if (option_given(OPTION_VERBOSE) || isatty(STDERR_FILENO))
            report("Not started here: %s.", tick.skipped);
        return (int)option_number(OPTION_CONFLICT_EXIT_CODE, STATUS_OK);
    }

    CommandOutcome outcome = {0};
    status = run_under_hold(&tick.hold, command, &outcome);
    tick_finish(&tick, result_of(&outcome));
    return status ?: run_conclude(&command, &outcome);
}
