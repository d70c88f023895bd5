/* /Cluster */
#include "common/cluster-key.h"
#include "daemon/bus/objects.h"
#include "daemon/bus/watcher.h"

#define KEY_MAX_BYTES 1024
#define PEER_MAX_BYTES 300 /* a host name and a port */

/* ---- The cluster key ---- */

static void answer_key(Call *call, const Pb__Result *result) {
    Writer reply = writer_for_reply(call->message);
    if (reply.message)
        sd_bus_message_sensitive(reply.message);
    writer_text(&reply, result->message);
    call_send(call, &reply);
}

int decode_admin(Call *call, void (*start)(Call *), void (*answer)(Call *, const Pb__Result *)) {
    call->turn = TURN_WRITE;
    call->manages = true;
    call->start = start;
    call->answer = answer;
    return 0;
}

static void start_init(Call *call) {
    admin_init(call->bus->admin, call_done, call);
}

static void start_show_key(Call *call) {
    admin_show_key(call->bus->admin, call_done, call);
}

static void start_join(Call *call) {
    admin_join(call->bus->admin, call->text, call->peers, call_done, call);
}

CALL_HANDLER(method_init) {
    return decode_admin(call, start_init, answer_key);
}

CALL_HANDLER(method_show_key) {
    return decode_admin(call, start_show_key, answer_key);
}

CALL_HANDLER(method_join) {
    int r = call_read_text(call, "key", KEY_MAX_BYTES, &call->text, error);
    if (r >= 0)
        r = sd_bus_message_enter_container(message, 'a', "s");
    call->peers = g_new0(char *, LIMIT_HOSTS + 1);
    for (size_t i = 0; r >= 0 && !sd_bus_message_at_end(message, false); i++) {
        if (i == LIMIT_HOSTS)
            return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED, "Give at most %d peers.", LIMIT_HOSTS);
        r = call_read_text(call, "peer", PEER_MAX_BYTES, (const char **)&call->peers[i], error);
        call->bytes += PEER_MAX_BYTES;
    }
    return r < 0 ? r : decode_admin(call, start_join, NULL);
}

static void start_rotate_key(Call *call) {
    ClusterKey key;
    int r = cluster_key_generate(&key);
    if (r < 0) {
        call_fail(call, SD_BUS_ERROR_FAILED, "Cannot get random bytes: %s.", g_strerror(-r));
        return;
    }
    Pb__Op op = PB__OP__INIT, *ops[] = {&op};
    op.type = PB__OP__TYPE__KEY_ROTATE;
    op.value = (ProtobufCBinaryData){sizeof key.bytes, key.bytes};
    op.number = (int64_t)call->number;
    Pb__Request request = PB__REQUEST__INIT;
    request.ops = ops;
    request.n_ops = 1;
    node_submit(call->bus->node, &request, call_done, call);
}

CALL_HANDLER(method_rotate_key) {
    int skip_offline = false;
    int r = sd_bus_message_read(message, "b", &skip_offline);
    call->number = (uint64_t)skip_offline;
    return r < 0 ? r : decode_admin(call, start_rotate_key, NULL);
}

/* ---- Members ---- */

static void request_member_op(Call *call, Pb__Op__Type type) {
    call_add_op(call, type, &call->options);
    call->manages = true;
    call->prepare = prepare_host;
}

int decode_member_op(Call *call, Pb__Op__Type type, sd_bus_error *error) {
    request_member_op(call, type);
    int r = call_read_text(call, "host", LIMIT_NAME_BYTES, &call->text, error);
    /* An unset variable in a script must not remove this host. */
    if (r >= 0 && !*call->text && type != PB__OP__TYPE__MEMBER_DRAIN)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "The host is empty. Give a member's name or ID.");
    return r;
}

CALL_HANDLER(method_remove) {
    return decode_member_op(call, PB__OP__TYPE__MEMBER_REMOVE, error);
}

CALL_HANDLER(method_leave) {
    call->text = "";
    request_member_op(call, PB__OP__TYPE__MEMBER_REMOVE);
    return 0;
}

CALL_HANDLER(method_drain) {
    int r = decode_member_op(call, PB__OP__TYPE__MEMBER_DRAIN, error);
    call->ops[0].number = 1;
    return r;
}

CALL_HANDLER(method_undrain) {
    return decode_member_op(call, PB__OP__TYPE__MEMBER_DRAIN, error);
}

