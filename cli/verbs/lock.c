/* lock and elect: a place in a queue, and a command that runs once it is granted. */
#include "cli/link.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "cli/verbs/run.h"
#include "common/clock.h"

#include <unistd.h>

#define ELECT_STOP_ALLOWANCE_USEC SEC
#define REQUEUE_INTERVAL_USEC (250 * MSEC)
/* The daemon keeps the timeout, since only it can tell a busy lock from a grant that is on its way. Our
 * own is for a daemon that has gone. */
#define TIMEOUT_SLACK_USEC SEC

static int conflict_status(void) {
    return (int)option_number(OPTION_CONFLICT_EXIT_CODE, STATUS_NO);
}

/* Like flock(1) it is quiet in scripts, where a taken lock is routine and cron would mail the message. */
static int report_busy(const Command *command) {
    if (option_given(OPTION_VERBOSE) || isatty(STDERR_FILENO))
        report("The %s \"%s\" is taken. See coordctl holds.", command->kind, command->name);
    return conflict_status();
}

/* Ancestry finds it even where sudo or env -i has cleared the environment. */
static int find_enclosing_hold(const Command *command, bool *ret_found) {
    *ret_found = false;
    g_autoptr(GArray) ancestors = command_enclosing_processes();
    if (!ancestors)
        return STATUS_OK;
    g_autoptr(json_object) holds = json_object_new_array();
    int status = query_holds(command->kind, command->name, true, holds);
    FOREACH_RECORD (hold, holds)
        for (guint i = 0; i < ancestors->len; i++)
            *ret_found |= record_flag(hold, "local") &&
                          record_number(hold, "pid") == (uint64_t)g_array_index(ancestors, pid_t, i);
    return status;
}

static Call enqueue_call(const Kind *kind, const Command *command, uint64_t until_usec) {
    /* No outcome is unknown here: a hold whose fd never reached us ends by itself. */
    Call call = kind_call(kind, command->name, kind == &kind_lock ? "EnqueueFd" : "CampaignFd", false);
    if (kind == &kind_election)
        call_add_text(&call, options.text[OPTION_VALUE] ?: "");
    call_write_options(&call,
                       OPTION_BIT(OPTION_SHARED) | OPTION_BIT(OPTION_SLOTS) | OPTION_BIT(OPTION_PRIORITY));
    run_add_hold_options(&call, command);
    if (until_usec != NEVER)
        call_option(&call, "timeout-usec", "t", until_usec - MIN(until_usec, boottime_usec()));
    return call;
}

static int queue_and_run(const Kind *kind, Command command) {
    bool nested;
    int status = kind_check_name(kind, command.name) ?: find_enclosing_hold(&command, &nested);
    if (status)
        return status;
    if (nested)
        return fail(conflict_status(),
                    "This command already runs under the %s \"%s\", and would wait for itself.", command.kind,
                    command.name);

    uint64_t timeout_usec = option_given(OPTION_NONBLOCK) ? 0 : option_number(OPTION_TIMEOUT, NEVER);
    uint64_t until_usec = time_after(boottime_usec(), timeout_usec);

    /* A waiter loses its place when its host is cut off or its daemon restarts. It then queues again, as
     * soon as that is possible: a standby must not give up just when it is needed. */
    for (bool again = false;; again = true) {
        g_auto(Call) call = enqueue_call(kind, &command, until_usec);
        status = call_try(&call);
        if (call_failed_with(&call, API_ERROR_BUSY))
            return report_busy(&command);
        if (status == STATUS_OK) {
            CommandOutcome outcome;
            command.give_up_usec = time_after(MAX(until_usec, boottime_usec()), TIMEOUT_SLACK_USEC);
            if ((status = run_under_hold(&call, command, &outcome)))
                return status;
            if (outcome.started || outcome.ended || outcome.stop_signal)
                return run_conclude(&command, &outcome);
            if (boottime_usec() >= until_usec)
                return report_busy(&command);
        } else if (!again || status != STATUS_UNAVAILABLE ||
                   call_failed_with(&call, API_ERROR_NOT_CONFIGURED) || boottime_usec() >= until_usec) {
            return call_report(&call);
        }
        if (again)
            usleep(REQUEUE_INTERVAL_USEC);
    }
}

static int hold_and_run(const Kind *kind, const char *name, char **argv, uint64_t default_allowance_usec) {
    return queue_and_run(
        kind, (Command){
                  .argv = argv,
                  .kind = kind->name,
                  .name = name,
                  .stop_allowance_usec = option_number(OPTION_STOP_ALLOWANCE, default_allowance_usec),
                  .steps_down = kind == &kind_election,
                  .exports_token = true,
              });
}

int verb_lock(char **arguments, char **command) {
    return hold_and_run(&kind_lock, arguments[0], command, RUN_STOP_ALLOWANCE_USEC);
}

int verb_elect(char **arguments, char **command) {
    return hold_and_run(&kind_election, arguments[0], command, ELECT_STOP_ALLOWANCE_USEC);
}
