/* /Leader */
#include "common/clock.h"
#include "daemon/bus/objects.h"

/* Longer than a failover at the default lease. */
#define VACANCY_WAIT_USEC (2 * SEC)

NodeLeader leader_now(const Bus *bus) {
    NodeLeader leader = node_leader(bus->node);
    return leader.is_local && leader.deadline_usec <= boottime_usec() ? (NodeLeader){0} : leader;
}

static const char *leader_name(const NodeLeader *leader) {
    return leader->member ? leader->member->profile.name : "";
}

static AddressText leader_address(const NodeLeader *leader) {
    return leader->member ? member_address(leader->member) : (AddressText){0};
}

void leader_write(Writer *writer, const NodeLeader *leader) {
    writer_text(writer, leader_name(leader));
    writer_text(writer, leader_address(leader).text);
    writer_append(writer, "t", leader->token);
}

void leader_wake_calls(Bus *bus) {
    bus->leaderless_timer = sd_event_source_disable_unref(bus->leaderless_timer);
    for (GList *link; (link = g_queue_pop_head_link(&bus->leaderless));)
        node_read(bus->node, call_done, link->data);
}

static int on_vacancy_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    leader_wake_calls(userdata);
    return 0;
}

static void answer_leader(Call *call, const Pb__Result *result) {
    Bus *bus = call->bus;
    NodeLeader leader = leader_now(bus);
    if (!leader.member && !call->repeated && !call->client->gone) {
        call->repeated = true;
        g_queue_push_tail_link(&bus->leaderless, &call->wait_link);
        if (!bus->leaderless_timer)
            timer_set(bus, &bus->leaderless_timer, bus_now_usec(bus) + VACANCY_WAIT_USEC, on_vacancy_timeout,
                      bus);
        return;
    }
    Writer reply = writer_for_reply(call->message);
    leader_write(&reply, &leader);
    call_send(call, &reply);
}

CALL_HANDLER(method_get_leader) {
    return call_read(call, answer_leader);
}

CALL_HANDLER(method_transfer) {
    return decode_member_op(call, PB__OP__TYPE__LEADER_TRANSFER, error);
}

static int property_leader(sd_bus *connection, const char *path, const char *interface, const char *property,
                           sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    const Bus *bus = userdata;
    NodeLeader leader = leader_now(bus);
    Writer writer = {.message = reply};
    if (g_str_equal(property, "Name"))
        writer_text(&writer, leader_name(&leader));
    else if (g_str_equal(property, "Address"))
        writer_text(&writer, leader_address(&leader).text);
    else if (g_str_equal(property, "Token"))
        writer_append(&writer, "t", leader.token);
    else if (g_str_equal(property, "IsLeader"))
        writer_append(&writer, "b", leader.is_local);
    else
        writer_append(&writer, "t", leader.is_local ? leader.deadline_usec : 0);
    return writer.error;
}

const sd_bus_vtable leader_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Get", SD_BUS_NO_ARGS, SD_BUS_RESULT("s", name, "s", address, "t", token), method_get_leader),
    METHOD("Transfer", SD_BUS_ARGS("s", host), SD_BUS_NO_RESULT, method_transfer),
    SD_BUS_PROPERTY("Name", "s", property_leader, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Address", "s", property_leader, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Token", "t", property_leader, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("IsLeader", "b", property_leader, 0, SD_BUS_VTABLE_PROPERTY_EMITS_CHANGE),
    SD_BUS_PROPERTY("Deadline", "t", property_leader, 0, 0),
    SD_BUS_SIGNAL_WITH_ARGS("Changed", SD_BUS_ARGS("s", name, "s", address, "t", token, "b", is_local), 0),
    SD_BUS_VTABLE_END,
};
