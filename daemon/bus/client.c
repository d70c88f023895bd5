#include "daemon/bus/client.h"

#include "daemon/bus/call.h"
#include "daemon/bus/holding.h"
#include "daemon/bus/watcher.h"

#include <unistd.h>

#define INTROSPECTION_BYTES (48 * KIB)
/* Well above that of the longest name. sd-bus looks up every prefix of a path, in quadratic time. */
#define OBJECT_PATH_MAX_BYTES 2048

User *user_get(Bus *bus, uid_t uid) {
    User *user = g_hash_table_lookup(bus->users, GUINT_TO_POINTER(uid));
    if (!user) {
        user = g_new0(User, 1);
        user->uid = uid;
        g_hash_table_insert(bus->users, GUINT_TO_POINTER(uid), user);
    }
    return user;
}

static int on_identified(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Client *client = userdata;
    client->identify_slot = sd_bus_slot_unref(client->identify_slot);
    uint32_t uid;
    if (dictionary_number(reply, "UnixUserID", &uid) < 0) {
        client_drop(client);
        return 0;
    }
    dictionary_number(reply, "ProcessID", &client->pid);
    client->trusted = uid == 0 || uid == geteuid();

    User *user = client->user = user_get(client->bus, uid);
    user->n_calls += client->stranger.n_calls;
    user->call_bytes += client->stranger.call_bytes;
    user->backlog_bytes += client->stranger.backlog_bytes;
    calls_admit(client);
    return 0;
}

Client *client_get(Bus *bus, const char *name) {
    Client *client = g_hash_table_lookup(bus->clients, name);
    if (client)
        return client;

    client = g_new0(Client, 1);
    client->bus = bus;
    client->references = 1;
    client->connection = sd_bus_ref(bus->system);
    client->name = g_strdup(name);
    client->user = &client->stranger;
    if (bus_ask_about(bus, DBUS_NAME, "GetConnectionCredentials", name, on_identified, client,
                      &client->identify_slot) < 0) {
        client_unref(client);
        return NULL;
    }
    g_hash_table_insert(bus->clients, client->name, client);
    return client;
}

Client *client_of(Bus *bus, sd_bus_message *message) {
    const char *sender = sd_bus_message_get_sender(message);
    return sender ? client_get(bus, sender) : NULL;
}

Client *client_ref(Client *client) {
    client->references++;
    return client;
}

void client_unref(Client *client) {
    if (--client->references > 0)
        return;
    g_clear_pointer(&client->permits, g_tree_unref);
    g_clear_pointer(&client->proofs, g_array_unref);
    sd_bus_unref(client->connection);
    g_free(client->command);
    g_free(client->name);
    g_free(client);
}

void client_drop(Client *client) {
    g_hash_table_remove(client->bus->clients, client->name);
    client->gone = true;
    client->identify_slot = sd_bus_slot_unref(client->identify_slot);
    while (client->watchers.head)
        watcher_free(client->watchers.head->data);
    calls_abort(client);
    window_close(client);
    while (client->holdings.head)
        holding_lose_client(client->holdings.head->data);
    client_unref(client);
}

/* Not the command line, which may hold secrets, and whose reading waits for the process's memory. */
const char *client_command(Client *client) {
    if (!client->command) {
        g_autofree char *path = g_strdup_printf("/proc/%" PRIu32 "/comm", client->pid);
        g_autofree char *name = NULL;
        g_file_get_contents(path, &name, NULL, NULL);
        client->command = text_make_valid(name ? g_strchomp(name) : "");
    }
    return client->command;
}

Writer client_signal(const Client *client, const char *path, const char *interface, const char *member) {
    return writer_for_signal(client->connection, client->name, path, interface, member);
}

int client_filter(sd_bus_message *message, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    if (sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
        return 0;
    /* Any call may carry a password, even one that is malformed. */
    sd_bus_message_sensitive(message);

    Client *client = bus->stopping ? NULL : client_of(bus, message);
    /* A client that calls and does not read gets no more answers. The bus then refuses its calls. */
    if (!client || client->window.deaf)
        return 1;

    /* An error from sd-bus quotes the path, interface, member and signature. */
    const char *interface = sd_bus_message_get_interface(message) ?: "";
    bool is_standard = g_str_has_prefix(interface, DBUS_NAME ".");
    size_t path_bytes = strlen(sd_bus_message_get_path(message));
    if (path_bytes > OBJECT_PATH_MAX_BYTES) {
        window_charge_forced(client, MESSAGE_BYTES);
        return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED,
                                 "The object path has %zu bytes. Use a name of at most %d.", path_bytes,
                                 LIMIT_NAME_BYTES);
    }
    size_t bytes =
        MESSAGE_BYTES + path_bytes + strlen(interface) + strlen(sd_bus_message_get_member(message));
    bool refuse = is_standard && window_is_flooded(client);
    if (!refuse && sd_bus_message_is_method_call(message, NULL, "Introspect") > 0)
        bytes = INTROSPECTION_BYTES;
    window_charge_forced(client, bytes);
    if (refuse)
        return sd_bus_error_set(error, API_ERROR_LIMIT_EXCEEDED,
                                "Too many answers lie unread. Read them, then call again.");
    return 0;
}
