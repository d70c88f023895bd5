/* Membership, the lead and the cluster key. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "common/clock.h"
#include "common/cluster-key.h"

#include <unistd.h>

/* A host that has just booted, installed the package or left a cluster may not have its daemon up yet. */
#define DAEMON_START_USEC (10 * SEC)
#define ROTATION_USEC (60 * SEC)
/* Longer than the default lease and stop allowance of a lock, which a leaving host has to wait out. */
#define LEAVE_USEC (20 * SEC)
#define DAEMON_POLL_USEC (50 * MSEC)

static int await_daemon(void) {
    uint64_t until_usec = boottime_usec() + DAEMON_START_USEC;
    for (;;) {
        g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, "Status");
        if (call_try(&call) == STATUS_OK || boottime_usec() >= until_usec)
            return call_report(&call);
        usleep(DAEMON_POLL_USEC);
    }
}

static void print_key(const char *key) {
    g_autoptr(json_object) record = json_object_new_object();
    record_set_text(record, "key", key);
    output_result(record, "key");
}

static int call_for_key(Call *call) {
    const char *key;
    int status = call_run(call) ?: call_result(call, "s", &key);
    if (status == STATUS_OK)
        print_key(key);
    return status;
}

int verb_init(char **arguments, char **command) {
    int status = await_daemon();
    if (status)
        return status;
    g_auto(Call) call = call_change(API_CLUSTER_PATH, API_CLUSTER, "Init");
    status = call_for_key(&call);
    if (status == STATUS_OK && isatty(STDERR_FILENO))
        report(
            "That is the cluster key. Keep it secret, and give it to \"coordctl join\" on the other hosts.");
    return status;
}

int verb_key_show(char **arguments, char **command) {
    g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, "ShowKey");
    return call_for_key(&call);
}

/* Returns a status, and the names of the members that the rotation still needs, by whether they are online.
 */
static int list_behind(GString *online, GString *offline, bool *ret_rotating) {
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    if (!g_str_equal(record_text(record, "state"), "online"))
        return fail(STATUS_UNAVAILABLE, "The majority is lost. The rotation goes on once it is back.");
    FOREACH_RECORD (member, json_object_object_get(record, "members")) {
        GString *names = record_flag(member, "online") ? online : offline;
        if (record_flag(member, "key_behind"))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", record_text(member, "name"));
    }
    *ret_rotating = record_flag(record, "rotating");
    return STATUS_OK;
}

int verb_key_rotate(char **arguments, char **command) {
    g_auto(Call) call = call_change(API_CLUSTER_PATH, API_CLUSTER, "RotateKey");
    call_add(&call, "b", option_given(OPTION_FORCE));
    int status = call_run(&call);
    for (uint64_t until_usec = boottime_usec() + ROTATION_USEC; !status; usleep(DAEMON_POLL_USEC)) {
        g_autoptr(GString) online = g_string_new(NULL);
        g_autoptr(GString) offline = g_string_new(NULL);
        bool rotating = false;
        if ((status = list_behind(online, offline, &rotating)))
            break;
        if (online->len > 0 && boottime_usec() >= until_usec)
            return fail(STATUS_UNAVAILABLE, "The rotation is waiting for %s. Run coordctl doctor there.",
                        online->str);
        if (online->len > 0)
            continue;
        if (rotating)
            return fail(
                STATUS_NO,
                "The old key stays in force until these offline hosts are back: %s. The rotation then ends "
                "by itself, and \"coordctl key show\" prints the new key. --force shuts them out instead.",
                offline->str);
        if (offline->len > 0)
            report("These hosts are offline, and may have to leave --force and join again: %s.",
                   offline->str);
        return verb_key_show(arguments, command);
    }
    return status;
}

int verb_key_generate(char **arguments, char **command) {
    ClusterKey key;
    int r = cluster_key_generate(&key);
    if (r < 0)
        return fail(STATUS_IO, "Cannot get random bytes: %s.", strerror(-r));
    print_key(cluster_key_format(&key).text);
    return STATUS_OK;
}

