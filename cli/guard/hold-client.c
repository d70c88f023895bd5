#include "cli/guard/hold-client.h"

#include "common/api.h"
#include "common/clock.h"

static void take_asked(HoldClient *client) {
    if (client->steps_down)
        deadline_asked(&client->guard->deadline);
}

static bool take_status(HoldClient *client, sd_bus_message *reply) {
    Deadline *deadline = &client->guard->deadline;
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    if (error) {
        if (!sd_bus_error_has_names(error, API_ERROR_NOT_FOUND, API_ERROR_NOT_OWNER, API_ERROR_NOT_CONFIGURED,
                                    API_ERROR_STALE_TOKEN, SD_BUS_ERROR_UNKNOWN_OBJECT))
            return false;
        deadline_lost(deadline, boottime_usec());
        return true;
    }

    const char *state;
    uint64_t token, deadline_usec;
    int asked;
    if (sd_bus_message_read(reply, "sttb", &state, &token, &deadline_usec, &asked) < 0)
        return false;
    if (g_str_equal(state, "lost")) {
        deadline_lost(deadline, boottime_usec());
    } else if (!g_str_equal(state, "waiting")) {
        client->token = token;
        deadline_confirmed(deadline, deadline_usec, boottime_usec());
        if (asked)
            take_asked(client);
    }
    return true;
}

static bool on_answer(void *userdata, sd_bus_message *reply) {
    HoldClient *client = userdata;
    if (client->releasing) {
        /* Whatever the answer, the daemon has heard us, and keeps trying on its own. */
        client->released = true;
        return true;
    }
    bool understood = take_status(client, reply);
    guard_advance(client->guard);
    return understood;
}

static void on_signal(void *userdata, sd_bus_message *signal) {
    HoldClient *client = userdata;
    if (client->releasing || g_strcmp0(sd_bus_message_get_path(signal), client->path) != 0 ||
        sd_bus_message_is_signal(signal, API_HOLD, NULL) <= 0)
        return;

    const char *member = sd_bus_message_get_member(signal);
    uint64_t deadline_usec;
    if (g_str_equal(member, "Granted"))
        sd_bus_message_read(signal, "t", &client->token);
    if (g_str_equal(member, "Lost"))
        deadline_lost(&client->guard->deadline, boottime_usec());
    else if (g_str_equal(member, "Asked"))
        take_asked(client);
    else if (g_strv_contains((const char *const[]){"Granted", "Renewed", "AtRisk", NULL}, member) &&
             client->token != 0 && sd_bus_message_read(signal, "t", &deadline_usec) > 0)
        deadline_confirmed(&client->guard->deadline, deadline_usec, boottime_usec());
    guard_advance(client->guard);
}

int hold_client_start(HoldClient *client, sd_event *event, const char *bus_name) {
    client->event = event;
    LinkClient callbacks = {.userdata = client, .answered = on_answer, .signal = on_signal};
    int r = link_new(event, bus_name, &callbacks, &client->link);
    if (r >= 0 && client->guard)
        link_greet(client->link, (LinkGreeting){client->path, API_HOLD, "Attach"});
    return r;
}

void hold_client_clear(HoldClient *client) {
    g_clear_pointer(&client->link, link_free);
}

void hold_client_release(HoldClient *client, uint64_t patience_usec) {
    client->releasing = true;
    link_greet(client->link, (LinkGreeting){client->path, API_HOLD, "Release"});
    loop_run(client->event, &client->released, boottime_usec() + patience_usec);
}
