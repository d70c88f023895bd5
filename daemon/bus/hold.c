/* /Hold/N */
#include "daemon/bus/holding.h"
#include "daemon/bus/objects.h"

/* Succeeds also for a hold that has ended, once the replica is known to be current. */
int prepare_own_hold(Call *call, sd_bus_error *error) {
    Bus *bus = call->bus;
    User *user = call->client->user;
    const Holding *holding = holding_find(bus, call->number);
    const Hold *hold = state_hold(bus_state(bus), call->number);
    if (!holding && !hold)
        return call->access.fresh ? 0
                                  : sd_bus_error_set(error, API_ERROR_NOT_FOUND, "There is no such hold.");

    HostId local = node_status(bus->node).host;
    HostId host = holding ? local : hold->host;
    uint32_t uid = holding ? holding->user->uid : hold->uid;
    if (host != local || uid != user->uid || (hold && hold->queue->kind == PB__KIND__LEADER))
        return sd_bus_error_setf(error, API_ERROR_NOT_OWNER,
                                 "This hold belongs to uid %" PRIu32
                                 " on %s. Call as its owner, or break it.",
                                 uid, host_name(bus, host));

    /* A persistent hold from before this start. */
    HoldStatus status;
    if (!holding && hold->persistent && node_hold_status(bus->node, hold->id, &status) &&
        status.state != HOLD_LOST) {
        Holding *adopted = holding_new(bus, user, LIFETIME_PERSISTENT, &status);
        adopted->announced = true;
    }
    return 0;
}

static int decode_own(Call *call, void (*start)(Call *)) {
    call->turn = TURN_WRITE;
    call->prepare = prepare_own_hold;
    call->start = start;
    return 0;
}

static bool fail_if_lost(Call *call) {
    const Holding *holding = holding_find(call->bus, call->number);
    if (holding && (holding->status.state == HOLD_WAITING || holding_is_held(holding)))
        return false;
    call_fail(call, API_ERROR_STALE_TOKEN, "The hold is lost. Stop what it guarded, then ask for it again.");
    return true;
}

static void answer_renew(Call *call, const Pb__Result *result) {
    if (!fail_if_lost(call))
        call_reply(call, "");
}

void start_renew(Call *call) {
    if (fail_if_lost(call))
        return;
    holding_restart_ttl(holding_find(call->bus, call->number));
    call->answer = answer_renew;
    node_renew(call->bus->node, call_done, call);
}

void start_release(Call *call) {
    Holding *holding = holding_find(call->bus, call->number);
    if (holding) {
        if (holding->client == call->client)
            holding_attach(holding, NULL);
        holding_end(holding, "released");
    } else if (!state_hold(bus_state(call->bus), call->number)) {
        /* A later hold, of any user, may yet get this ID. */
        call_reply(call, "");
        return;
    }
    node_hold_release(call->bus->node, call->number, call_done, call);
}

/* After a freeze, a call may be served before the node has seen the time. */
static HoldStatus holding_status_now(const Holding *holding) {
    HoldStatus status = holding->status;
    if (status.state != HOLD_WAITING && !holding_is_held(holding))
        status.state = HOLD_LOST;
    return status;
}

static void start_attach(Call *call) {
    Holding *holding = holding_find(call->bus, call->number);
    if (!holding) {
        call_fail(call, API_ERROR_NOT_FOUND, "The hold has ended. Ask for it again.");
        return;
    }
    if (holding->client != call->client &&
        (holding->lifetime == LIFETIME_CONNECTION || !holding->announced)) {
        call_fail(call, API_ERROR_NOT_OWNER, "This hold lives by another connection. Call on that one.");
        return;
    }
    holding_attach(holding, call->client);
    holding->told = holding->status;
    HoldStatus status = holding_status_now(holding);
    call_reply(call, "sttb", hold_state_name(status.state), status.token, status.deadline_usec, status.asked);
}

CALL_HANDLER(method_wait) {
    return decode_own(call, acquire_wait);
}

CALL_HANDLER(method_renew) {
    return decode_own(call, start_renew);
}

CALL_HANDLER(method_release) {
    return decode_own(call, start_release);
}

CALL_HANDLER(method_attach) {
    return decode_own(call, start_attach);
}

