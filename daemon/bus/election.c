/* /Election/NAME */
#include "daemon/bus/holding.h"
#include "daemon/bus/objects.h"

static int decode_campaign(Call *call, sd_bus_error *error) {
    const char *value;
    int r = call_read_text(call, "value", LIMIT_HOLD_VALUE_BYTES, &value, error);
    if (r >= 0)
        r = call_read_options(call, OPTIONS_WRITE | OPTIONS_HOLD | OPTION_TIMEOUT | OPTION_PRIORITY, error);
    if (r < 0)
        return r;
    Pb__Op *op = call_add_op(call, PB__OP__TYPE__HOLD_ACQUIRE, &call->options);
    op->value = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
    call->answer = acquire_answer_queued;
    return acquire_decode(call, op, error);
}

CALL_HANDLER(method_campaign) {
    return decode_campaign(call, error);
}

CALL_HANDLER(method_campaign_fd) {
    call->wants_fd = true;
    return decode_campaign(call, error);
}

const Hold *election_winner(const Bus *bus, const char *name) {
    const Queue *queue = state_queue(bus_state(bus), PB__KIND__ELECTION, name);
    const Hold *winner = queue && queue->holders.head ? queue->holders.head->data : NULL;
    return winner && !winner->revoked ? winner : NULL;
}

void election_write_winner(Writer *writer, const Bus *bus, const Hold *winner) {
    writer_text(writer, winner ? host_name(bus, winner->host) : "");
    g_autofree char *value = hold_value(winner);
    writer_text(writer, value);
    writer_append(writer, "t", winner ? winner->token : 0);
}

static void answer_winner(Call *call, const Pb__Result *result) {
    Writer reply = writer_for_reply(call->message);
    election_write_winner(&reply, call->bus, election_winner(call->bus, call->name));
    call_send(call, &reply);
}

CALL_HANDLER(method_get_winner) {
    return call_read(call, answer_winner);
}

CALL_HANDLER(method_move) {
    int r = call_read_text(call, "host", LIMIT_NAME_BYTES, &call->text, error);
    if (r >= 0)
        r = call_read_options(call, OPTIONS_WRITE, error);
    if (r < 0)
        return r;
    call_add_op(call, PB__OP__TYPE__HOLD_MOVE, &call->options);
    if (*call->text)
        call->prepare = prepare_host;
    return 0;
}

const sd_bus_vtable election_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Campaign", SD_BUS_ARGS("s", value, "a{sv}", options), SD_BUS_RESULT("o", hold), method_campaign),
    METHOD("CampaignFd", SD_BUS_ARGS("s", value, "a{sv}", options), SD_BUS_RESULT("o", hold, "h", fd),
           method_campaign_fd),
    METHOD("Get", SD_BUS_NO_ARGS, SD_BUS_RESULT("s", host, "s", value, "t", token), method_get_winner),
    METHOD("Move", SD_BUS_ARGS("s", host, "a{sv}", options), SD_BUS_NO_RESULT, method_move),
    QUEUE_MEMBERS,
    SD_BUS_SIGNAL_WITH_ARGS("Changed", SD_BUS_ARGS("s", host, "s", value, "t", token, "b", is_local), 0),
    SD_BUS_VTABLE_END,
};
