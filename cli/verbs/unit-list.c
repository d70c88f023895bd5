/* unit list and unit move: the units of the whole cluster, from its holds and its timers' records. */
#include "cli/link.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/unit/group.h"
#include "cli/unit/manager.h"
#include "cli/unit/tick.h"
#include "cli/unit/vet.h"
#include "cli/verbs.h"
#include "common/clock.h"

#include <unistd.h>

#define MOVE_POLL_USEC (20 * MSEC)

/* `rows` maps each unit's name to its record. */
static json_object *row_for(json_object *rows, const char *unit, const char *name) {
    json_object *row = json_object_object_get(rows, unit);
    if (row)
        return row;
    row = json_object_new_object();
    record_set_text(row, "unit", unit);
    record_set_text(row, g_str_has_suffix(unit, ".timer") ? "lock" : "election", name);
    record_set_flag(row, "enabled_here", false);
    record_set_text(row, "state", g_str_has_suffix(unit, ".timer") ? "waiting" : "stopped");
    record_set_text(row, "host", "");
    json_object_object_add(row, "standbys", json_object_new_array());
    json_object_object_add(rows, unit, row);
    return row;
}

static void add_enabled(json_object *rows) {
    g_autoptr(GPtrArray) groups = groups_load();
    for (guint i = 0; i < groups->len; i++) {
        const Group *group = groups->pdata[i];
        g_autofree char *name = group_hold_name(group), *timer = group_timer_unit(group);
        if (g_strcmp0(group->instance, options.text[OPTION_INSTANCE]) != 0)
            continue;
        for (guint k = 0; k < group->services->len; k++)
            record_set_flag(row_for(rows, group_is_timer(group) ? timer : group->services->pdata[k], name),
                            "enabled_here", true);
    }
}

static void add_hold(json_object *row, json_object *hold) {
    if (!record_number(hold, "token")) {
        json_object_array_add(json_object_object_get(row, "standbys"),
                              json_object_new_string(record_text(hold, "host")));
        return;
    }
    bool leaving = record_flag(hold, "asked") || g_str_equal(record_text(hold, "state"), "revoked");
    record_set_text(row, "state", leaving ? "stopping" : "running");
    record_set_text(row, "host", record_text(hold, "host"));
    record_set_number(row, "token", record_number(hold, "token"));
    record_set_number(row, "started_usec", record_number(hold, "since_usec"));
}

/* A candidate's value names its services, as they were when it queued. */
static int add_elections(json_object *rows) {
    g_autoptr(json_object) holds = json_object_new_array();
    int status = query_holds("election", NULL, option_given(OPTION_STALE), holds);
    FOREACH_RECORD (hold, holds) {
        const char *election = record_text(hold, "name");
        if (!g_str_has_prefix(election, GROUP_ELECTION_PREFIX) ||
            g_str_equal(election, GROUP_ELECTION_PREFIX GROUP_LEADER_NAME))
            continue;
        g_auto(GStrv) services = g_strsplit(record_text(hold, "value"), " ", -1);
        for (char **service = services; *service; service++)
            row_for(rows, *service, election);
    }
    json_object_object_foreach(rows, unit, row) {
        (void)unit;
        FOREACH_RECORD (hold, holds)
            if (g_str_equal(record_text(hold, "name"), record_text(row, "election")))
                add_hold(row, hold);
    }
    return status;
}

/* The cluster knows only that a service runs nowhere. This host's systemd may know why. */
static int add_failures(json_object *rows) {
    json_object_object_foreach(rows, name, row) {
        if (!record_flag(row, "enabled_here") || !g_str_equal(record_text(row, "state"), "stopped"))
            continue;
        g_autoptr(json_object) unit = NULL;
        int status = manager_unit(name, &unit);
        if (status)
            return status;
        const char *result = record_text(unit, "Result");
        if (*result && !g_str_equal(result, "success")) {
            record_set_text(row, "state", "failed");
            record_set_text(row, "result", result);
        }
    }
    return STATUS_OK;
}

static void add_run(json_object *rows, const char *path, json_object *run, json_object *locks) {
    g_autofree char *name = g_uri_unescape_string(strrchr(path, '/') + 1, NULL);
    g_autofree char *timer = g_strconcat(name ?: "", ".timer", NULL);
    g_autofree char *lock = g_strconcat(TICK_TIMER_FAMILY ".", name, NULL);
    json_object *row = row_for(rows, timer, lock);
    json_object_object_foreach(run, field, value) json_object_object_add(row, field, json_object_get(value));
    if (!g_str_equal(record_text(run, "result"), TICK_RUNNING))
        return;
    /* A host that has died records nothing. */
    record_set_text(row, "result", "unknown");
    FOREACH_RECORD (hold, locks)
        if (record_number(hold, "token") == record_number(run, "token")) {
            record_set_text(row, "state", "running");
            record_set_text(row, "result", "");
        }
}

static int add_runs(json_object *rows) {
    g_autoptr(json_object) locks = json_object_new_array();
    g_auto(KeyPager) pager = {"/" TICK_TIMER_FAMILY, .stale = option_given(OPTION_STALE), .values = true};
    g_auto(Call) probe = kind_call(&kind_key, pager.path, "Stat", false);
    call_open_options(&probe);
    call_pass_options(&probe, OPTION_BIT(OPTION_STALE));
    if (call_try(&probe))
        return call_failed_with(&probe, API_ERROR_NOT_FOUND) ? STATUS_OK : call_report(&probe);

    int status = query_holds("lock", NULL, pager.stale, locks);
    while (!status && key_pager_has_more(&pager)) {
        g_auto(Call) call = {0};
        status = key_pager_next(&pager, &call)
                     ?: call_check_reply(sd_bus_message_enter_container(call.reply, SD_BUS_TYPE_ARRAY, NULL));
        while (!status && sd_bus_message_enter_container(call.reply, SD_BUS_TYPE_STRUCT, NULL) > 0) {
            const char *path;
            const void *value;
            size_t size;
            if ((status = call_result(&call, "s", &path) ?: call_result_bytes(&call, &value, &size)))
                break;
            g_autoptr(json_object) run = tick_parse_record(value, size);
            add_run(rows, path, run, locks);
            sd_bus_message_skip(call.reply, NULL);
            status = call_check_reply(sd_bus_message_exit_container(call.reply));
        }
    }
    return status;
}

