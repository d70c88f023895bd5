#include "cli/unit/vet.h"

#include "cli/report.h"
#include "cli/unit/manager.h"

/* Leaves room for our prefixes, in the names of units and of holds. */
#define NAME_BYTES_MAX 200
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ":_.-@\\"

/* The guard is ordered after these, so nothing that it guards can come before them. */
static const char *const before_guard[] = {
    "basic.target", "coord.service",  "dbus.service",       "dbus.socket",    "local-fs.target",
    "paths.target", "network.target", "network-pre.target", "sockets.target", "sysinit.target",
    NULL,
};

bool vet_is_plain_name(const char *name) {
    return *name && strlen(name) <= NAME_BYTES_MAX && !name[strspn(name, NAME_CHARACTERS)];
}

int vet_unit_name(const char *typed, char **ret_name) {
    if (!vet_is_plain_name(typed))
        return fail(
            STATUS_USAGE,
            "\"%s\" cannot name a unit. Use up to %d letters, digits and :_.-@\\, as systemd-escape does.",
            typed, NAME_BYTES_MAX);
    if (g_regex_match_simple("\\.(socket|target|device|mount|automount|swap|path|slice|scope)$", typed, 0, 0))
        return fail(STATUS_USAGE, "Only services and timers can be kept on one host, and %s is neither.",
                    typed);
    bool complete = g_str_has_suffix(typed, ".service") || g_str_has_suffix(typed, ".timer");
    g_autofree char *name = g_strconcat(typed, complete ? "" : ".service", NULL);
    if (strchr(name, '@') == strrchr(name, '.') - 1)
        return fail(STATUS_USAGE, "%s is a template. Name an instance of it, after the @.", name);
    *ret_name = g_steal_pointer(&name);
    return STATUS_OK;
}

static bool has(json_object *unit, const char *property, const char *value) {
    return g_str_equal(record_text(unit, property), value);
}

static char *vet_loaded(json_object *unit) {
    if (has(unit, "LoadState", "not-found"))
        return g_strdup("There is no such unit on this host. Install it first.");
    if (!has(unit, "LoadState", "loaded"))
        return g_strdup_printf("Its state is %s. See systemctl status.", record_text(unit, "LoadState"));
    if (record_flag(unit, "Transient"))
        return g_strdup("It is transient. Give it a unit file.");
    return NULL;
}

static char *vet_service(json_object *service) {
    char *problem = vet_loaded(service);
    if (problem)
        return problem;
    const char *id = record_text(service, "Id");
    if (g_strv_contains(before_guard, id) ||
        g_regex_match_simple("^(coord(-guard|-tick)?@|coord-leader\\.|dbus-broker\\.)", id, 0, 0))
        return g_strdup("coord itself needs it on every host.");
    FOREACH_RECORD (later, manager_array(service, "Before"))
        if (g_strv_contains(before_guard, json_object_get_string(later)))
            return g_strdup_printf(
                "It starts before %s, and coord only after that. Take that out of its Before=.",
                json_object_get_string(later));
    return NULL;
}

char *vet_singleton(json_object *service) {
    char *problem = vet_service(service);
    if (problem)
        return problem;
    FOREACH_RECORD (trigger, manager_array(service, "TriggeredBy"))
        if (g_str_has_suffix(json_object_get_string(trigger), ".timer"))
            return g_strdup_printf("It is the job of %s. Enable that instead.",
                                   json_object_get_string(trigger));
    if (has(service, "Type", "oneshot") && !record_flag(service, "RemainAfterExit"))
        return g_strdup("It has Type=oneshot, so it would end and be started on the next host, for ever. Set "
                        "RemainAfterExit=yes, or enable a timer for it.");
    if (record_flag(service, "RefuseManualStart") || record_flag(service, "RefuseManualStop"))
        return g_strdup("RefuseManualStart= or RefuseManualStop= forbids coord to move it. Turn them off.");
    return NULL;
}

char *vet_timer(json_object *timer) {
    char *problem = vet_loaded(timer);
    if (problem)
        return problem;
    json_object *monotonic = json_object_array_get_idx(manager_array(timer, "TimersMonotonic"), 0);
    if (monotonic) {
        const char *property = manager_field(monotonic, 0);
        return g_strdup_printf(
            "%.*sSec= counts from an event on each host, so the hosts share no ticks. Use only OnCalendar=.",
            (int)(strlen(property) - strlen("USec")), property);
    }
    if (record_flag(timer, "OnClockChange") || record_flag(timer, "OnTimezoneChange"))
        return g_strdup(
            "OnClockChange= and OnTimezoneChange= fire on each host by itself. Use only OnCalendar=.");
    FOREACH_RECORD (entry, manager_array(timer, "TimersCalendar"))
        if (g_regex_match_simple("\\d\\.\\d", manager_field(entry, 1), 0, 0))
            return g_strdup_printf("OnCalendar=%s has fractions of a second. Use whole seconds.",
                                   manager_field(entry, 1));
    if (!g_str_has_suffix(record_text(timer, "Unit"), ".service"))
        return g_strdup_printf("It starts %s, which has no processes to guard. Let it start a service.",
                               record_text(timer, "Unit"));
    return NULL;
}

char *vet_job(json_object *service, const char *timer) {
    const char *id = record_text(service, "Id");
    g_autofree char *problem = vet_service(service);
    if (problem)
        return g_strdup_printf("It starts %s. %s", id, problem);
    if (record_flag(service, "RemainAfterExit"))
        return g_strdup_printf("%s has RemainAfterExit=yes, so its first run would never end. Turn that off.",
                               id);
    if (!has(service, "Restart", "no"))
        return g_strdup_printf("%s has Restart=%s, which would start it twice for one tick. Set Restart=no.",
                               id, record_text(service, "Restart"));
    if (record_flag(service, "RefuseManualStop"))
        return g_strdup_printf("%s has RefuseManualStop=yes, which forbids coord to stop it. Turn that off.",
                               id);
    FOREACH_RECORD (trigger, manager_array(service, "TriggeredBy"))
        if (!g_str_equal(json_object_get_string(trigger), timer))
            return g_strdup_printf("%s is also started by %s. Give each a service of its own.", id,
                                   json_object_get_string(trigger));
    return NULL;
}
