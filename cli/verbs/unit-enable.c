/* unit enable and unit disable: drop-ins, and systemctl for the rest. Every unit is checked before anything
 * is written, and both can be repeated. */
#include "cli/address/spelling.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/unit/group.h"
#include "cli/unit/manager.h"
#include "cli/unit/vet.h"
#include "cli/verbs.h"

#include <errno.h>
#include <unistd.h>

/* A guard has two bus connections, and dbus-daemon lets root have 256. */
#define ELECTIONS_MAX 100
#define STOP_ALLOWANCE_MIN_USEC (500 * MSEC)

/* The lists own their names, and have each once. */
typedef struct Plan {
    GPtrArray *groups;
    GPtrArray *services; /* whose drop-ins come or go */
    GPtrArray *strays;   /* those of them that run without a hold */
    GPtrArray *timers;
    GPtrArray *guards;     /* of elections: to enable, or to disable */
    GPtrArray *candidates; /* targets */
} Plan;

static Plan plan_new(void) {
    Plan plan = {.groups = groups_load()};
    GPtrArray **lists[] = {&plan.services, &plan.strays, &plan.timers, &plan.guards, &plan.candidates};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = g_ptr_array_new_with_free_func(g_free);
    return plan;
}

static void plan_clear(Plan *plan) {
    GPtrArray *lists[] = {plan->groups, plan->services, plan->strays,
                          plan->timers, plan->guards,   plan->candidates};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_ptr_array_unref(lists[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static void list_take(GPtrArray *list, char *name) {
    if (g_ptr_array_find_with_equal_func(list, name, g_str_equal, NULL))
        g_free(name);
    else
        g_ptr_array_add(list, name);
}

static int check_root(void) {
    return geteuid() == 0 ? STATUS_OK : fail(STATUS_DENIED, "Only root can change units. Use sudo.");
}

/* ---- Enabling ---- */

static int check_options(void) {
    const char *election = options.text[OPTION_ELECTION];
    if (election && (!vet_is_plain_name(election) || g_str_equal(election, GROUP_LEADER_NAME)))
        return fail(STATUS_USAGE,
                    "\"%s\" cannot name an election of units. Use the characters of a unit's name, and "
                    "not " GROUP_LEADER_NAME ".",
                    election);
    if (option_number(OPTION_STOP_ALLOWANCE, NEVER) < STOP_ALLOWANCE_MIN_USEC)
        return fail(STATUS_USAGE,
                    "For units, --stop-allowance must be at least 500ms: systemd needs time to act.");
    return STATUS_OK;
}

static int refuse(const char *unit, char *problem) {
    g_autofree char *reason = problem;
    return reason ? fail(STATUS_NO, "Cannot enable %s. %s", unit, reason) : STATUS_OK;
}

/* A service that joins a group takes the settings that it does not name. */
static char *group_conflict(const Group *group) {
    const char *setting =
        g_strcmp0(group->instance, options.text[OPTION_INSTANCE]) != 0        ? "instance"
        : option_given(OPTION_LEADER) && !group->leader                       ? "leader"
        : option_number(OPTION_LEASE, group->lease_usec) != group->lease_usec ? "lease"
        : option_number(OPTION_STOP_ALLOWANCE, group->stop_allowance_usec) != group->stop_allowance_usec
            ? "stop-allowance"
            : NULL;
    return setting ? g_strdup_printf("%s is already enabled with another --%s. Disable it first.",
                                     (const char *)group->services->pdata[0], setting)
                   : NULL;
}

static char *plan_add_group(Plan *plan, const char *id, Group **ret_group) {
    Group *group = *ret_group = group_new(id);
    group->instance = g_strdup(options.text[OPTION_INSTANCE]);
    group->leader = option_given(OPTION_LEADER);
    group->lease_usec = option_number(OPTION_LEASE, 0);
    group->stop_allowance_usec = option_number(OPTION_STOP_ALLOWANCE, group->stop_allowance_usec);
    g_ptr_array_add(plan->groups, group);

    unsigned n_elections = 0;
    for (guint i = 0; i < plan->groups->len; i++)
        n_elections += !group_is_timer(plan->groups->pdata[i]);
    if (n_elections <= ELECTIONS_MAX)
        return NULL;
    return g_strdup_printf("A host can stand in %d elections of units. Group some with --election.",
                           ELECTIONS_MAX);
}

static char *plan_join(Plan *plan, const char *id, json_object *unit) {
    const char *service = record_text(unit, "Id"), *state = record_text(unit, "ActiveState");
    Group *present = groups_find_unit(plan->groups, service), *group = groups_find_id(plan->groups, id);
    if (present && present != group)
        return g_strdup_printf("%s is already enabled, as \"%s\". Disable it first.", service,
                               group_name(present));
    if (group && !present && group_is_timer(group))
        return g_strdup("It is already enabled with another service. Disable it first.");
    char *problem = group ? group_conflict(group) : plan_add_group(plan, id, &group);
    if (problem)
        return problem;

    /* The drop-in's BindsTo= ends such a copy at the next reload, which must not come as a surprise. */
    if (!present && !manager_is_inactive(state)) {
        if (!option_given(OPTION_NOW))
            return g_strdup_printf(
                "%s is running without the hold, and would be stopped. Add --now, or stop it first.",
                service);
        list_take(plan->strays, g_strdup(service));
    }
    list_take(plan->services, g_strdup(service));
    if (!present)
        g_ptr_array_add(group->services, g_strdup(service));
    if (group_is_timer(group))
        return NULL;
    list_take(plan->guards, group_guard_unit(group));
    list_take(plan->candidates, candidate_unit(service));
    return NULL;
}

static char *group_id(const char *kind, const char *unit) {
    return g_strdup_printf("%s%.*s", kind, (int)(strrchr(unit, '.') - unit), unit);
}

static int plan_timer(Plan *plan, json_object *timer) {
    const char *name = record_text(timer, "Id");
    if (option_given(OPTION_LEADER) || option_given(OPTION_ELECTION))
        return fail(STATUS_USAGE, "--leader and --election are for services. The ticks of %s go to any host.",
                    name);
    g_autoptr(json_object) job = NULL;
    g_autofree char *id = group_id(GROUP_OF_TIMER, name);
    int status = refuse(name, vet_timer(timer)) ?: manager_unit(record_text(timer, "Unit"), &job);
    list_take(plan->timers, g_strdup(name));
    return status ?: refuse(name, vet_job(job, name) ?: plan_join(plan, id, job));
}

static int plan_enable(Plan *plan, const char *typed) {
    g_autofree char *name = NULL;
    g_autoptr(json_object) unit = NULL;
    int status = address_check_unit(typed) ?: vet_unit_name(typed, &name) ?: manager_unit(name, &unit);
    if (status)
        return status;
    if (g_str_has_suffix(name, ".timer"))
        return plan_timer(plan, unit);
    g_autofree char *id = option_given(OPTION_ELECTION)
                              ? g_strconcat(GROUP_OF_UNITS, options.text[OPTION_ELECTION], NULL)
                              : group_id(GROUP_OF_UNITS, record_text(unit, "Id"));
    return refuse(name, vet_singleton(unit) ?: plan_join(plan, id, unit));
}

/* Units may be set up before there is a cluster, or a daemon. */
static bool cluster_is_known(void) {
    g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, "ListHolds");
    call_open_options(&call);
    call_option(&call, "stale", "b", true);
    return call_try(&call) == STATUS_OK;
}

/* A service that stood in two elections would win both. A candidate's value names its services. */
static int check_other_hosts(const Plan *plan) {
    g_autoptr(json_object) holds = json_object_new_array();
    int status = cluster_is_known() ? query_holds("election", NULL, true, holds) : STATUS_OK;
    FOREACH_RECORD (hold, holds) {
        const char *election = record_text(hold, "name");
        if (record_flag(hold, "local") || !g_str_has_prefix(election, GROUP_ELECTION_PREFIX))
            continue;
        g_auto(GStrv) theirs = g_strsplit(record_text(hold, "value"), " ", -1);
        for (guint i = 0; i < plan->services->len; i++) {
            const char *service = plan->services->pdata[i];
            g_autofree char *ours = group_hold_name(groups_find_unit(plan->groups, service));
            if (g_strv_contains((const char *const *)theirs, service) && !g_str_equal(ours, election))
                return fail(STATUS_NO,
                            "Cannot enable %s. %s has it with --election=%s, so it would run twice. Use the "
                            "same here, or first disable it on every host.",
                            service, record_text(hold, "host"), election + strlen(GROUP_ELECTION_PREFIX));
        }
    }
    return status;
}

static int write_drop_in(const Group *group, const char *service) {
    g_autofree char *path = drop_in_path(service), *directory = g_path_get_dirname(path);
    g_autofree char *text = drop_in_text(group, service);
    g_autoptr(GError) error = NULL;
    if (g_mkdir_with_parents(directory, 0755) < 0)
        return fail(STATUS_IO, "Cannot make %s: %s.", directory, strerror(errno));
    if (!g_file_set_contents_full(path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0644, &error))
        return fail(STATUS_IO, "%s.", error->message);
    return STATUS_OK;
}

static int start_now(const Plan *plan) {
    return manager_systemctl("stop", plan->strays) ?: manager_systemctl("start", plan->candidates) ?:
           manager_systemctl("start", plan->guards) ?: manager_systemctl("start", plan->timers);
}

int verb_unit_enable(char **arguments, char **command) {
    g_auto(Plan) plan = plan_new();
    int status = check_options() ?: check_root();
    for (char **typed = arguments; *typed && !status; typed++)
        status = plan_enable(&plan, *typed);
    status = status ?: check_other_hosts(&plan);
    for (guint i = 0; i < plan.services->len && !status; i++)
        status =
            write_drop_in(groups_find_unit(plan.groups, plan.services->pdata[i]), plan.services->pdata[i]);
    status = status ?: manager_systemctl("add-wants --no-reload multi-user.target", plan.guards);
    status = status ?: manager_systemctl("add-wants --no-reload timers.target", plan.timers);
    status = status ?: manager_systemctl("daemon-reload", NULL);
    if (!status && option_given(OPTION_NOW))
        status = start_now(&plan);
    /* A guard that was running already takes in its new services. */
    status = status ?: manager_systemctl("try-reload-or-restart", plan.guards);
    if (!status)
        report("Enabled on this host%s. Do the same on the others, and see coordctl unit list.",
               option_given(OPTION_NOW) ? "" : ", at the latest from its next boot");
    return status;
}

/* ---- Disabling ---- */

static int plan_disable(Plan *plan, const char *typed) {
    g_autofree char *name = NULL;
    g_autoptr(json_object) unit = NULL;
    int status = vet_unit_name(typed, &name) ?: manager_unit(name, &unit);
    if (status)
        return status;
    const char *id = record_text(unit, "Id");
    Group *group = groups_find_unit(plan->groups, id);
    if (!group)
        report("%s is not enabled on this host.", id);
    else if (group_is_timer(group))
        list_take(plan->timers, group_timer_unit(group));
    else
        list_take(plan->candidates, candidate_unit(id));
    if (group)
        list_take(plan->services, g_strdup(group_is_timer(group) ? group->services->pdata[0] : id));
    return STATUS_OK;
}

static int remove_drop_in(const char *service) {
    g_autofree char *path = drop_in_path(service), *directory = g_path_get_dirname(path);
    if (unlink(path) < 0 && errno != ENOENT)
        return fail(STATUS_IO, "Cannot remove %s: %s.", path, strerror(errno));
    rmdir(directory);
    return STATUS_OK;
}

/* Without its drop-in a unit would run beside the copy on another host, now or after the next boot. */
static int retire(GPtrArray *units) {
    g_autoptr(GPtrArray) to_stop = g_ptr_array_new(), to_disable = g_ptr_array_new();
    for (guint i = 0; i < units->len; i++) {
        g_autoptr(json_object) unit = NULL;
        int status = manager_unit(units->pdata[i], &unit);
        if (status)
            return status;
        /* Once its file has been deleted, systemctl can only stop it, and only while it runs. */
        bool exists = !g_str_equal(record_text(unit, "LoadState"), "not-found");
        if (exists || !manager_is_inactive(record_text(unit, "ActiveState")))
            g_ptr_array_add(to_stop, units->pdata[i]);
        if (exists)
            g_ptr_array_add(to_disable, units->pdata[i]);
    }
    return manager_systemctl("stop", to_stop) ?: manager_systemctl("disable --no-reload", to_disable);
}

int verb_unit_disable(char **arguments, char **command) {
    g_auto(Plan) plan = plan_new();
    int status = check_root();
    for (char **typed = arguments; *typed && !status; typed++)
        status = plan_disable(&plan, *typed);
    if (status || plan.services->len == 0)
        return status;

    g_autoptr(GPtrArray) remaining = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < plan.groups->len; i++) {
        const Group *group = plan.groups->pdata[i];
        guint n_going = 0;
        for (guint k = 0; k < plan.services->len; k++)
            n_going += group_has_service(group, plan.services->pdata[k]);
        if (n_going > 0 && !group_is_timer(group))
            list_take(n_going == group->services->len ? plan.guards : remaining, group_guard_unit(group));
    }
    status = retire(plan.timers) ?: retire(plan.services);
    status = status ?: manager_systemctl("stop", plan.candidates) ?: retire(plan.guards);
    for (guint i = 0; i < plan.services->len && !status; i++)
        status = remove_drop_in(plan.services->pdata[i]);
    return status ?: manager_systemctl("daemon-reload", NULL) ?: manager_systemctl("try-reload-or-restart", remaining);
}
