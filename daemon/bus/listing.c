/* Cluster.ListHolds and Cluster.ListCounters */
#include "daemon/bus/objects.h"

#include <pwd.h>
#include <stdio.h>

/* Not getpwuid(), which may wait for a directory server. */
static GHashTable *local_user_names(void) {
    GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return names;
    for (const struct passwd *user; (user = fgetpwent(file));)
        if (!g_hash_table_contains(names, GUINT_TO_POINTER(user->pw_uid)))
            g_hash_table_insert(names, GUINT_TO_POINTER(user->pw_uid), g_strdup(user->pw_name));
    fclose(file);
    return names;
}

static void write_hold(Writer *writer, const Bus *bus, const Hold *hold, GHashTable *user_names) {
    g_autofree char *uid = g_strdup_printf("%" PRIu32, hold->uid);
    g_autofree char *value = hold_value(hold);
    writer_open(writer, 'a', "{sv}");
    writer_entry(writer, "hold", "o", api_numbered_path(API_HOLD_PREFIX, hold->id).text);
    writer_entry(writer, "id", "t", hold->id);
    writer_entry_text(writer, "kind", kind_word(hold->queue->kind));
    writer_entry_text(writer, "name", hold->queue->name);
    writer_entry_text(writer, "state", hold->revoked ? "revoked" : hold->token ? "held" : "waiting");
    writer_entry_text(writer, "host", host_name(bus, hold->host));
    writer_entry(writer, "uid", "u", hold->uid);
    writer_entry_text(writer, "user", g_hash_table_lookup(user_names, GUINT_TO_POINTER(hold->uid)) ?: uid);
    writer_entry(writer, "pid", "u", hold->pid);
    writer_entry_text(writer, "command", hold->command);
    writer_entry(writer, "local", "b", hold->host == node_status(bus->node).host);
    writer_entry(writer, "token", "t", hold->token);
    writer_entry(writer, "since-usec", "t", hold->since_wall_usec);
    writer_entry_text(writer, "value", value);
    writer_entry(writer, "priority", "i", hold->priority);
    writer_entry(writer, "slots", "u", hold->queue->slots);
    writer_entry(writer, "shared", "b", hold->shared);
    writer_entry(writer, "persistent", "b", hold->persistent);
    writer_entry(writer, "asked", "b", hold->asked);
    writer_entry(writer, "lease-usec", "t", hold->lease_usec);
    writer_entry(writer, "stop-allowance-usec", "t", hold->stop_allowance_usec);
    writer_close(writer);
}

static bool kind_has_holds(Pb__Kind kind) {
    return kind == PB__KIND__LOCK || kind == PB__KIND__ELECTION || kind == PB__KIND__KEY ||
           kind == PB__KIND__LEADER;
}

static char *cursor_format(Pb__Kind kind, const HoldCursor *cursor) {
    return g_strdup_printf("%s:%" PRIu64 ":%" PRIu64 ":%" PRIi32 ":%s", kind_word(kind), cursor->id,
                           cursor->token, cursor->priority, cursor->name);
}

/* NONE if it is malformed. */
static Pb__Kind cursor_parse(const char *text, HoldCursor *cursor) {
    g_auto(GStrv) fields = g_strsplit(text, ":", 5);
    if (g_strv_length(fields) != 5 || !kind_has_holds(kind_from_word(fields[0])))
        return PB__KIND__NONE;
    cursor->id = g_ascii_strtoull(fields[1], NULL, 10);
    cursor->token = g_ascii_strtoull(fields[2], NULL, 10);
    cursor->priority = (int32_t)g_ascii_strtoll(fields[3], NULL, 10);
    g_strlcpy(cursor->name, fields[4], sizeof cursor->name);
    return kind_from_word(fields[0]);
}

static void answer_holds(Call *call, const Pb__Result *result) {
    const Options *options = &call->options;
    HoldCursor cursor = {0};
    Pb__Kind kind = call->kind ?: PB__KIND__LOCK;
    if (options->after && *options->after) {
        kind = cursor_parse(options->after, &cursor);
        if (kind == PB__KIND__NONE || (call->kind && kind != call->kind)) {
            call_fail(call, SD_BUS_ERROR_INVALID_ARGS, "'after' is not from this listing. Give its 'next'.");
            return;
        }
    }

    g_autoptr(GHashTable) user_names = local_user_names();
    g_autofree char *next = NULL;
    Writer reply = writer_for_reply(call->message);
    writer_open(&reply, 'a', "a{sv}");
    for (size_t n = 0; !next;) {
        const Hold *hold = hold_cursor_next(&cursor, bus_state(call->bus), kind, call->name);
        if (hold) {
            write_hold(&reply, call->bus, hold, user_names);
            if (++n == options_page_items(options) || reply.bytes >= PAGE_BYTES)
                next = cursor_format(kind, &cursor);
        } else if (!call->kind && kind < PB__KIND__KEY) {
            kind = kind == PB__KIND__LOCK ? PB__KIND__ELECTION : PB__KIND__KEY;
            cursor = (HoldCursor){0};
        } else
            break;
    }
    writer_close(&reply);
    writer_text(&reply, next);
    call_send(call, &reply);
}

CALL_HANDLER(method_list_holds) {
    const Options *options = &call->options;
    int r = call_read_options(call, OPTIONS_PAGE | OPTION_KIND | OPTION_NAME, error);
    if (r < 0)
        return r;
    call->kind = kind_from_word(options->kind ?: "");
    if ((options->kind || options->name) && !kind_has_holds(call->kind))
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "Give the option 'kind' as lock, election, key or leader.");
    if (options->name && *options->name)
        r = call_set_name(call, call->kind, options->name, error);
    call->answer_bytes = PAGE_BYTES;
    return r < 0 ? r : call_read(call, answer_holds);
}

static void answer_counters(Call *call, const Pb__Result *result) {
    const State *state = bus_state(call->bus);
    const char *last = call->options.after ?: "";
    const Object *counter;
    Writer reply = writer_for_reply(call->message);
    writer_open(&reply, 'a', "(sx)");
    for (size_t n = 0; (counter = state_object_after(state, PB__KIND__COUNTER, last)) &&
                       n < options_page_items(&call->options);
         n++) {
        writer_open(&reply, 'r', "sx");
        writer_text(&reply, counter->name);
        writer_append(&reply, "x", object_number(counter));
        writer_close(&reply);
        last = counter->name;
    }
    writer_close(&reply);
    writer_text(&reply, counter ? last : "");
    call_send(call, &reply);
}

CALL_HANDLER(method_list_counters) {
    call->answer_bytes = PAGE_BYTES;
    int r = call_read_options(call, OPTIONS_PAGE, error);
    return r < 0 ? r : call_read(call, answer_counters);
}