CALL_HANDLER(method_watch_objects) {
    const char *kind, *name;
    int r = sd_bus_message_read(message, "ss", &kind, &name);
    if (r >= 0)
        r = call_read_options(call, OPTIONS_WATCH, error);
    if (r < 0)
        return r;
    call->kind = kind_from_word(kind);
    if (call->kind == PB__KIND__NONE || call->kind == PB__KIND__KEY)
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                 "'%.64s' cannot be watched here. Use lock, election, counter, member or "
                                 "leader, or org.coord.Keys.Watch for keys.",
                                 kind);
    if (*name && !kind_prefix(call->kind))
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS, "The kind '%s' takes an empty name.",
                                 kind);
    call->options.recursive = !*name;
    if (*name)
        r = call_set_name(call, call->kind, name, error);
    else
        call->name = g_strdup("");
    return r < 0 ? r : watcher_decode(call);
}

static int property_state(sd_bus *connection, const char *path, const char *interface, const char *property,
                          sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    const Bus *bus = userdata;
    return sd_bus_message_append(reply, "s", node_state_name(node_status(bus->node).state));
}

static int property_members(sd_bus *connection, const char *path, const char *interface, const char *property,
                            sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    Writer writer = {.message = reply};
    writer_open(&writer, 'a', "(sssb)");
    for (const Member *member = NULL;
         (member = state_member_after(bus_state(bus), member ? member->id : 0));) {
        writer_open(&writer, 'r', "sssb");
        writer_text(&writer, member->profile.name);
        writer_text(&writer, member_address(member).text);
        writer_append(&writer, "sb", member_role_name(bus, member), member->presence != PRESENCE_OFFLINE);
        writer_close(&writer);
    }
    return property_finish_array(bus, &writer);
}

const sd_bus_vtable cluster_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Status", SD_BUS_NO_ARGS, SD_BUS_RESULT("a{sv}", status), method_status),
    METHOD("ListHolds", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("aa{sv}", holds, "s", next),
           method_list_holds),
    METHOD("ListCounters", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("a(sx)", counters, "s", next),
           method_list_counters),
    METHOD("Watch", SD_BUS_ARGS("s", kind, "s", name, "a{sv}", options),
           SD_BUS_RESULT("o", watch, "t", revision), method_watch_objects),
    METHOD("Init", SD_BUS_NO_ARGS, SD_BUS_RESULT("s", key), method_init),
    METHOD("Join", SD_BUS_ARGS("s", key, "as", peers), SD_BUS_NO_RESULT, method_join),
    METHOD("ShowKey", SD_BUS_NO_ARGS, SD_BUS_RESULT("s", key), method_show_key),
    METHOD("RotateKey", SD_BUS_ARGS("b", skip_offline), SD_BUS_NO_RESULT, method_rotate_key),
    METHOD("ReadBackup", SD_BUS_ARGS("t", id, "a{sv}", options),
           SD_BUS_RESULT("t", id, "ay", chunk, "u", percent, "b", last), method_read_backup),
    METHOD("WriteRestore", SD_BUS_ARGS("t", id, "ay", chunk), SD_BUS_RESULT("t", id), method_write_restore),
    METHOD("Restore", SD_BUS_ARGS("t", id), SD_BUS_NO_RESULT, method_restore),
    METHOD("Recover", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_recover),
    METHOD("Reset", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_reset),
    METHOD("Remove", SD_BUS_ARGS("s", host), SD_BUS_NO_RESULT, method_remove),
    METHOD("Leave", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_leave),
    METHOD("Drain", SD_BUS_ARGS("s", host), SD_BUS_NO_RESULT, method_drain),
    METHOD("Undrain", SD_BUS_ARGS("s", host), SD_BUS_NO_RESULT, method_undrain),
    SD_BUS_PROPERTY("State", "s", property_state, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Members", "a(sssb)", property_members, 0, SD_BUS_VTABLE_PROPERTY_EMITS_INVALIDATION),
    SD_BUS_SIGNAL_WITH_ARGS("MemberJoined", SD_BUS_ARGS("s", name, "s", address), 0),
    SD_BUS_SIGNAL_WITH_ARGS("MemberLeft", SD_BUS_ARGS("s", name, "s", address), 0),
    SD_BUS_SIGNAL_WITH_ARGS("MemberChanged", SD_BUS_ARGS("s", name, "s", address, "b", online, "b", drained),
                            0),
    SD_BUS_VTABLE_END,
};
