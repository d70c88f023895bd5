#include "daemon/bus/objects.h"

#include "daemon/bus/watcher.h"

/* Introspection lists only so many children, whatever exists. */
#define CHILDREN_MAX 256
#define CHILDREN_MAX_BYTES (32 * KIB)

static const struct {
    const char *name, *prefix, *interface;
    const sd_bus_vtable *vtable;
} kinds[] = {
    [PB__KIND__NONE] = {""},
    [PB__KIND__LOCK] = {"lock", API_LOCK_PREFIX, API_LOCK, lock_vtable},
    [PB__KIND__ELECTION] = {"election", API_ELECTION_PREFIX, API_ELECTION, election_vtable},
    [PB__KIND__COUNTER] = {"counter", API_COUNTER_PREFIX, API_COUNTER, counter_vtable},
    [PB__KIND__KEY] = {"key"},
    [PB__KIND__LEADER] = {"leader"},
    [PB__KIND__MEMBER] = {"member"},
};

const char *kind_word(Pb__Kind kind) {
    return kinds[kind].name;
}

const char *kind_prefix(Pb__Kind kind) {
    return kinds[kind].prefix;
}

const char *kind_interface(Pb__Kind kind) {
    return kinds[kind].interface;
}

Pb__Kind kind_from_word(const char *name) {
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        if (g_str_equal(kinds[kind].name, name))
            return (Pb__Kind)kind;
    return PB__KIND__NONE;
}

static Pb__Kind kind_from_path(const char *path) {
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        if (kinds[kind].prefix && g_str_has_prefix(path, kinds[kind].prefix))
            return (Pb__Kind)kind;
    return PB__KIND__NONE;
}

int objects_address(Call *call, sd_bus_error *error) {
    const char *path = sd_bus_message_get_path(call->message);
    Pb__Kind kind = kind_from_path(path);
    if (kind == PB__KIND__NONE) {
        call->number = api_path_number(API_HOLD_PREFIX, path) ?: api_path_number(API_WATCH_PREFIX, path);
        return 0;
    }
    g_autofree char *name = api_object_name(kind_prefix(kind), path);
    return call_set_name(call, kind, name, error);
}

const char *host_name(const Bus *bus, HostId host) {
    const Member *member = state_member(bus_state(bus), host);
    return member ? member->profile.name : "";
}

int prepare_host(Call *call, sd_bus_error *error) {
    const State *state = bus_state(call->bus);
    guint64 id = 0;
    if (!*call->text)
        id = node_status(call->bus->node).host;
    else if (strlen(call->text) == 16)
        g_ascii_string_to_unsigned(call->text, 16, 1, UINT64_MAX, &id, NULL);
    const Member *found = state_member(state, id);
    size_t n_found = found != NULL;

    /* A host that came back under a new ID is listed twice for a moment. */
    for (const Member *member = state_member_after(state, 0); member;
         member = state_member_after(state, member->id)) {
        if (member != found && !member->replaced && g_str_equal(member->profile.name, call->text)) {
            found = member;
            n_found++;
        }
    }
    if (n_found == 0)
        return sd_bus_error_setf(error, API_ERROR_NOT_FOUND,
                                 "No member is called '%s'. 'coordctl members' lists them.", call->text);
    if (n_found > 1)
        return sd_bus_error_setf(error, API_ERROR_CONFLICT,
                                 "%zu members are called '%s'. Give the ID that 'coordctl members' shows.",
                                 n_found, call->text);
    call->ops[0].id = found->id;
    return 0;
}

int property_finish_array(Bus *bus, Writer *writer) {
    writer_close(writer);
    sd_bus_message *call = sd_bus_get_current_message(sd_bus_message_get_bus(writer->message));
    window_charge_forced(client_of(bus, call), writer->bytes);
    return writer->error;
}

CALL_HANDLER(method_set_password) {
    int r = call->name ? 0 : call_read_path(call, error);
    if (r >= 0)
        r = call_read_text(call, "password", PASSWORD_MAX_BYTES, &call->new_password, error);
    if (r >= 0)
        r = call_read_options(call, OPTIONS_WRITE, error);
    if (r >= 0)
        call_add_op(call, PB__OP__TYPE__SET_PASSWORD, &call->options);
    return r;
}

CALL_HANDLER(method_delete) {
    unsigned conditions = call->kind == PB__KIND__COUNTER ? OPTION_IF_VALUE | OPTION_IF_VERSION : 0;
    int r = call_read_options(call, OPTIONS_WRITE | conditions, error);
    if (r >= 0)
        call_add_op(call, PB__OP__TYPE__DELETE, &call->options);
    return r;
}

