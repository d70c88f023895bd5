#include "cli/guard/hold-client.h"

#include "cli/link.h"
#include "common/api.h"
#include "common/clock.h"

#include <sys/socket.h>

/* "STATE TOKEN DEADLINE ASKED". What we cannot read confirms nothing. */
static void take_status(HoldClient *client, char *packet) {
    Deadline *deadline = &client->guard->deadline;
    g_auto(GStrv) words = g_strsplit(g_strchomp(packet), " ", -1);
    guint64 token, deadline_usec;
    if (g_strv_length(words) < 4 || !g_ascii_string_to_unsigned(words[1], 10, 0, UINT64_MAX, &token, NULL) ||
        !g_ascii_string_to_unsigned(words[2], 10, 0, UINT64_MAX, &deadline_usec, NULL))
        return;

    if (g_str_equal(words[0], "lost"))
        deadline_lost(deadline, boottime_usec());
    if (!g_str_equal(words[0], "held") && !g_str_equal(words[0], "at-risk"))
        return;
    client->token = token;
    deadline_confirmed(deadline, deadline_usec, boottime_usec());
    if (client->steps_down && g_str_equal(words[3], "1"))
        deadline_asked(deadline);
}

/* Reads all there is before acting, so that a grant which has been revoked since starts nothing. */
static int on_packets(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    HoldClient *client = userdata;
    char packet[128];
    ssize_t size;
    while ((size = recv(fd, packet, sizeof(packet) - 1, MSG_DONTWAIT)) > 0) {
        packet[size] = 0;
        take_status(client, packet);
    }
    if (size == 0 || errno != EAGAIN) {
        client->hung_up = true;
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        deadline_lost(&client->guard->deadline, boottime_usec());
    }
    guard_advance(client->guard);
    return 0;
}

int hold_client_init(HoldClient *client, sd_event *event, int fd, Guard *guard, bool steps_down) {
    *client = (HoldClient){.guard = guard, .steps_down = steps_down};
    return sd_event_add_io(event, &client->source, fd, EPOLLIN, on_packets, client);
}

void hold_client_clear(HoldClient *client) {
    client->source = sd_event_source_disable_unref(client->source);
}

/* Whatever the answer, the daemon has heard us, and keeps trying on its own. */
static bool on_released(void *userdata, sd_bus_message *reply) {
    *(bool *)userdata = true;
    return true;
}

void hold_release(const char *bus_name, const char *hold_path, uint64_t patience_usec) {
    bool released = false;
    g_autoptr(sd_event) event = NULL;
    g_autoptr(Link) link = NULL;
    if (sd_event_new(&event) < 0 ||
        link_new(event, bus_name, &(LinkClient){&released, .answered = on_released}, &link) < 0)
        return;
    link_greet(link, (LinkGreeting){hold_path, API_HOLD, "Release"});
    loop_run(event, &released, boottime_usec() + patience_usec);
}
