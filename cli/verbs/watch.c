/* Follows an object for as long as it is let (P5). Output and handlers block on purpose: while they do we
 * read nothing from the bus, the daemon holds events back, and if we fall out of its history we get a gap. */
#include "cli/event.h"
#include "cli/link.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "common/names.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEXT(name_, value)                                                                                   \
    { name_, FIELD_TEXT, .text = (value) }
#define NUMBER(name_, value)                                                                                 \
    { name_, FIELD_UNSIGNED, .number = (value) }
#define VALUE(value, size_)                                                                                  \
    { "value", FIELD_BYTES, .bytes = (value), .size = (size_) }
#define EMIT(watcher, type, ...) emit(watcher, type, (const EventField[]){__VA_ARGS__, {0}})

typedef struct Watcher {
    const char *kind, *name; /* as the daemon spells them */
    char **handler;
    bool is_single; /* one key or counter, so its state is one event */

    Link *link;
    LinkGreeting first_greeting;
    char *cluster;   /* the ID of the one whose revisions we follow, or NULL at first */
    bool identified; /* this daemon has named its cluster */

    char *watch_path; /* NULL while there is no watch */
    uint64_t revision;
    bool resumable; /* everything up to `revision` has been delivered */
    bool has_state; /* an event has told the state since the watch began or had a gap */
    bool stale, has_begun, disconnected, no_quorum;
    int status;
    bool done;
} Watcher;

static void finish(Watcher *watcher, int status) {
    watcher->status = watcher->status ?: status;
    watcher->done = true;
}

static void emit(Watcher *watcher, const char *type, const EventField *fields) {
    int status = watcher->done ? STATUS_OK : event_deliver(type, fields, watcher->handler);
    if (status)
        finish(watcher, status);
}

static void emit_note(Watcher *watcher, const char *type) {
    if (g_str_equal(watcher->kind, "leader"))
        EMIT(watcher, type, {0});
    else
        EMIT(watcher, type, NUMBER("revision", watcher->revision));
}

static void take_quorum(Watcher *watcher, bool online) {
    if (watcher->no_quorum != !online)
        emit_note(watcher, online ? "quorum" : "no-quorum");
    watcher->no_quorum = !online;
}

static void take_connection(Watcher *watcher) {
    if (watcher->disconnected)
        emit_note(watcher, "reconnected");
    watcher->disconnected = watcher->no_quorum = false;
    watcher->has_begun = true;
}

static void on_absent(void *userdata, const sd_bus_error *error) {
    Watcher *watcher = userdata;
    g_clear_pointer(&watcher->watch_path, g_free);
    watcher->identified = false;
    link_set_greeting(watcher->link, watcher->first_greeting);
    if (!watcher->has_begun)
        finish(watcher, watcher->done ? STATUS_OK : call_report_error(error, false));
    else if (!watcher->disconnected)
        emit_note(watcher, "disconnected");
    watcher->disconnected = true;
}

/* ---- Keys, counters, locks, elections and members: by revision ---- */

static int compose_watch(void *userdata, sd_bus_message *call) {
    const Watcher *watcher = userdata;
    if (!watcher->identified)
        return 0;
    bool is_key = g_str_equal(watcher->kind, "key");
    int r;
    if ((!is_key && (r = sd_bus_message_append(call, "s", watcher->kind)) < 0) ||
        (r = sd_bus_message_append(call, "s", watcher->name)) < 0 ||
        (r = sd_bus_message_open_container(call, SD_BUS_TYPE_ARRAY, "{sv}")) < 0 ||
        (r = sd_bus_message_append(call, "{sv}{sv}", "initial", "b", true, "stale", "b", watcher->stale)) <
            0 ||
        (is_key &&
         (r = sd_bus_message_append(call, "{sv}", "recursive", "b", option_given(OPTION_RECURSIVE))) < 0) ||
        (watcher->resumable &&
         (r = sd_bus_message_append(call, "{sv}", "after-revision", "t", watcher->revision)) < 0))
        return r;
    return sd_bus_message_close_container(call);
}