/* polkit is told which election it is. */
static int prepare_set_value(Call *call, sd_bus_error *error) {
    int r = prepare_own_hold(call, error);
    if (r < 0)
        return r;
    const Hold *hold = state_hold(bus_state(call->bus), call->number);
    if (!hold)
        return sd_bus_error_set(error, API_ERROR_STALE_TOKEN, "The hold has ended. Ask for it again.");
    if (hold->queue->kind == PB__KIND__KEY)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "This is the hold of an ephemeral key. Use org.coord.Keys.Set.");
    call->ops[0].kind = hold->queue->kind;
    g_free(call->ops[0].name);
    call->ops[0].name = g_strdup(hold->queue->name);
    return 0;
}

CALL_HANDLER(method_set_value) {
    const char *value;
    int r = call_read_text(call, "value", LIMIT_HOLD_VALUE_BYTES, &value, error);
    if (r < 0)
        return r;
    Pb__Op *op = call_add_op(call, PB__OP__TYPE__HOLD_SET_VALUE, &call->options);
    op->id = call->number;
    op->value = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
    call->prepare = prepare_set_value;
    return 0;
}

static HoldStatus hold_status(const Bus *bus, uint64_t id, const Hold *hold) {
    const Holding *holding = holding_find(bus, id);
    HoldStatus status = {.state = HOLD_LOST};
    if (holding)
        return holding_status_now(holding);
    if (node_hold_status(bus->node, id, &status) || !hold)
        return status;
    if (!hold->revoked && hold->host != node_status(bus->node).host)
        status.state = hold->token ? HOLD_HELD : HOLD_WAITING;
    status.token = hold->token;
    status.asked = hold->asked;
    return status;
}

static int property_hold(sd_bus *connection, const char *path, const char *interface, const char *property,
                         sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    const Bus *bus = userdata;
    uint64_t id = api_path_number(API_HOLD_PREFIX, path);
    const Hold *hold = state_hold(bus_state(bus), id);
    HoldStatus status = hold_status(bus, id, hold);
    if (g_str_equal(property, "State"))
        return sd_bus_message_append(reply, "s", hold_state_name(status.state));
    if (g_str_equal(property, "Asked"))
        return sd_bus_message_append(reply, "b", status.asked);
    uint64_t number = g_str_equal(property, "Token")       ? status.token
                      : g_str_equal(property, "Deadline")  ? status.deadline_usec
                      : !hold                              ? 0
                      : g_str_equal(property, "LeaseUSec") ? hold->lease_usec
                                                           : hold->stop_allowance_usec;
    return sd_bus_message_append(reply, "t", number);
}

const sd_bus_vtable hold_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Wait", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", token), method_wait),
    METHOD("Renew", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_renew),
    METHOD("Release", SD_BUS_NO_ARGS, SD_BUS_NO_RESULT, method_release),
    METHOD("SetValue", SD_BUS_ARGS("s", value), SD_BUS_NO_RESULT, method_set_value),
    METHOD("Attach", SD_BUS_NO_ARGS, SD_BUS_RESULT("s", state, "t", token, "t", deadline, "b", asked),
           method_attach),
    SD_BUS_PROPERTY("State", "s", property_hold, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Token", "t", property_hold, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Deadline", "t", property_hold, 0, 0),
    SD_BUS_PROPERTY("Asked", "b", property_hold, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("LeaseUSec", "t", property_hold, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_PROPERTY("StopAllowanceUSec", "t", property_hold, 0, SD_BUS_VTABLE_PROPERTY_CONST),
    SD_BUS_SIGNAL_WITH_ARGS("Granted", SD_BUS_ARGS("t", token, "t", deadline), 0),
    SD_BUS_SIGNAL_WITH_ARGS("Renewed", SD_BUS_ARGS("t", deadline), 0),
    SD_BUS_SIGNAL_WITH_ARGS("AtRisk", SD_BUS_ARGS("t", deadline), 0),
    SD_BUS_SIGNAL("Asked", "", 0),
    SD_BUS_SIGNAL_WITH_ARGS("Lost", SD_BUS_ARGS("s", reason), 0),
    SD_BUS_VTABLE_END,
};
