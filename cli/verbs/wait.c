/* Waits for a state of this host, also through the start of the daemon or the bus. */
#include "cli/call.h"
#include "cli/link.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "common/clock.h"
#include "common/timespan.h"

/* However short the timeout, the daemon gets this long to say that there is nothing to wait for. */
#define FIRST_ANSWER_USEC SEC

typedef struct Waiter {
    bool (*is_met)(json_object *status);
    Link *link;
    char *state; /* as last heard, or NULL if the daemon is absent */
    bool heard, met;
} Waiter;

static const LinkGreeting ask_status = {API_CLUSTER_PATH, API_CLUSTER, "Status"};

static bool on_answer(void *userdata, sd_bus_message *reply) {
    Waiter *waiter = userdata;
    g_autoptr(json_object) status = NULL;
    if (sd_bus_message_is_method_error(reply, NULL) || record_read(reply, &status) < 0)
        return false;
    g_free(waiter->state);
    waiter->state = g_strdup(record_text(status, "state"));
    waiter->heard = true;
    waiter->met = waiter->is_met(status);
    return true;
}

static void on_signal(void *userdata, sd_bus_message *signal) {
    link_greet(((Waiter *)userdata)->link, ask_status);
}

static void on_absent(void *userdata, const sd_bus_error *error) {
    Waiter *waiter = userdata;
    g_clear_pointer(&waiter->state, g_free);
    waiter->heard = true;
}

static int wait_until(bool (*is_met)(json_object *status)) {
    uint64_t start_usec = boottime_usec(), timeout_usec = option_number(OPTION_TIMEOUT, NEVER);
    Waiter waiter = {.is_met = is_met};
    LinkClient client = {&waiter, (const char *const[]){API_CLUSTER_PATH, API_LEADER_PATH, NULL},
                         .answered = on_answer, .signal = on_signal, .absent = on_absent};
    g_autoptr(sd_event) event = NULL;
    g_autoptr(Link) link = NULL;
    int r;
    if ((r = sd_event_new(&event)) >= 0 && (r = link_new(event, call_bus_name(), &client, &link)) >= 0) {
        waiter.link = link;
        link_greet(link, ask_status);
        loop_run(event, &waiter.heard, start_usec + FIRST_ANSWER_USEC);
        r = loop_run(event, &waiter.met, time_after(start_usec, timeout_usec));
    }
    g_autofree char *state = waiter.state;
    if (r == -ETIMEDOUT)
        return fail(state ? STATUS_NO : STATUS_UNAVAILABLE, "Gave up after %s: %s%s. See coordctl status.",
                    timespan_format(timeout_usec, 1).text,
                    state ? "this host's state is " : "the daemon does not answer", state ?: "");
    return r < 0 ? fail(STATUS_IO, "Cannot wait: %s.", strerror(-r)) : STATUS_OK;
}

static bool is_online(json_object *status) {
    return g_str_equal(record_text(status, "state"), "online");
}

static bool has_leader(json_object *status) {
    /* Two hosts may have the same name. */
    return option_given(OPTION_LOCAL) ? record_flag(status, "is_leader")
                                      : *record_text(status, "leader") != 0;
}

int verb_wait_online(char **arguments, char **command) {
    return wait_until(is_online);
}

int verb_wait_leader(char **arguments, char **command) {
    return wait_until(has_leader);
}