/* ---- The tree ---- */

static int find_named(sd_bus *connection, const char *path, const char *interface, void *userdata,
                      void **ret_found, sd_bus_error *error) {
    g_autofree char *name = api_object_name(kind_prefix(kind_from_path(path)), path);
    *ret_found = userdata;
    return name != NULL;
}

/* A hold that has ended is still there, so that its methods can say so. */
static int find_hold(sd_bus *connection, const char *path, const char *interface, void *userdata,
                     void **ret_found, sd_bus_error *error) {
    *ret_found = userdata;
    return api_path_number(API_HOLD_PREFIX, path) != 0;
}

static int find_watch(sd_bus *connection, const char *path, const char *interface, void *userdata,
                      void **ret_found, sd_bus_error *error) {
    *ret_found = userdata;
    return watcher_find(userdata, api_path_number(API_WATCH_PREFIX, path)) != NULL;
}

typedef struct Children {
    GPtrArray *paths;
    size_t bytes;
} Children;

/* Takes the path. False when there is no room for more. */
static bool children_add(Children *children, char *path) {
    g_ptr_array_add(children->paths, path);
    children->bytes += strlen(path);
    return children->paths->len < CHILDREN_MAX && children->bytes < CHILDREN_MAX_BYTES;
}

static void list_named(const State *state, Pb__Kind kind, Children *children) {
    for (const Queue *queue = NULL;
         kind != PB__KIND__COUNTER && (queue = state_queue_after(state, kind, queue ? queue->name : ""));)
        if (!children_add(children, api_object_path(kind_prefix(kind), queue->name)))
            return;
    for (const Object *object = NULL; (object = state_object_after(state, kind, object ? object->name : ""));)
        if (!children_add(children, api_object_path(kind_prefix(kind), object->name)))
            return;
}

static void list_numbered(GHashTable *table, const char *prefix, Children *children) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table);
    for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);)
        if (!children_add(children, g_strdup(api_numbered_path(prefix, *(uint64_t *)id).text)))
            return;
}

/* sd-bus asks about every path above and below the prefix. Only the prefix itself has children to show. */
static int enumerate(sd_bus *connection, const char *path, void *userdata, char ***ret_paths,
                     sd_bus_error *error) {
    Bus *bus = userdata;
    Children children = {.paths = g_ptr_array_new()};
    Pb__Kind kind = kind_from_path(path);
    if (kind != PB__KIND__NONE && g_str_equal(path, kind_prefix(kind)))
        list_named(bus_state(bus), kind, &children);
    else if (g_str_equal(path, API_HOLD_PREFIX))
        list_numbered(bus->holdings, path, &children);
    else if (g_str_equal(path, API_WATCH_PREFIX))
        list_numbered(bus->watchers, path, &children);
    g_ptr_array_add(children.paths, NULL);
    *ret_paths = (char **)g_ptr_array_free(children.paths, FALSE);
    return 0;
}

static int attach_folder(Bus *bus, sd_bus *connection, const char *prefix, const char *interface,
                         const sd_bus_vtable *vtable, sd_bus_object_find_t find) {
    int r = sd_bus_add_fallback_vtable(connection, NULL, prefix, interface, vtable, find, bus);
    return r < 0 ? r : sd_bus_add_node_enumerator(connection, NULL, prefix, enumerate, bus);
}

int objects_attach(Bus *bus, sd_bus *connection) {
    int r = sd_bus_add_filter(connection, NULL, client_filter, bus);
    if (r >= 0)
        r = sd_bus_add_object_vtable(connection, NULL, API_LEADER_PATH, API_LEADER, leader_vtable, bus);
    if (r >= 0)
        r = sd_bus_add_object_vtable(connection, NULL, API_CLUSTER_PATH, API_CLUSTER, cluster_vtable, bus);
    if (r >= 0)
        r = sd_bus_add_object_vtable(connection, NULL, API_ID_PATH, API_ID, id_vtable, bus);
    if (r >= 0)
        r = sd_bus_add_object_vtable(connection, NULL, API_KEYS_PATH, API_KEYS, keys_vtable, bus);
    if (r >= 0)
        r = attach_folder(bus, connection, API_HOLD_PREFIX, API_HOLD, hold_vtable, find_hold);
    if (r >= 0)
        r = attach_folder(bus, connection, API_WATCH_PREFIX, API_WATCH, watch_vtable, find_watch);
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds) && r >= 0; kind++)
        if (kinds[kind].prefix)
            r = attach_folder(bus, connection, kinds[kind].prefix, kinds[kind].interface, kinds[kind].vtable,
                              find_named);
    return r;
}
