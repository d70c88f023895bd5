/* What coord-guard@.service and coord-tick@.service run. */
#include "cli/report.h"
#include "cli/unit/fence.h"
#include "cli/unit/guards.h"
#include "cli/unit/vet.h"
#include "cli/verbs.h"

#include <unistd.h>

#define FENCE_POLL_USEC (5 * MSEC)

static int load_group(const char *id, Group **ret_group) {
    if (!getenv("INVOCATION_ID") || geteuid() != 0 || !vet_is_plain_name(id) ||
        !(g_str_has_prefix(id, GROUP_OF_UNITS) || g_str_has_prefix(id, GROUP_OF_TIMER)))
        return fail(STATUS_USAGE, "This verb is for coord's own units. See coord-units(7).");
    *ret_group = group_load(id);
    return STATUS_OK;
}

/* Only once a guard has let the services start: otherwise what runs is not its to kill. */
static void fence(const Group *group) {
    if (!fence_exists(group))
        return;
    fence_close(group);
    while (fence_kill(group))
        usleep(FENCE_POLL_USEC);
    fence_remove(group);
}

int verb_unit_guard(char **arguments, char **command) {
    g_autoptr(Group) group = NULL;
    int status = load_group(arguments[0], &group);
    if (status)
        return status;
    if (group->services->len == 0)
        return fail(STATUS_USAGE, "No unit is enabled as \"%s\". See coordctl unit list.", group_name(group));
    if (!fence_is_possible())
        return fail(STATUS_USAGE,
                    "Units cannot be guarded without cgroup.kill, which needs cgroup v2 and Linux 5.14.");
    if (group->instance) {
        options.given |= OPTION_BIT(OPTION_INSTANCE);
        options.text[OPTION_INSTANCE] = g_intern_string(group->instance);
    }
    fence(group);
    return group_is_timer(group) ? job_run(group) : candidate_run(group);
}

int verb_unit_fence(char **arguments, char **command) {
    g_autoptr(Group) group = NULL;
    int status = load_group(arguments[0], &group);
    if (!status)
        fence(group);
    return status;
}
