/* /Keys: the members that read. */
#include "common/names.h"
#include "daemon/bus/objects.h"

/* Fails the call if there is none. */
static const Object *key_find(Call *call) {
    const Object *key = state_object(bus_state(call->bus), PB__KIND__KEY, call->name);
    if (!key)
        call_fail(call, API_ERROR_NOT_FOUND, "There is no key '%s'. Check the path, or create it.",
                  call->name);
    return key;
}

static void write_stat(Writer *writer, const Bus *bus, const Object *key) {
    const State *state = bus_state(bus);
    writer_open(writer, 'a', "{sv}");
    writer_entry(writer, "version", "t", key->version);
    writer_entry(writer, "created-revision", "t", key->created_revision);
    writer_entry(writer, "changed-revision", "t", key->changed_revision);
    writer_entry(writer, "created-usec", "t", key->created_wall_usec);
    writer_entry(writer, "changed-usec", "t", key->changed_wall_usec);
    writer_entry_text(writer, "host", host_name(bus, key->host));
    writer_entry(writer, "uid", "u", key->uid);
    writer_entry(writer, "size", "t", (uint64_t)key->value_size);
    writer_entry(writer, "has-children", "b", state_key_below(state, key->name, NULL, false) != NULL);
    writer_entry(writer, "protected", "b", state_guard(state, PB__KIND__KEY, key->name) != NULL);
    writer_entry(writer, "ephemeral", "b", key->ephemeral);
    if (key->ephemeral)
        writer_entry(writer, "hold", "o", api_numbered_path(API_HOLD_PREFIX, key->created_revision).text);
    writer_entry(writer, "revision", "t", state_revision(state));
    writer_close(writer);
}

static void reply_with_stat(Call *call, bool with_value) {
    const Object *key = key_find(call);
    if (!key)
        return;
    Writer reply = writer_for_reply(call->message);
    if (with_value)
        writer_bytes(&reply, object_value(key), key->value_size);
    write_stat(&reply, call->bus, key);
    call_send(call, &reply);
}

static void answer_get(Call *call, const Pb__Result *result) {
    reply_with_stat(call, true);
}

static void answer_stat(Call *call, const Pb__Result *result) {
    reply_with_stat(call, false);
}

static void answer_string(Call *call, const Pb__Result *result) {
    const Object *key = key_find(call);
    if (!key)
        return;
    const char *value = (const char *)object_value(key);
    if (!text_is_valid(value, key->value_size)) {
        call_fail(call, SD_BUS_ERROR_INVALID_ARGS, "The value of '%s' is not UTF-8 text. Read it with Get.",
                  call->name);
        return;
    }
    Writer reply = writer_for_reply(call->message);
    writer_text(&reply, value);
    call_send(call, &reply);
}

static void write_listed_key(Writer *writer, const Bus *bus, const Object *key) {
    writer_open(writer, 'r', "saya{sv}");
    writer_text(writer, key->name);
    writer_bytes(writer, object_value(key), key->value_size);
    write_stat(writer, bus, key);
    writer_close(writer);
}

static void reply_with_page(Call *call, bool with_values) {
    if (!key_find(call))
        return;
    const State *state = bus_state(call->bus);
    const Options *options = &call->options;
    const char *last = options->after && *options->after ? options->after : NULL;
    const Object *key;
    Writer reply = writer_for_reply(call->message);
    writer_open(&reply, 'a', with_values ? "(saya{sv})" : "s");
    for (size_t n = 0; (key = state_key_below(state, call->name, last, options->recursive)) &&
                       n < options_page_items(options) && reply.bytes < PAGE_BYTES;
         n++) {
        if (with_values)
            write_listed_key(&reply, call->bus, key);
        else
            writer_text(&reply, key->name);
        last = key->name;
    }
    writer_close(&reply);
    writer_text(&reply, key ? last : "");
    writer_append(&reply, "t", state_revision(state));
    call_send(call, &reply);
}

static void answer_paths(Call *call, const Pb__Result *result) {
    reply_with_page(call, false);
}

static void answer_values(Call *call, const Pb__Result *result) {
    reply_with_page(call, true);
}

static int decode_read(Call *call, unsigned options, void (*answer)(Call *, const Pb__Result *),
                       sd_bus_error *error) {
    int r = call_read_path(call, error);
    if (r >= 0 && options)
        r = call_read_options(call, options, error);
    return r < 0 ? r : call_read(call, answer);
}

static int decode_list(Call *call, void (*answer)(Call *, const Pb__Result *), sd_bus_error *error) {
    call->answer_bytes = PAGE_BYTES;
    int r = decode_read(call, OPTIONS_PAGE | OPTION_RECURSIVE, answer, error);
    const char *after = call->options.after;
    if (r < 0 || !after || !*after)
        return r;
    size_t length = call->name[1] ? strlen(call->name) : 0;
    if (path_problem(after) || strlen(after) > LIMIT_PATH_BYTES || strncmp(after, call->name, length) != 0 ||
        after[length] != '/' || !after[length + 1])
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                 "'after' is not a path beneath '%s'. Give the last page's 'next'.",
                                 call->name);
    return 0;
}

CALL_HANDLER(method_key_get) {
    return decode_read(call, OPTION_STALE, answer_get, error);
}

CALL_HANDLER(method_key_get_string) {
    return decode_read(call, 0, answer_string, error);
}

CALL_HANDLER(method_key_stat) {
    call->answer_bytes = MESSAGE_BYTES;
    return decode_read(call, OPTION_STALE, answer_stat, error);
}

CALL_HANDLER(method_key_list) {
    return decode_list(call, answer_paths, error);
}

CALL_HANDLER(method_key_list_values) {
    return decode_list(call, answer_values, error);
}
