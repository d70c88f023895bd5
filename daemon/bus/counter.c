/* /Counter/NAME */
#include "daemon/bus/objects.h"

static int64_t counter_value(const Bus *bus, const char *name) {
    return object_number(state_object(bus_state(bus), PB__KIND__COUNTER, name));
}

static void answer_sum(Call *call, const Pb__Result *result) {
    call_reply(call, "x", result->number);
}

static int decode_change(Call *call, Pb__Op__Type type, sd_bus_error *error) {
    int64_t number;
    int r = sd_bus_message_read(call->message, "x", &number);
    if (r >= 0)
        r = call_read_options(call, OPTIONS_WRITE | OPTION_IF_VALUE | OPTION_IF_VERSION, error);
    if (r >= 0)
        call_add_op(call, type, &call->options)->number = number;
    return r;
}

CALL_HANDLER(method_counter_next) {
    call_add_op(call, PB__OP__TYPE__COUNTER_ADD, &call->options)->number = 1;
    call->answer = answer_sum;
    return 0;
}

CALL_HANDLER(method_counter_add) {
    call->answer = answer_sum;
    return decode_change(call, PB__OP__TYPE__COUNTER_ADD, error);
}

CALL_HANDLER(method_counter_set) {
    return decode_change(call, PB__OP__TYPE__COUNTER_SET, error);
}

static void answer_value(Call *call, const Pb__Result *result) {
    call_reply(call, "x", counter_value(call->bus, call->name));
}

CALL_HANDLER(method_counter_get) {
    return call_read(call, answer_value);
}

static int property_value(sd_bus *connection, const char *path, const char *interface, const char *property,
                          sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    g_autofree char *name = api_object_name(API_COUNTER_PREFIX, path);
    return sd_bus_message_append(reply, "x", counter_value(userdata, name));
}

const sd_bus_vtable counter_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Next", SD_BUS_NO_ARGS, SD_BUS_RESULT("x", value), method_counter_next),
    METHOD("Add", SD_BUS_ARGS("x", delta, "a{sv}", options), SD_BUS_RESULT("x", value), method_counter_add),
    METHOD("Get", SD_BUS_NO_ARGS, SD_BUS_RESULT("x", value), method_counter_get),
    METHOD("Set", SD_BUS_ARGS("x", value, "a{sv}", options), SD_BUS_NO_RESULT, method_counter_set),
    METHOD("SetPassword", SD_BUS_ARGS("s", password, "a{sv}", options), SD_BUS_NO_RESULT,
           method_set_password),
    METHOD("Delete", SD_BUS_ARGS("a{sv}", options), SD_BUS_NO_RESULT, method_delete),
    SD_BUS_PROPERTY("Value", "x", property_value, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_VTABLE_END,
};
