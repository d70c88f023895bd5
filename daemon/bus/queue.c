/* What locks and elections have in common. */
#include "daemon/bus/objects.h"

#define PROPERTY_HOLDS_MAX 100

static void answer_check(Call *call, const Pb__Result *result) {
    const Hold *hold = call->token ? state_hold_by_token(bus_state(call->bus), call->token) : NULL;
    call_reply(call, "b", hold && !hold->revoked);
}

CALL_HANDLER(method_check) {
    int r = sd_bus_message_read(message, "t", &call->token);
    return r < 0 ? r : call_read(call, answer_check);
}

CALL_HANDLER(method_break) {
    int r = call_read_options(call, OPTIONS_WRITE | OPTION_HOLD, error);
    if (r < 0)
        return r;
    call->options.force = true;
    call_add_op(call, PB__OP__TYPE__HOLD_BREAK, &call->options)->id = call->options.hold;
    return 0;
}

int property_holds(sd_bus *connection, const char *path, const char *interface, const char *property,
                   sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    Pb__Kind kind = g_str_equal(interface, API_LOCK) ? PB__KIND__LOCK : PB__KIND__ELECTION;
    g_autofree char *name = api_object_name(kind_prefix(kind), path);
    const Queue *queue = state_queue(bus_state(bus), kind, name);
    const GList *link = !queue                             ? NULL
                        : g_str_equal(property, "Holders") ? queue->holders.head
                                                           : queue->waiters.head;

    Writer writer = {.message = reply};
    writer_open(&writer, 'a', "(tsuust)");
    for (size_t i = 0; link && i < PROPERTY_HOLDS_MAX; link = link->next, i++) {
        const Hold *hold = link->data;
        writer_open(&writer, 'r', "tsuust");
        writer_append(&writer, "t", hold->id);
        writer_text(&writer, host_name(bus, hold->host));
        writer_append(&writer, "uu", hold->uid, hold->pid);
        writer_text(&writer, hold->command);
        writer_append(&writer, "t", hold->token);
        writer_close(&writer);
    }
    return property_finish_array(bus, &writer);
}

char *hold_value(const Hold *hold) {
    size_t size = 0;
    const char *bytes = hold && hold->value ? g_bytes_get_data(hold->value, &size) : NULL;
    return g_strndup(bytes, size);
}

/* Holders stand in the order of their tokens, and waiters in that of their priorities, then their IDs. */
static bool hold_is_past(const Hold *hold, const HoldCursor *cursor) {
    if (hold->token || cursor->token)
        return cursor->token && (!hold->token || hold->token > cursor->token);
    return hold->priority != cursor->priority ? hold->priority < cursor->priority : hold->id > cursor->id;
}

static const Hold *hold_following(const Hold *hold) {
    const GList *link = hold->link.next ?: hold->token ? hold->queue->waiters.head : NULL;
    return link ? link->data : NULL;
}

static const Hold *queue_first(const Queue *queue) {
    const GList *link = !queue ? NULL : queue->holders.head ?: queue->waiters.head;
    return link ? link->data : NULL;
}

static const Hold *queue_resume(const State *state, const Queue *queue, const HoldCursor *cursor) {
    const Hold *last = state_hold(state, cursor->id);
    if (last && last->queue == queue && last->token == cursor->token)
        return hold_following(last);
    const Hold *hold = queue_first(queue);
    while (hold && !hold_is_past(hold, cursor))
        hold = hold_following(hold);
    return hold;
}

const Hold *hold_cursor_next(HoldCursor *cursor, const State *state, Pb__Kind kind, const char *name) {
    if (kind == PB__KIND__LEADER)
        name = "";
    const Hold *hold = NULL;
    if (cursor->id)
        hold = queue_resume(state, state_queue(state, kind, name ?: cursor->name), cursor);
    else if (name)
        hold = queue_first(state_queue(state, kind, name));
    if (!hold && !name)
        hold = queue_first(state_queue_after(state, kind, cursor->name));
    if (!hold)
        return NULL;
    g_strlcpy(cursor->name, hold->queue->name, sizeof cursor->name);
    cursor->id = hold->id;
    cursor->token = hold->token;
    cursor->priority = hold->priority;
    return hold;
}
