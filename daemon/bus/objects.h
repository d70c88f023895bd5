/* The objects on the bus, one file each, and what they share. */
#pragma once

#include "daemon/bus/call.h"

extern const sd_bus_vtable cluster_vtable[], counter_vtable[], election_vtable[], hold_vtable[], id_vtable[],
    keys_vtable[], leader_vtable[], lock_vtable[], watch_vtable[];

/* ---- objects.c ---- */

int objects_attach(Bus *bus, sd_bus *connection);
/* Gives the call the kind and name, or the number, that its path stands for. */
int objects_address(Call *call, sd_bus_error *error);
const char *kind_word(Pb__Kind kind);
/* NONE for an unknown name. */
Pb__Kind kind_from_word(const char *name);
/* NULL for a kind whose objects have no paths. */
const char *kind_prefix(Pb__Kind kind);
const char *kind_interface(Pb__Kind kind);
/* "" for a host that is no member. */
const char *host_name(const Bus *bus, HostId host);
/* The `prepare` of a call whose one op is about the host named in call->text; "" is this host. */
int prepare_host(Call *call, sd_bus_error *error);

/* Closes the array that a property's getter has written, and counts it against the caller. */
int property_finish_array(Bus *bus, Writer *writer);

int method_set_password(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_delete(sd_bus_message *message, void *userdata, sd_bus_error *error);

/* ---- queue.c: locks and elections ---- */

int method_check(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_break(sd_bus_message *message, void *userdata, sd_bus_error *error);
int property_holds(sd_bus *connection, const char *path, const char *interface, const char *property,
                   sd_bus_message *reply, void *userdata, sd_bus_error *error);

#define QUEUE_MEMBERS                                                                                        \
    METHOD("Check", SD_BUS_ARGS("t", token), SD_BUS_RESULT("b", valid), method_check),                       \
        METHOD("Break", SD_BUS_ARGS("a{sv}", options), SD_BUS_NO_RESULT, method_break),                      \
        METHOD("SetPassword", SD_BUS_ARGS("s", password, "a{sv}", options), SD_BUS_NO_RESULT,                \
               method_set_password),                                                                         \
        METHOD("Delete", SD_BUS_ARGS("a{sv}", options), SD_BUS_NO_RESULT, method_delete),                    \
        SD_BUS_PROPERTY("Holders", "a(tsuust)", property_holds, 0,                                           \
                        SD_BUS_VTABLE_PROPERTY_EMITS_INVALIDATION),                                          \
        SD_BUS_PROPERTY("Waiters", "a(tsuust)", property_holds, 0,                                           \
                        SD_BUS_VTABLE_PROPERTY_EMITS_INVALIDATION)

/* A place among the holds of a kind, which stays meaningful when they change. */
typedef struct HoldCursor {
    char name[LIMIT_PATH_BYTES + 1];
    uint64_t id; /* of the last hold; 0 before the first */
    uint64_t token;
    int32_t priority;
} HoldCursor;

/* Holders, then waiters: of the queue `name` or, if that is NULL, of all queues in name order. */
const Hold *hold_cursor_next(HoldCursor *cursor, const State *state, Pb__Kind kind, const char *name);
/* For g_free(); NULL if it has none. Takes NULL. */
char *hold_value(const Hold *hold);

/* ---- hold.c; for the hold in call->number, once `prepare` has found it ---- */

int prepare_own_hold(Call *call, sd_bus_error *error);
void start_renew(Call *call);
void start_release(Call *call);

/* ---- The rest ---- */

/* election.c: as the replica has it, or NULL. */
const Hold *election_winner(const Bus *bus, const char *name);
/* election.c: host, value and token. Takes NULL. */
void election_write_winner(Writer *writer, const Bus *bus, const Hold *winner);
/* leader.c: node_leader(), for calls. After a freeze they may be served before the node has seen the time. */
NodeLeader leader_now(const Bus *bus);
/* leader.c: name, address and token. */
void leader_write(Writer *writer, const NodeLeader *leader);
/* leader.c: lets the calls go on that wait for a leader. */
void leader_wake_calls(Bus *bus);
/* cluster.c: an op on the host that the call's argument names, for org.coord.manage. */
int decode_member_op(Call *call, Pb__Op__Type type, sd_bus_error *error);
/* cluster.c: a call for org.coord.manage that `start` carries out. */
int decode_admin(Call *call, void (*start)(Call *), void (*answer)(Call *, const Pb__Result *));
/* rescue.c */
int method_read_backup(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_write_restore(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_restore(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_recover(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_reset(sd_bus_message *message, void *userdata, sd_bus_error *error);
/* listing.c */
int method_list_holds(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_list_counters(sd_bus_message *message, void *userdata, sd_bus_error *error);
/* status.c */
int method_status(sd_bus_message *message, void *userdata, sd_bus_error *error);
const char *member_role_name(const Bus *bus, const Member *member);
AddressText member_address(const Member *member);
const char *node_state_name(NodeState state);
/* keys-read.c */
int method_key_get(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_key_get_string(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_key_stat(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_key_list(sd_bus_message *message, void *userdata, sd_bus_error *error);
int method_key_list_values(sd_bus_message *message, void *userdata, sd_bus_error *error);