static bool take_refusal(Watcher *watcher, const sd_bus_error *error) {
    if (sd_bus_error_has_name(error, API_ERROR_NOT_CONFIGURED) && watcher->has_begun)
        watcher->resumable = false;
    else if (sd_bus_error_has_name(error, API_ERROR_NO_QUORUM))
        watcher->stale = true;
    else
        finish(watcher, call_report_error(error, false));
    return false;
}

/* A host that has left its cluster may have entered another, whose revisions mean something else. */
static void take_cluster(Watcher *watcher, sd_bus_message *reply) {
    g_autoptr(json_object) record = NULL;
    int status = call_check_reply(record_read(reply, &record));
    if (status) {
        finish(watcher, status);
        return;
    }
    const char *cluster = record_text(record, "cluster_id");
    if (watcher->cluster && (!*cluster || !g_str_equal(cluster, watcher->cluster)))
        watcher->resumable = false;
    g_free(watcher->cluster);
    watcher->cluster = g_strdup(cluster);
    watcher->identified = true;
    link_greet(watcher->link, g_str_equal(watcher->kind, "key")
                                  ? (LinkGreeting){API_KEYS_PATH, API_KEYS, "Watch"}
                                  : (LinkGreeting){API_CLUSTER_PATH, API_CLUSTER, "Watch"});
}

static bool on_watch_answer(void *userdata, sd_bus_message *reply) {
    Watcher *watcher = userdata;
    if (sd_bus_message_is_method_error(reply, NULL))
        return take_refusal(watcher, sd_bus_message_get_error(reply));
    if (!watcher->identified) {
        take_cluster(watcher, reply);
        return true;
    }
    const char *path;
    uint64_t revision;
    int status = call_check_reply(sd_bus_message_read(reply, "ot", &path, &revision));
    if (status) {
        finish(watcher, status);
        return true;
    }
    watcher->watch_path = g_strdup(path);
    bool has_missed = watcher->has_begun && !watcher->resumable;
    take_connection(watcher);
    if (!watcher->resumable)
        watcher->revision = revision;
    if (has_missed)
        emit_note(watcher, "gap");
    watcher->has_state = false;
    /* Resuming needs no majority: the revision says where we are. */
    watcher->stale = true;
    return true;
}

static void take_revision(Watcher *watcher, uint64_t revision) {
    watcher->has_state = true;
    watcher->revision = revision;
}

static int take_key_event(Watcher *watcher, sd_bus_message *signal) {
    const char *type, *path;
    const void *value;
    size_t size;
    uint64_t revision;
    int r;
    if ((r = sd_bus_message_read(signal, "ss", &type, &path)) < 0 ||
        (r = sd_bus_message_read_array(signal, 'y', &value, &size)) < 0 ||
        (r = sd_bus_message_read(signal, "t", &revision)) < 0)
        return r;
    take_revision(watcher, revision);
    EMIT(watcher, type, NUMBER("revision", revision), TEXT("path", path), VALUE(value, size));
    return 0;
}

static int take_object_event(Watcher *watcher, sd_bus_message *signal) {
    const char *type, *name, *value, *host;
    uint64_t token, hold, revision;
    int r = sd_bus_message_read(signal, "ssssttt", &type, &name, &value, &host, &token, &hold, &revision);
    if (r < 0)
        return r;
    take_revision(watcher, revision);
    if (g_str_equal(watcher->kind, "counter"))
        EMIT(watcher, type, NUMBER("revision", revision), TEXT("name", name),
             {"value", FIELD_SIGNED, .number = (uint64_t)g_ascii_strtoll(value, NULL, 10)});
    else if (g_str_equal(watcher->kind, "member"))
        EMIT(watcher, type, NUMBER("revision", revision), TEXT("name", name), TEXT("address", value));
    else
        EMIT(watcher, type, NUMBER("revision", revision), TEXT("name", name), TEXT("host", host),
             NUMBER("token", token), NUMBER("hold_id", hold), VALUE(value, strlen(value)));
    return 0;
}

