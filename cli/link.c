#include "cli/link.h"

#include "common/clock.h"

/* A restart is usually over in a moment, so the first retries come quickly. */
#define RETRY_MIN_USEC (10 * MSEC)
#define RETRY_MAX_USEC (500 * MSEC)

#define DRIVER "org.freedesktop.DBus"

struct Link {
    LinkClient client;
    LinkGreeting greeting;
    const char *bus_name;
    sd_event *event;
    sd_bus *bus;
    sd_bus_slot *pending;
    sd_event_source *retry;
    uint64_t retry_usec;
    char *daemon; /* the unique name that last answered */
};

static void retry_later(Link *link) {
    sd_event_source_set_time(link->retry, boottime_usec() + link->retry_usec);
    sd_event_source_set_enabled(link->retry, SD_EVENT_ONESHOT);
    link->retry_usec = MIN(link->retry_usec * 11 / 10, RETRY_MAX_USEC);
}

static void daemon_absent(Link *link, const char *error_name, const char *message) {
    g_clear_pointer(&link->daemon, g_free);
    retry_later(link);
    if (link->client.absent)
        link->client.absent(link->client.userdata, &SD_BUS_ERROR_MAKE_CONST(error_name, message));
}

static int on_answer(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    Link *link = userdata;
    link->pending = sd_bus_slot_unref(link->pending);
    const char *sender = sd_bus_message_get_sender(reply);
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    if (error && (!sender || sender[0] != ':')) {
        daemon_absent(link, error->name, error->message);
        return 1;
    }
    g_free(link->daemon);
    link->daemon = g_strdup(sender);
    if (link->client.answered(link->client.userdata, reply))
        link->retry_usec = RETRY_MIN_USEC;
    else
        retry_later(link);
    return 1;
}

static void on_owner_changed(Link *link, sd_bus_message *signal) {
    const char *name, *old_owner, *new_owner;
    if (sd_bus_message_read(signal, "sss", &name, &old_owner, &new_owner) < 0)
        return;
    if (g_strcmp0(old_owner, link->daemon) == 0)
        daemon_absent(link, SD_BUS_ERROR_NAME_HAS_NO_OWNER, "The daemon has left the bus");
    if (*new_owner && !link->daemon && !link->pending)
        link_greet(link, link->greeting);
}

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *ret_error) {
    Link *link = userdata;
    const char *sender = sd_bus_message_get_sender(message);
    if (sd_bus_message_is_signal(message, NULL, NULL) <= 0 || !sender)
        return 0;
    if (g_str_equal(sender, DRIVER ".Local") && sd_bus_message_is_signal(message, NULL, "Disconnected") > 0)
        daemon_absent(link, SD_BUS_ERROR_NO_SERVER, "It has hung up");
    else if (g_str_equal(sender, DRIVER) && sd_bus_message_is_signal(message, DRIVER, "NameOwnerChanged") > 0)
        on_owner_changed(link, message);
    else if (link->client.signal && g_strcmp0(sender, link->daemon) == 0)
        link->client.signal(link->client.userdata, message);
    return 0;
}

static int link_connect(Link *link) {
    link->bus = sd_bus_close_unref(link->bus);
    g_autofree char *owner_match = g_strdup_printf(
        "type='signal',sender='" DRIVER "',member='NameOwnerChanged',arg0='%s'", link->bus_name);
    int r;
    if ((r = sd_bus_open_system(&link->bus)) < 0 ||
        (r = sd_bus_attach_event(link->bus, link->event, SD_EVENT_PRIORITY_NORMAL)) < 0 ||
        (r = sd_bus_add_filter(link->bus, NULL, on_message, link)) < 0 ||
        (r = sd_bus_add_match_async(link->bus, NULL, owner_match, NULL, NULL, NULL)) < 0)
        return r;
    for (const char *const *path = link->client.broadcasts; path && *path && r >= 0; path++)
        r = sd_bus_match_signal_async(link->bus, NULL, link->bus_name, *path, NULL, NULL, NULL, NULL, NULL);
    return r;
}

static int send_greeting(Link *link) {
    int r;
    if ((!link->bus || sd_bus_is_open(link->bus) <= 0) && (r = link_connect(link)) < 0) {
        link->bus = sd_bus_close_unref(link->bus);
        return r;
    }
    __attribute__((cleanup(sd_bus_message_unrefp))) sd_bus_message *call = NULL;
    r = sd_bus_message_new_method_call(link->bus, &call, link->bus_name, link->greeting.path,
                                       link->greeting.interface, link->greeting.member);
    /* A daemon that was stopped on purpose must not be started by our retries. */
    if (r < 0 || (r = sd_bus_message_set_auto_start(call, false)) < 0)
        return r;
    if (link->client.compose && (r = link->client.compose(link->client.userdata, call)) < 0)
        return r;
    return sd_bus_call_async(link->bus, &link->pending, call, on_answer, link, NEVER);
}

void link_set_greeting(Link *link, LinkGreeting greeting) {
    link->greeting = greeting;
}

void link_greet(Link *link, LinkGreeting greeting) {
    link->greeting = greeting;
    link->pending = sd_bus_slot_unref(link->pending);
    sd_event_source_set_enabled(link->retry, SD_EVENT_OFF);
    int r = send_greeting(link);
    if (r < 0)
        daemon_absent(link, SD_BUS_ERROR_NO_SERVER, strerror(-r));
}

static int on_retry(sd_event_source *source, uint64_t usec, void *userdata) {
    Link *link = userdata;
    link_greet(link, link->greeting);
    return 0;
}

int link_new(sd_event *event, const char *bus_name, const LinkClient *client, Link **ret_link) {
    g_autoptr(Link) link = g_new(Link, 1);
    *link = (Link){.client = *client, .bus_name = bus_name, .event = event, .retry_usec = RETRY_MIN_USEC};
    int r = sd_event_add_time(event, &link->retry, CLOCK_BOOTTIME, NEVER, MSEC, on_retry, link);
    if (r < 0)
        return r;
    *ret_link = g_steal_pointer(&link);
    return 0;
}

void link_free(Link *link) {
    if (!link)
        return;
    sd_bus_slot_unref(link->pending);
    sd_bus_close_unref(link->bus);
    sd_event_source_disable_unref(link->retry);
    g_free(link->daemon);
    g_free(link);
}

int loop_run(sd_event *event, const bool *done, uint64_t until_usec) {
    while (!*done) {
        uint64_t now_usec = boottime_usec();
        if (now_usec >= until_usec)
            return -ETIMEDOUT;
        int r = sd_event_run(event, until_usec == NEVER ? NEVER : until_usec - now_usec);
        if (r < 0)
            return r;
    }
    return 0;
}
