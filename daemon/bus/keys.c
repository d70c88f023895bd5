/* /Keys: its members, and those that write. */
#include "daemon/bus/holding.h"
#include "daemon/bus/objects.h"
#include "daemon/bus/watcher.h"

typedef struct KeyOp {
    const char *name;
    Pb__Op__Type type;
    unsigned options;
    bool has_value;
} KeyOp;

enum {
    CREATE,
    SET,
    DELETE,
    CHECK
};

static const KeyOp key_ops[] = {
    [CREATE] = {"create", PB__OP__TYPE__KEY_CREATE, OPTION_SEQUENTIAL | OPTION_RECURSIVE | OPTION_EPHEMERAL,
                true},
    [SET] = {"set", PB__OP__TYPE__KEY_SET, OPTION_IF_VERSION | OPTION_EPHEMERAL, true},
    [DELETE] = {"delete", PB__OP__TYPE__KEY_DELETE, OPTION_IF_VERSION | OPTION_RECURSIVE},
    [CHECK] = {"check", PB__OP__TYPE__KEY_CHECK, OPTION_IF_VERSION},
};

static int read_value(Call *call, ProtobufCBinaryData *ret_value, sd_bus_error *error) {
    int r = sd_bus_message_read_array(call->message, 'y', (const void **)&ret_value->data, &ret_value->len);
    if (r >= 0 && ret_value->len > LIMIT_VALUE_BYTES)
        return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED,
                                 "The value has %zu bytes. Use at most %" PRIu64 ".", ret_value->len,
                                 LIMIT_VALUE_BYTES);
    return r;
}

/* Once the call's own options are known. Each op that is to be ephemeral has a hold already. */
static int decode_holds(Call *call, sd_bus_error *error) {
    int r = 0;
    for (size_t i = 0; i < call->n_ops && r >= 0; i++)
        if (call->ops[i].hold)
            r = acquire_decode(call, &call->ops[i], error);
    if (r >= 0 && !call->acquires && (call->options.given & OPTIONS_HOLD))
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "Hold options are for ephemeral keys. Add 'ephemeral', or leave them out.");
    return r;
}

static void add_key_op(Call *call, const KeyOp *key_op, ProtobufCBinaryData value, const Options *options) {
    Pb__Op *op = call_add_op(call, key_op->type, options);
    op->value = value;
    if (options->ephemeral || call->wants_fd)
        op->hold = &call->hold_spec;
}

static int decode_single(Call *call, const KeyOp *key_op, void (*answer)(Call *, const Pb__Result *),
                         sd_bus_error *error) {
    ProtobufCBinaryData value = {0};
    int r = call_read_path(call, error);
    if (r >= 0 && key_op->has_value)
        r = read_value(call, &value, error);
    if (r >= 0)
        r = call_read_options(call, key_op->options | OPTIONS_WRITE | (key_op->has_value ? OPTIONS_HOLD : 0),
                              error);
    if (r < 0)
        return r;
    add_key_op(call, key_op, value, &call->options);
    call->answer = answer;
    return decode_holds(call, error);
}

static void reply_with_holds(Call *call, const Pb__Result *result, Writer *reply) {
    Holding *holdings[LIMIT_TRANSACTION_OPS];
    size_t n = 0;
    for (size_t i = 0; i < result->n_holds; i++)
        if ((holdings[n] = holding_take(call, result->holds[i])))
            holding_record(holdings[n++]);
    window_send(call->client, TRAFFIC_REPLY, reply);
    for (size_t i = 0; i < n; i++)
        holding_announce(holdings[i], holding_is_held(holdings[i]));
    call_free(call);
}

static void answer_revision(Call *call, const Pb__Result *result) {
    Writer reply = writer_for_reply(call->message);
    writer_append(&reply, "t", result->revision);
    reply_with_holds(call, result, &reply);
}

static void answer_created(Call *call, const Pb__Result *result) {
    Writer reply = writer_for_reply(call->message);
    writer_text(&reply, result->paths[0]);
    writer_append(&reply, "t", result->revision);
    reply_with_holds(call, result, &reply);
}

static void answer_created_fd(Call *call, const Pb__Result *result) {
    call->created_path = g_strdup(result->paths[0]);
    call->revision = result->revision;
    acquire_answer_queued(call, result);
}

CALL_HANDLER(method_key_create) {
    return decode_single(call, &key_ops[CREATE], answer_created, error);
}

CALL_HANDLER(method_key_create_fd) {
    call->wants_fd = true;
    return decode_single(call, &key_ops[CREATE], answer_created_fd, error);
}

CALL_HANDLER(method_key_set) {
    return decode_single(call, &key_ops[SET], answer_revision, error);
}

CALL_HANDLER(method_key_delete) {
    return decode_single(call, &key_ops[DELETE], answer_revision, error);
}

CALL_HANDLER(method_key_set_string) {
    const char *value;
    int r = call_read_path(call, error);
    if (r >= 0)
        r = call_read_text(call, "value", LIMIT_VALUE_BYTES, &value, error);
    if (r < 0)
        return r;
    add_key_op(call, &key_ops[SET], (ProtobufCBinaryData){strlen(value), (uint8_t *)value}, &call->options);
    call->answer = answer_revision;
    return 0;
}