/* Such a host still serves, so a join would succeed, and be undone a moment later. */
static int refuse_if_leaving(void) {
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    FOREACH_RECORD (member, json_object_object_get(record, "members"))
        if (record_flag(member, "local") && record_flag(member, "leaving"))
            return fail(STATUS_NO, "This host is still leaving its cluster. Join once it is out; see "
                                   "coordctl doctor.");
    return STATUS_OK;
}

int verb_join(char **arguments, char **command) {
    g_autofree char *text = NULL;
    int status = input_read_secret("-", "the cluster key", "Cluster key: ", &text);
    if (status)
        return status;
    ClusterKey key;
    const char *problem = cluster_key_parse(text, &key);
    if (problem)
        return fail(STATUS_USAGE, "The key %s. \"coordctl key show\" prints it on any member.", problem);
    if ((status = await_daemon() ?: refuse_if_leaving()))
        return status;

    g_auto(Call) call = call_change(API_CLUSTER_PATH, API_CLUSTER, "Join");
    call_add_text(&call, cluster_key_format(&key).text);
    call_open(&call, SD_BUS_TYPE_ARRAY, "s");
    for (guint i = 0; i < options.peers->len; i++)
        call_add_text(&call, options.peers->pdata[i]);
    call_close(&call);
    return call_run(&call);
}

static int call_with_host(const char *path, const char *interface, const char *member, const char *host) {
    /* To the daemon, an empty name can mean this host. From a script it is more likely an unset variable. */
    if (!*host)
        return fail(STATUS_USAGE, "The host's name is empty. See coordctl members.");
    g_auto(Call) call = call_change(path, interface, member);
    call_add_text(&call, host);
    return call_run(&call);
}

/* `host` is NULL for this one. */
static int confirm_removal(const char *host) {
    if (option_given(OPTION_YES))
        return STATUS_OK;
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    json_object *members = json_object_object_get(record, "members");
    size_t n_members = json_object_array_length(members);
    bool known = !host;
    FOREACH_RECORD (member, members)
        known = known || g_str_equal(record_text(member, "name"), host) ||
                g_ascii_strcasecmp(record_text(member, "id"), host) == 0;
    if (!known && input_would_ask())
        return fail(STATUS_NO, "No member is called \"%s\". See coordctl members.", host);
    if (n_members == 1 && !host)
        return input_confirm(
            "This is the last host: all the cluster's keys, counters and passwords will be lost.");
    return input_confirm(
        "%s will lose its locks, elections and ephemeral keys, whose commands are stopped, and forget "
        "the cluster key and its copy of the data.%s",
        host ?: record_text(record, "host"),
        n_members == 3 ? " The two hosts that remain will both be needed for a majority." : "");
}

/* The daemon answers once the cluster has agreed, and starts anew once the host is out. */
static int await_departure(void) {
    for (uint64_t until_usec = boottime_usec() + LEAVE_USEC; boottime_usec() < until_usec;
         usleep(DAEMON_POLL_USEC)) {
        g_auto(Call) poll = call_read(API_CLUSTER_PATH, API_CLUSTER, "Status");
        g_autoptr(json_object) now = NULL;
        if (call_try(&poll) == STATUS_OK && call_result_record(&poll, &now) == STATUS_OK &&
            g_str_equal(record_text(now, "state"), "unconfigured"))
            return STATUS_OK;
    }
    return fail(STATUS_UNKNOWN, "This host is still leaving. It is out once its holds have ended and the "
                                "others have a majority without it. See coordctl doctor.");
}

int verb_leave(char **arguments, char **command) {
    int status = confirm_removal(NULL);
    if (status)
        return status;
    g_auto(Call) call =
        call_change(API_CLUSTER_PATH, API_CLUSTER, option_given(OPTION_FORCE) ? "Reset" : "Leave");
    return call_run(&call) ?: await_departure();
}

int verb_remove(char **arguments, char **command) {
    return confirm_removal(arguments[0])
               ?: call_with_host(API_CLUSTER_PATH, API_CLUSTER, "Remove", arguments[0]);
}

int verb_transfer(char **arguments, char **command) {
    return call_with_host(API_LEADER_PATH, API_LEADER, "Transfer", arguments[0]);
}
