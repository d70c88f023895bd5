/* A question goes to polkit without a prompt first, since only such a yes may be remembered. */
#include "daemon/bus/access.h"

#define POLKIT_NAME "org.freedesktop.PolicyKit1"
#define POLKIT_PATH "/org/freedesktop/PolicyKit1/Authority"
#define POLKIT_INTERFACE "org.freedesktop.PolicyKit1.Authority"
#define POLKIT_ALLOW_USER_INTERACTION 1
#define POLKIT_TIMEOUT_USEC (20 * SEC) /* within the 25 s that callers wait */

#define PERMIT_USEC (5 * SEC)
#define PERMITS_PER_CLIENT 256

static int on_changed(sd_bus_message *message, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    bus->polkit_generation++;
    return 0;
}

int polkit_attach(Bus *bus) {
    return sd_bus_match_signal_async(bus->system, NULL, POLKIT_NAME, POLKIT_PATH, POLKIT_INTERFACE, "Changed",
                                     on_changed, NULL, bus);
}

static int compare_text(const void *a, const void *b, void *userdata) {
    return strcmp(a, b);
}

static bool client_has_permit(const Client *client, const char *permit) {
    if (!client->permits || client->permits_generation != client->bus->polkit_generation)
        return false;
    const uint64_t *until_usec = g_tree_lookup(client->permits, permit);
    return until_usec && bus_now_usec(client->bus) < *until_usec;
}

static void client_add_permit(Client *client, const char *permit, uint64_t generation) {
    if (!client->permits)
        client->permits = g_tree_new_full(compare_text, NULL, g_free, g_free);
    if (client->permits_generation != generation || g_tree_nnodes(client->permits) >= PERMITS_PER_CLIENT)
        g_tree_remove_all(client->permits);
    client->permits_generation = generation;
    uint64_t until_usec = bus_now_usec(client->bus) + PERMIT_USEC;
    g_tree_insert(client->permits, g_strdup(permit), g_memdup2(&until_usec, sizeof until_usec));
}

static void refuse(Call *call, bool challenge, const char *trouble) {
    Access *access = &call->access;
    g_autofree char *action = g_strndup(access->question, strcspn(access->question, "\n"));
    const char *advice = g_str_equal(action, ACTION_WRITE)
                             ? "Join the group 'coord' and log in again, or call as root"
                             : "Call as root";
    if (trouble)
        sd_bus_error_setf(&access->refusal, SD_BUS_ERROR_ACCESS_DENIED,
                          "polkit could not be asked for %s (%s). Start polkit, or call as root.", action,
                          trouble);
    else if (challenge && !access->challenged)
        sd_bus_error_setf(&access->refusal, SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED,
                          "%s needs an administrator's authentication. %s, or allow a prompt.", action,
                          advice);
    else
        sd_bus_error_setf(&access->refusal, SD_BUS_ERROR_ACCESS_DENIED, "polkit does not allow %s. %s.",
                          action, advice);
}

static int on_verdict(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Call *call = userdata;
    Access *access = &call->access;
    access->polkit_slot = sd_bus_slot_unref(access->polkit_slot);

    int allowed = false, challenge = false;
    const sd_bus_error *failure = sd_bus_message_get_error(reply);
    if (failure)
        refuse(call, false, failure->message ?: failure->name);
    else if (sd_bus_message_enter_container(reply, 'r', "bba{ss}") <= 0 ||
             sd_bus_message_read(reply, "bb", &allowed, &challenge) <= 0)
        refuse(call, false, "its answer is malformed");
    else if (allowed) {
        if (!access->challenged)
            client_add_permit(call->client, access->question, access->polkit_generation);
        if (!access->permits)
            access->permits = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(access->permits, g_steal_pointer(&access->question));
        access->challenged = false;
    } else if (challenge && !access->challenged &&
               sd_bus_message_get_allow_interactive_authorization(call->message) > 0)
        access->challenged = true;
    else
        refuse(call, challenge, NULL);

    gate_leave(&call->bus->polkit_gate, &call->client->user->polkit_checks);
    call_resume(call);
    return 0;
}

static int polkit_ask(Call *call, const char *action, const char *kind, const char *name) {
    Access *access = &call->access;
    access->polkit_check = ++call->bus->polkit_checks;
    access->polkit_generation = call->bus->polkit_generation;
    g_autofree char *id = g_strdup_printf("%" PRIu64, access->polkit_check);

    g_autoptr(sd_bus_message) message = NULL;
    int r = sd_bus_message_new_method_call(call->bus->system, &message, POLKIT_NAME, POLKIT_PATH,
                                           POLKIT_INTERFACE, "CheckAuthorization");
    if (r >= 0)
        r = sd_bus_message_append(message, "(sa{sv})sa{ss}us", "system-bus-name", 1, "name", "s",
                                  call->client->name, action, 2, "kind", kind, "name", name,
                                  access->challenged ? POLKIT_ALLOW_USER_INTERACTION : 0, id);
    if (r < 0)
        return r;
    return sd_bus_call_async(NULL, &access->polkit_slot, message, on_verdict, call,
                             access->challenged ? NEVER : POLKIT_TIMEOUT_USEC);
}

int polkit_require(Call *call, const char *action, const char *kind, const char *name) {
    Access *access = &call->access;
    if (call->client->trusted)
        return ACCESS_GRANTED;
    g_autofree char *permit = g_strjoin("\n", action, kind, name, NULL);
    if (client_has_permit(call->client, permit) ||
        (access->permits && g_ptr_array_find_with_equal_func(access->permits, permit, g_str_equal, NULL)))
        return ACCESS_GRANTED;

    if (g_strcmp0(access->question, permit) != 0)
        access->challenged = false;
    g_free(access->question);
    access->question = g_steal_pointer(&permit);
    access->waiting = true;
    access->ticket = (GateTicket){
        .user_inside = &call->client->user->polkit_checks, .retry = call_resume, .userdata = call};
    if (!gate_enter(&call->bus->polkit_gate, &access->ticket))
        return ACCESS_PENDING;

    /* It fails only when the bus is going away. The client is dropped next, and the call with it. */
    if (polkit_ask(call, action, kind, name) < 0) {
        access->waiting = false;
        gate_leave(&call->bus->polkit_gate, access->ticket.user_inside);
    }
    return ACCESS_PENDING;
}

/* Takes down the prompt. The check keeps its place until polkit answers, as it does in the bus's count. */
void polkit_cancel(Call *call) {
    g_autofree char *id = g_strdup_printf("%" PRIu64, call->access.polkit_check);
    if (call->access.challenged)
        sd_bus_call_method_async(call->bus->system, NULL, POLKIT_NAME, POLKIT_PATH, POLKIT_INTERFACE,
                                 "CancelCheckAuthorization", NULL, NULL, "s", id);
}