static int take_synced(Watcher *watcher, sd_bus_message *signal) {
    if (watcher->resumable)
        return 0;
    int r = sd_bus_message_read(signal, "t", &watcher->revision);
    watcher->resumable = true;
    if (!watcher->is_single)
        emit_note(watcher, "synced");
    else if (!watcher->has_state)
        EMIT(watcher, "absent", NUMBER("revision", watcher->revision),
             TEXT(g_str_equal(watcher->kind, "key") ? "path" : "name", watcher->name));
    return r;
}

static int take_gap(Watcher *watcher, sd_bus_message *signal) {
    int r = sd_bus_message_read(signal, "t", &watcher->revision);
    watcher->resumable = watcher->has_state = false;
    emit_note(watcher, "gap");
    return r;
}

static void on_watch_signal(void *userdata, sd_bus_message *signal) {
    Watcher *watcher = userdata;
    if (g_strcmp0(sd_bus_message_get_path(signal), watcher->watch_path) != 0)
        return;
    const char *member = sd_bus_message_get_member(signal);
    int r = 0, online;
    if (g_str_equal(member, "Event"))
        r = take_key_event(watcher, signal);
    else if (g_str_equal(member, "ObjectEvent"))
        r = take_object_event(watcher, signal);
    else if (g_str_equal(member, "Synced"))
        r = take_synced(watcher, signal);
    else if (g_str_equal(member, "Gap"))
        r = take_gap(watcher, signal);
    else if (g_str_equal(member, "Quorum") && (r = sd_bus_message_read(signal, "b", &online)) >= 0)
        take_quorum(watcher, online);
    if (r < 0)
        finish(watcher, call_check_reply(r));
}

/* ---- The leader ----
 * This follows the host's own view and not the log, since a leader that is cut off must hear that it no
 * longer leads, which no log entry can tell it. */

static void emit_leader(Watcher *watcher, const char *type, const char *name, const char *address,
                        uint64_t token, bool is_local) {
    EMIT(watcher, type, TEXT("name", name), TEXT("address", address), NUMBER("token", token),
         {"is_local", FIELD_FLAG, .number = is_local});
}

static int compose_leader(void *userdata, sd_bus_message *call) {
    return sd_bus_message_append(call, "s", API_LEADER);
}

static bool on_leader_answer(void *userdata, sd_bus_message *reply) {
    Watcher *watcher = userdata;
    if (sd_bus_message_is_method_error(reply, NULL))
        return take_refusal(watcher, sd_bus_message_get_error(reply));
    g_autoptr(json_object) leader = NULL;
    int status = call_check_reply(record_read(reply, &leader));
    if (status)
        finish(watcher, status);
    bool has_missed = watcher->has_begun;
    take_connection(watcher);
    if (has_missed)
        emit_note(watcher, "gap");
    emit_leader(watcher, "current", record_text(leader, "Name"), record_text(leader, "Address"),
                record_number(leader, "Token"), record_flag(leader, "IsLeader"));
    return true;
}

static void take_cluster_properties(Watcher *watcher, sd_bus_message *signal) {
    g_autoptr(json_object) changed = NULL;
    if (sd_bus_message_skip(signal, "s") < 0 || record_read(signal, &changed) < 0)
        return;
    const char *state = record_text(changed, "State");
    if (g_str_equal(state, "online") || g_str_equal(state, "no-quorum"))
        take_quorum(watcher, g_str_equal(state, "online"));
}

