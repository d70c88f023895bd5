/* Maintenance. The cluster knows only whether a host is drained, and not why. So a host that drains itself in
 * order to sleep also takes a lock, and undrains itself only if it still has that; an administrator's drain
 * breaks it. */
#include "cli/absence.h"
#include "cli/link.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "common/clock.h"

#define SLEEP_LOCK_PREFIX "coord.sleep."
#define POLL_MIN_USEC (10 * MSEC)
#define POLL_MAX_USEC (250 * MSEC)
#define QUIET_USEC SEC

/* `host` is a name, an ID, or NULL for this one. The member is NULL if there is no such host. */
static int find_member(const char *host, json_object **ret_member) {
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    *ret_member = NULL;
    FOREACH_RECORD (member, json_object_object_get(record, "members"))
        if (!*ret_member && (host ? g_str_equal(host, record_text(member, "name")) ||
                                        g_str_equal(host, record_text(member, "id"))
                                  : record_flag(member, "local")))
            *ret_member = json_object_get(member);
    return STATUS_OK;
}

static int set_drained(const char *host, bool drained) {
    g_auto(Call) call = call_change(API_CLUSTER_PATH, API_CLUSTER, drained ? "Drain" : "Undrain");
    call_add_text(&call, host ?: "");
    return call_run(&call);
}

/* ---- Sleep ---- */

static char *sleep_lock(json_object *member) {
    return g_strconcat(SLEEP_LOCK_PREFIX, record_text(member, "id"), NULL);
}

/* The ID is 0 if there is none. */
static int find_sleep_hold(json_object *member, uint64_t *ret_id) {
    g_autofree char *lock = sleep_lock(member);
    g_autoptr(json_object) holds = json_object_new_array();
    int status = query_holds(kind_lock.name, lock, false, holds);
    *ret_id = record_number(json_object_array_get_idx(holds, 0), "id");
    return status;
}

static int break_sleep_hold(json_object *member) {
    uint64_t id;
    int status = find_sleep_hold(member, &id);
    if (status || id == 0)
        return status;
    g_autofree char *lock = sleep_lock(member);
    g_auto(Call) call = kind_call(&kind_lock, lock, "Break", true);
    call_open_options(&call);
    call_try(&call);
    return call_failed_with(&call, API_ERROR_NOT_FOUND) ? STATUS_OK : call_report(&call);
}

static int take_sleep_hold(json_object *self, uint64_t *ret_id) {
    g_autofree char *lock = sleep_lock(self);
    g_auto(Call) call = absence_hold_call(lock, 1, "sleep");
    const char *path;
    int status = absence_note(ABSENCE_SLEEP_FILE) ?: call_run(&call) ?: call_result(&call, "o", &path);
    if (status == STATUS_OK)
        *ret_id = api_path_number(API_HOLD_PREFIX, path);
    return status;
}

static int drain_for_sleep(json_object *self) {
    uint64_t id;
    g_autoptr(json_object) before = NULL, after = NULL;
    int status = find_sleep_hold(self, &id);
    if (status || id != 0)
        return status ?: set_drained(NULL, true);
    if ((status = find_member(NULL, &before)) || record_flag(before, "drained"))
        return status;
    if ((status = take_sleep_hold(self, &id) ?: find_member(NULL, &after)))
        return status;
    /* An administrator has come in between. */
    return record_flag(after, "drained") ? absence_release(id) : set_drained(NULL, true);
}

static int undrain_after_sleep(void) {
    g_autoptr(json_object) self = NULL;
    uint64_t id = 0, id_after;
    int status = find_member(NULL, &self) ?: find_sleep_hold(self, &id);
    if (status || id == 0)
        return status;
    if ((status = set_drained(NULL, false) ?: find_sleep_hold(self, &id_after)))
        return status;
    return id_after == id ? absence_release(id) : set_drained(NULL, true);
}

/* ---- Waiting for the work to go ---- */

static int list_remaining(json_object *member, GString *names) {
    g_autoptr(json_object) holds = json_object_new_array();
    int status = query_holds("leader", NULL, false, holds) ?: query_holds("election", NULL, false, holds);
    FOREACH_RECORD (hold, holds)
        if (record_number(hold, "token") != 0 &&
            g_str_equal(record_text(hold, "host"), record_text(member, "name")))
            g_string_append_printf(
                names, "%s%s", names->len ? ", " : "",
                g_str_equal(record_text(hold, "kind"), "leader") ? "the lead" : record_text(hold, "name"));
    return status;
}

static int wait_until_empty(json_object *member) {
    const char *host = record_text(member, "name");
    uint64_t start_usec = boottime_usec();
    uint64_t until_usec = time_after(start_usec, option_number(OPTION_TIMEOUT, NEVER));
    g_autoptr(GString) told = g_string_new(NULL);
    for (uint64_t pause_usec = POLL_MIN_USEC;; pause_usec = MIN(pause_usec * 5 / 4, POLL_MAX_USEC)) {
        g_autoptr(GString) names = g_string_new(NULL);
        if (list_remaining(member, names))
            return fail(STATUS_UNKNOWN, "%s is drained, but its work may not have gone. See coordctl holds.",
                        host);
        if (names->len == 0)
            return STATUS_OK;
        uint64_t now_usec = boottime_usec();
        if (now_usec >= until_usec)
            return fail(STATUS_NO, "%s is drained, but still has: %s. Wait longer, or use coordctl break.",
                        host, names->str);
        if (now_usec >= start_usec + QUIET_USEC && !g_string_equal(names, told))
            report("Waiting for %s to give up: %s.", host, g_string_assign(told, names->str)->str);
        g_usleep(pause_usec);
    }
}

/* ---- The verbs ---- */

static int check_arguments(const char *host, const char *sleep_command) {
    /* To the daemon, an empty name means this host. From a script it is more likely an unset variable. */
    if (host && !*host)
        return fail(STATUS_USAGE, "The host's name is empty. See coordctl members.");
    if (!option_given(OPTION_SLEEP))
        return STATUS_OK;
    return host ? fail(STATUS_USAGE, "--sleep is about this host. Leave out \"%s\".", host)
                : absence_check_caller(sleep_command);
}

int verb_drain(char **arguments, char **command) {
    const char *host = arguments[0];
    g_autoptr(json_object) member = NULL;
    int status = check_arguments(host, "coordctl drain --sleep") ?: find_member(host, &member);
    if (status)
        return status;
    if (option_given(OPTION_SLEEP)) {
        if (!member || g_str_equal(record_text(member, "role"), "witness"))
            return STATUS_OK;
        status = drain_for_sleep(member);
    } else if (member) {
        /* Before, for a host that is just waking; and after, for one that is just falling asleep. */
        status = break_sleep_hold(member) ?: set_drained(host, true) ?: break_sleep_hold(member);
    } else {
        /* The daemon knows best what is wrong. */
        return set_drained(host, true);
    }
    return status || option_given(OPTION_NO_BLOCK) ? status : wait_until_empty(member);
}

int verb_undrain(char **arguments, char **command) {
    int status = check_arguments(arguments[0], "coordctl undrain --sleep");
    if (status || !option_given(OPTION_SLEEP))
        return status ?: set_drained(arguments[0], false);
    return absence_end(undrain_after_sleep) ?: absence_forget(ABSENCE_SLEEP_FILE);
}
