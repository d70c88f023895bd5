/* /Id */
#include "daemon/bus/objects.h"

static void answer_id(Call *call, const Pb__Result *result) {
    call_reply(call, "t", result->id);
}

static int reserve(Call *call, uint32_t count) {
    call_add_op(call, PB__OP__TYPE__ID_RESERVE, &call->options)->number = count;
    call->answer = answer_id;
    return 0;
}

CALL_HANDLER(method_id_next) {
    return reserve(call, 1);
}

CALL_HANDLER(method_id_reserve) {
    uint32_t count;
    int r = sd_bus_message_read(message, "u", &count);
    return r < 0 ? r : reserve(call, count);
}

const sd_bus_vtable id_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Next", SD_BUS_NO_ARGS, SD_BUS_RESULT("t", id), method_id_next),
    METHOD("Reserve", SD_BUS_ARGS("u", count), SD_BUS_RESULT("t", first), method_id_reserve),
    SD_BUS_VTABLE_END,
};