static void on_leader_signal(void *userdata, sd_bus_message *signal) {
    const char *name, *address;
    uint64_t token;
    int is_local;
    if (sd_bus_message_is_signal(signal, API_LEADER, "Changed") > 0 &&
        sd_bus_message_read(signal, "sstb", &name, &address, &token, &is_local) > 0)
        emit_leader(userdata, "changed", name, address, token, is_local);
    else if (sd_bus_message_is_signal(signal, NULL, "PropertiesChanged") > 0 &&
             g_str_equal(sd_bus_message_get_path(signal), API_CLUSTER_PATH))
        take_cluster_properties(userdata, signal);
}

/* ---- The verbs ---- */

/* So that "coordctl watch ... | head -1" ends without waiting for one more event. */
static int on_reader_gone(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    raise(SIGPIPE);
    finish(userdata, fail(STATUS_IO, "Cannot write to standard output: %s.", strerror(EPIPE)));
    return 0;
}

static int follow(Watcher *watcher, LinkClient client, LinkGreeting greeting) {
    if (watcher->handler) {
        g_autofree char *program = g_find_program_in_path(watcher->handler[0]);
        if (!program)
            return fail_to_run(watcher->handler[0], access(watcher->handler[0], F_OK) == 0 ? EACCES : ENOENT);
        signal(SIGCHLD, SIG_DFL);
    }
    client.userdata = watcher;
    client.absent = on_absent;
    g_autoptr(sd_event) event = NULL;
    g_autoptr(Link) link = NULL;
    int r;
    if ((r = sd_event_new(&event)) >= 0 && (r = link_new(event, call_bus_name(), &client, &link)) >= 0) {
        struct stat output;
        if (!watcher->handler && fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode))
            sd_event_add_io(event, NULL, STDOUT_FILENO, 0, on_reader_gone, watcher);
        watcher->link = link;
        watcher->first_greeting = greeting;
        link_greet(link, greeting);
        r = loop_run(event, &watcher->done, NEVER);
    }
    g_free(watcher->watch_path);
    g_free(watcher->cluster);
    return r < 0 ? fail(STATUS_IO, "Cannot watch: %s.", strerror(-r)) : watcher->status;
}

static int follow_revisions(const char *kind, const char *name, bool is_single, char **handler) {
    Watcher watcher = {kind,
                       name,
                       handler,
                       is_single,
                       .revision = option_number(OPTION_AFTER_REVISION, 0),
                       .resumable = option_given(OPTION_AFTER_REVISION)};
    return follow(
        &watcher,
        (LinkClient){.compose = compose_watch, .answered = on_watch_answer, .signal = on_watch_signal},
        (LinkGreeting){API_CLUSTER_PATH, API_CLUSTER, "Status"});
}

static int follow_named(const Kind *kind, const char *name, char **handler) {
    int status = name ? kind_check_name(kind, name) : STATUS_OK;
    return status ?: follow_revisions(kind->name, name ?: "", name && kind == &kind_counter, handler);
}

int verb_watch_leader(char **arguments, char **command) {
    Watcher watcher = {.kind = "leader", .handler = command};
    LinkClient client = {.broadcasts = (const char *const[]){API_LEADER_PATH, API_CLUSTER_PATH, NULL},
                         .compose = compose_leader,
                         .answered = on_leader_answer,
                         .signal = on_leader_signal};
    return follow(&watcher, client,
                  (LinkGreeting){API_LEADER_PATH, "org.freedesktop.DBus.Properties", "GetAll"});
}

int verb_watch_members(char **arguments, char **command) {
    return follow_revisions("member", "", false, command);
}

int verb_watch_lock(char **arguments, char **command) {
    return follow_named(&kind_lock, arguments[0], command);
}

int verb_watch_election(char **arguments, char **command) {
    return follow_named(&kind_election, arguments[0], command);
}

int verb_watch_counter(char **arguments, char **command) {
    return follow_named(&kind_counter, arguments[0], command);
}

int verb_watch_key(char **arguments, char **command) {
    g_autofree char *path = path_canonical(arguments[0]);
    return kind_check_name(&kind_key, path)
               ?: follow_revisions("key", path, !option_given(OPTION_RECURSIVE), command);
}