static int decode_operation(Call *call, sd_bus_error *error) {
    const char *type;
    int r = sd_bus_message_read(call->message, "s", &type);
    if (r < 0)
        return r;
    const KeyOp *key_op = key_ops;
    while (!g_str_equal(key_op->name, type))
        if (++key_op == key_ops + G_N_ELEMENTS(key_ops))
            return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                     "There is no operation '%.64s'. Use create, set, delete or check.",
                                     type);

    ProtobufCBinaryData value = {0};
    Options options = {0};
    r = call_read_path(call, error);
    if (r >= 0)
        r = read_value(call, &value, error);
    if (r >= 0)
        r = options_read(call->message, key_op->options | OPTION_IF_TOKEN, &options, error);
    if (r < 0)
        return r;
    if (value.len > 0 && !key_op->has_value)
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                 "'%s' takes no value. Leave it empty, and compare by if-version.", type);
    add_key_op(call, key_op, value, &options);
    return sd_bus_message_exit_container(call->message);
}

static void answer_transaction(Call *call, const Pb__Result *result) {
    Writer reply = writer_for_reply(call->message);
    writer_append(&reply, "t", result->revision);
    writer_open(&reply, 'a', "s");
    for (size_t i = 0; i < result->n_paths; i++)
        writer_text(&reply, result->paths[i]);
    writer_close(&reply);
    writer_open(&reply, 'a', "o");
    for (size_t i = 0; i < result->n_holds; i++)
        writer_append(&reply, "o", api_numbered_path(API_HOLD_PREFIX, result->holds[i]).text);
    writer_close(&reply);
    reply_with_holds(call, result, &reply);
}

/* The call's own token goes with the first operation that has none. */
static int place_token(Call *call, sd_bus_error *error) {
    uint64_t token = call->options.if_token;
    for (size_t i = 0; i < call->n_ops && token; i++)
        if (!call->ops[i].if_token || call->ops[i].if_token == token) {
            call->ops[i].if_token = token;
            return 0;
        }
    if (token)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "Every operation has its own if-token. Put the call's on a further check.");
    return 0;
}

CALL_HANDLER(method_transact) {
    size_t bytes = 0;
    int r = sd_bus_message_enter_container(message, 'a', "(ssaya{sv})");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'r', "ssaya{sv}")) > 0) {
        r = decode_operation(call, error);
        if (r >= 0)
            bytes += call->ops[call->n_ops - 1].value.len;
        if (call->n_ops > LIMIT_TRANSACTION_OPS || bytes > LIMIT_TRANSACTION_BYTES)
            return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED,
                                     "A transaction may have %d operations and %" PRIu64 " MiB. Split it.",
                                     LIMIT_TRANSACTION_OPS, LIMIT_TRANSACTION_BYTES / MIB);
    }
    if (r >= 0)
        r = sd_bus_message_exit_container(message);
    if (r >= 0)
        r = call_read_options(call, OPTIONS_WRITE | OPTIONS_HOLD, error);
    if (r >= 0 && call->n_ops == 0)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "The transaction is empty. Give at least one operation.");
    if (r >= 0)
        r = place_token(call, error);
    call->answer = answer_transaction;
    return r < 0 ? r : decode_holds(call, error);
}

CALL_HANDLER(method_key_watch) {
    int r = call_read_path(call, error);
    if (r >= 0)
        r = call_read_options(call, OPTIONS_WATCH | OPTION_RECURSIVE, error);
    return r < 0 ? r : watcher_decode(call);
}

const sd_bus_vtable keys_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Create", SD_BUS_ARGS("s", path, "ay", value, "a{sv}", options),
           SD_BUS_RESULT("s", created_path, "t", revision), method_key_create),
    METHOD("CreateFd", SD_BUS_ARGS("s", path, "ay", value, "a{sv}", options),
           SD_BUS_RESULT("s", created_path, "t", revision, "o", hold, "h", fd), method_key_create_fd),
    METHOD("Set", SD_BUS_ARGS("s", path, "ay", value, "a{sv}", options), SD_BUS_RESULT("t", revision),
           method_key_set),
    METHOD("SetString", SD_BUS_ARGS("s", path, "s", value), SD_BUS_RESULT("t", revision),
           method_key_set_string),
    METHOD("Get", SD_BUS_ARGS("s", path, "a{sv}", options), SD_BUS_RESULT("ay", value, "a{sv}", stat),
           method_key_get),
    METHOD("GetString", SD_BUS_ARGS("s", path), SD_BUS_RESULT("s", value), method_key_get_string),
    METHOD("Stat", SD_BUS_ARGS("s", path, "a{sv}", options), SD_BUS_RESULT("a{sv}", stat), method_key_stat),
    METHOD("Delete", SD_BUS_ARGS("s", path, "a{sv}", options), SD_BUS_RESULT("t", revision),
           method_key_delete),
    METHOD("List", SD_BUS_ARGS("s", path, "a{sv}", options),
           SD_BUS_RESULT("as", paths, "s", next, "t", revision), method_key_list),
    METHOD("ListValues", SD_BUS_ARGS("s", path, "a{sv}", options),
           SD_BUS_RESULT("a(saya{sv})", keys, "s", next, "t", revision), method_key_list_values),
    METHOD("Transact", SD_BUS_ARGS("a(ssaya{sv})", operations, "a{sv}", options),
           SD_BUS_RESULT("t", revision, "as", created_paths, "ao", holds), method_transact),
    METHOD("SetPassword", SD_BUS_ARGS("s", path, "s", password, "a{sv}", options), SD_BUS_NO_RESULT,
           method_set_password),
    METHOD("Watch", SD_BUS_ARGS("s", path, "a{sv}", options), SD_BUS_RESULT("o", watch, "t", revision),
           method_key_watch),
    SD_BUS_VTABLE_END,
};