static int compare_units(const void *a, const void *b) {
    return strverscmp(record_text(*(json_object *const *)a, "unit"),
                      record_text(*(json_object *const *)b, "unit"));
}

static void print_units(json_object *units) {
    g_autoptr(Table) table = table_new("UNIT STATE HOST STARTED RESULT STANDBYS ELECTION");
    FOREACH_RECORD (unit, units) {
        const char *state = record_text(unit, "state"), *result = record_text(unit, "result");
        const char *election = record_text(unit, "election");
        uint64_t started_usec = record_number(unit, "started_usec");
        g_autofree char *started = started_usec ? output_format_time(started_usec) : g_strdup("");
        g_autoptr(GString) standbys = g_string_new(NULL);
        FOREACH_RECORD (host, json_object_object_get(unit, "standbys"))
            g_string_append_printf(standbys, "%s%s", standbys->len ? "," : "", json_object_get_string(host));
        table_add(table, record_text(unit, "unit"));
        bool is_down = g_str_equal(state, "stopped") || g_str_equal(state, "failed");
        table_add_coloured(table,
                           is_down                         ? COLOUR_BAD
                           : g_str_equal(state, "running") ? COLOUR_GOOD
                                                           : COLOUR_NONE,
                           state);
        table_add(table, record_text(unit, "host"));
        table_add(table, g_strdelimit(started, " ", 'T'));
        table_add_coloured(table, !*result || g_str_equal(result, "success") ? COLOUR_NONE : COLOUR_BAD,
                           result);
        table_add(table, standbys->str);
        table_add(table, *election ? election + strlen(GROUP_ELECTION_PREFIX) : "");
    }
    table_print(table, "unit");
}

int verb_unit_list(char **arguments, char **command) {
    g_autoptr(json_object) rows = json_object_new_object(), units = json_object_new_array();
    add_enabled(rows);
    int status = add_elections(rows) ?: add_failures(rows) ?: add_runs(rows);
    if (status)
        return status;
    json_object_object_foreach(rows, unit, row) {
        (void)unit;
        json_object_array_add(units, json_object_get(row));
    }
    json_object_array_sort(units, compare_units);
    output_page();
    if (options.json)
        output_json(units);
    else
        print_units(units);
    return STATUS_OK;
}

/* ---- Moving ---- */

/* After a move to the host where it already is, the holder has not been asked to go. */
static int check_stays(const char *election, uint64_t token, bool *ret_stays) {
    g_autoptr(json_object) holds = json_object_new_array();
    int status = query_holds("election", election, false, holds);
    json_object *holder = json_object_array_get_idx(holds, 0);
    *ret_stays = record_number(holder, "token") == token && !record_flag(holder, "asked");
    return status;
}

static int await_successor(const char *election, uint64_t old_token) {
    uint64_t until_usec = time_after(boottime_usec(), option_number(OPTION_TIMEOUT, NEVER));
    for (;; usleep(MOVE_POLL_USEC)) {
        g_auto(Call) call = kind_call(&kind_election, election, "Get", false);
        const char *host, *value;
        uint64_t token;
        int status = call_run(&call) ?: call_result(&call, "sst", &host, &value, &token);
        if (status)
            return status;
        if (token != old_token && token != 0) {
            g_autoptr(json_object) record = json_object_new_object();
            record_set_text(record, "host", host);
            record_set_number(record, "token", token);
            output_result(record, "host");
            return STATUS_OK;
        }
        if (boottime_usec() >= until_usec)
            return fail(STATUS_NO, "The move has begun, but is not over yet. See coordctl unit list.");
    }
}

int verb_unit_move(char **arguments, char **command) {
    const char *host = arguments[1] ?: "";
    g_autofree char *unit = NULL;
    g_autoptr(json_object) rows = json_object_new_object();
    int status = vet_unit_name(arguments[0], &unit);
    if (status)
        return status;
    if (g_str_has_suffix(unit, ".timer"))
        return fail(STATUS_USAGE,
                    "A timer has no host to move from. To keep its job off a host, drain that.");
    g_autoptr(GPtrArray) groups = groups_load();
    const Group *group = groups_find_unit(groups, unit);
    if (group && group->leader)
        return fail(STATUS_NO, "%s follows the leader. Move that, with coordctl transfer.", unit);
    add_enabled(rows);
    if ((status = add_elections(rows)))
        return status;
    json_object *row = json_object_object_get(rows, unit);
    uint64_t token = record_number(row, "token");
    if (!token)
        return fail(STATUS_NO, "%s runs on no host. See coordctl unit list.", unit);

    const char *election = record_text(row, "election");
    g_auto(Call) call = kind_call(&kind_election, election, "Move", true);
    call_add_text(&call, host);
    call_write_options(&call, 0);
    bool stays;
    if ((status = call_run(&call) ?: check_stays(election, token, &stays)))
        return status;
    return await_successor(election, stays ? 0 : token);
}
