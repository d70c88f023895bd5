#include "cli/unit/group.h"

#include "cli/verbs/run.h"
#include "common/timespan.h"

#define UNIT_DIRECTORY "/etc/systemd/system"
#define SECTION "X-Coord"
#define UNIT_STOP_ALLOWANCE_USEC SEC

Group *group_new(const char *id) {
    Group *group = g_new(Group, 1);
    *group = (Group){.id = g_strdup(id), .services = g_ptr_array_new_null_terminated(1, g_free, TRUE)};
    group->stop_allowance_usec = group_is_timer(group) ? RUN_STOP_ALLOWANCE_USEC : UNIT_STOP_ALLOWANCE_USEC;
    return group;
}

void group_free(Group *group) {
    if (!group)
        return;
    g_free(group->id);
    g_ptr_array_unref(group->services);
    g_free(group->instance);
    g_free(group);
}

bool group_is_timer(const Group *group) {
    return g_str_has_prefix(group->id, GROUP_OF_TIMER);
}

const char *group_name(const Group *group) {
    return group->id + strlen(group_is_timer(group) ? GROUP_OF_TIMER : GROUP_OF_UNITS);
}

bool group_has_service(const Group *group, const char *service) {
    return g_ptr_array_find_with_equal_func(group->services, service, g_str_equal, NULL);
}

/* ---- Names ---- */

char *group_hold_name(const Group *group) {
    return g_strconcat(GROUP_HOLD_PREFIX, group->id, NULL);
}

char *group_guard_unit(const Group *group) {
    return g_strdup_printf("coord-%s@%s.service", group_is_timer(group) ? "tick" : "guard",
                           group_name(group));
}

char *group_timer_unit(const Group *group) {
    return g_strconcat(group_name(group), ".timer", NULL);
}

char *candidate_unit(const char *service) {
    return g_strdup_printf("coord-candidate@%.*s.target", (int)(strlen(service) - strlen(".service")),
                           service);
}

/* Each setting of a unit file treats a backslash in its own way. No unit's name has a plus. */
static char *without_backslashes(char *path) {
    return g_strdelimit(path, "\\", '+');
}

char *group_directory(const Group *group) {
    return without_backslashes(g_strconcat(GROUP_RUNTIME_DIRECTORY "/", group->id, NULL));
}

char *group_gate_path(const Group *group, const char *service) {
    g_autofree char *directory = group_directory(group);
    return without_backslashes(g_build_filename(directory, service, NULL));
}

char *group_environment_path(const Group *group) {
    return group_gate_path(group, "environment");
}

char *drop_in_path(const char *service) {
    return g_strdup_printf(UNIT_DIRECTORY "/%s.d/50-coord.conf", service);
}

/* ---- Writing ---- */

static void append_settings(GString *text, const Group *group) {
    g_string_append_printf(text, "\n[" SECTION "]\nGroup=%s\n", group->id);
    if (group->instance)
        g_string_append_printf(text, "Instance=%s\n", group->instance);
    if (group->leader)
        g_string_append(text, "Leader=true\n");
    if (group->lease_usec)
        g_string_append_printf(text, "Lease=%s\n", timespan_format(group->lease_usec, 1).text);
    g_string_append_printf(text, "StopAllowance=%s\n", timespan_format(group->stop_allowance_usec, 1).text);
}

char *drop_in_text(const Group *group, const char *service) {
    g_autofree char *guard = group_guard_unit(group), *candidate = candidate_unit(service);
    g_autofree char *gate = group_gate_path(group, service), *environment = group_environment_path(group);
    GString *text = g_string_new("# Written by coordctl unit enable. See coord-units(7).\n[Unit]\n");
    g_string_append_printf(text, "BindsTo=%s\nAfter=%s\nConditionPathExists=%s\n", guard, guard, gate);
    if (!group_is_timer(group))
        g_string_append_printf(text, "Wants=%s\n", candidate);
    if (group->instance)
        g_string_append_printf(text, "After=coord@%s.service\n", group->instance);
    g_string_append_printf(text, "\n[Service]\nEnvironmentFile=-%s\n", environment);
    /* A job uses its gate up, so that one claim can never start it twice. */
    if (group_is_timer(group))
        g_string_append_printf(text, "ExecCondition=+rm %s\n", gate);
    append_settings(text, group);
    return g_string_free(text, FALSE);
}

/* ---- Reading ---- */

static char *read_setting(GKeyFile *file, const char *key) {
    char *value = g_key_file_get_value(file, SECTION, key, NULL);
    return value ? g_strstrip(value) : NULL;
}

static void read_time(GKeyFile *file, const char *key, uint64_t *usec) {
    g_autofree char *value = read_setting(file, key);
    if (value)
        timespan_parse(value, usec);
}

/* A service whose drop-in cannot be read belongs to no guard, so its gate never opens. */
static void add_service(GPtrArray *groups, const char *service) {
    g_autofree char *path = drop_in_path(service);
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL))
        return;
    g_autofree char *id = read_setting(file, "Group");
    if (!id || !(g_str_has_prefix(id, GROUP_OF_UNITS) || g_str_has_prefix(id, GROUP_OF_TIMER)))
        return;

    Group *group = groups_find_id(groups, id);
    if (!group) {
        group = group_new(id);
        group->instance = read_setting(file, "Instance");
        group->leader = g_key_file_get_boolean(file, SECTION, "Leader", NULL);
        read_time(file, "Lease", &group->lease_usec);
        read_time(file, "StopAllowance", &group->stop_allowance_usec);
        g_ptr_array_add(groups, group);
    }
    g_ptr_array_add(group->services, g_strdup(service));
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *groups_load(void) {
    g_autoptr(GPtrArray) services = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) directory = g_dir_open(UNIT_DIRECTORY, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_str_has_suffix(name, ".service.d"))
            g_ptr_array_add(services, g_strndup(name, strlen(name) - strlen(".d")));
    g_ptr_array_sort(services, compare_names);

    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)group_free);
    for (guint i = 0; i < services->len; i++)
        add_service(groups, services->pdata[i]);
    return groups;
}

Group *groups_find_id(GPtrArray *groups, const char *id) {
    for (guint i = 0; i < groups->len; i++)
        if (g_str_equal(((Group *)groups->pdata[i])->id, id))
            return groups->pdata[i];
    return NULL;
}

Group *groups_find_unit(GPtrArray *groups, const char *unit) {
    for (guint i = 0; i < groups->len; i++) {
        Group *group = groups->pdata[i];
        g_autofree char *timer = group_timer_unit(group);
        if (group_has_service(group, unit) || (group_is_timer(group) && g_str_equal(timer, unit)))
            return group;
    }
    return NULL;
}

Group *group_load(const char *id) {
    if (g_str_equal(id, GROUP_OF_UNITS GROUP_LEADER_NAME)) {
        Group *group = group_new(id);
        group->leader = true;
        g_ptr_array_add(group->services, g_strdup(GROUP_LEADER_NAME ".service"));
        return group;
    }
    g_autoptr(GPtrArray) groups = groups_load();
    guint index;
    if (g_ptr_array_find(groups, groups_find_id(groups, id), &index))
        return g_ptr_array_steal_index(groups, index);
    return group_new(id);
}
