/* What the parts of the state share. */
#pragma once

#include "daemon/core/state/state.h"

/* ---- Objects ---- */

/* Of names and paths. A slash sorts first, so that a key's subtree follows it without a break. */
int compare_names(const void *a, const void *b, void *userdata);
Object *object_new(Pb__Kind kind, const char *name, ProtobufCBinaryData value);
Object *object_ref(const Object *object);
void object_set_password(Object *object, const char *hash, uint64_t revision);
/* Puts `object`, or nothing, in the place of `old`, which may be NULL. Takes a reference of its own. */
void objects_replace(State *state, const Object *old, const Object *object);
/* Lets open snapshots keep the object that is about to be replaced. */
void cursors_preserve(State *state, Pb__Kind kind, const char *name, const Object *old);

/* ---- Events: each takes the next revision, and returns it ---- */

uint64_t emit_object(State *state, const Object *old, const Object *object);
uint64_t emit_hold(State *state, EventType type, const Hold *hold);
uint64_t emit_member(State *state, EventType type, const Member *member);

/* ---- One request ----
 *
 * Changes to objects show at once but can be undone, and have no events until they are kept. Changes to
 * holds and members cannot be undone, so an op makes them last, after call_keep(). */

typedef struct Change {
    Object *old, *object;
    const Pb__HoldSpec *hold; /* for a new ephemeral key */
} Change;

typedef struct Call {
    State *state;
    Member *member;
    const Pb__Request *request;
    uint64_t max_store_bytes;
    uint64_t first_revision, first_size_bytes;
    GArray *changes; /* of Change */
    size_t n_parents, deleted_bytes;
    GArray *holds;
    GPtrArray *paths;
    Pb__Result result;
} Call;

#define call_fail(call, status, ...) result_fail(&(call)->result, PB__RESULT__STATUS__##status, __VA_ARGS__)

const char *kind_name(Pb__Kind kind);
bool call_knows(const Call *call, const Password *password);
/* May the caller change this object? `exists` says whether it is too late to give it a password. */
bool call_authorize(Call *call, Pb__Kind kind, const char *name, bool exists);
/* The same, for an op that does not treat the request's new password as a claim. */
bool call_may_change(Call *call, Pb__Kind kind, const char *name);
bool call_check_version(Call *call, const Pb__Op *op, Pb__Kind kind, const Object *object);
/* The version that follows `old`, which may be NULL. Finish it, then pass it to call_change(). */
Object *call_next_version(Call *call, Pb__Kind kind, const char *name, ProtobufCBinaryData value,
                          const Object *old);
/* Gives a new object the request's password, if it has one and nothing guards the object yet. */
void call_protect(Call *call, Object *object);
/* Takes over `object`, which is NULL to delete. */
void call_change(Call *call, const Object *old, Object *object, const Pb__HoldSpec *hold);
/* Makes the changes final, unless they overfill the store. */
bool call_keep(Call *call);
/* Returns the packed result, or NULL for a request that this build does not know. */
GBytes *call_run(State *state, Member *member, ProtobufCBinaryData request, uint64_t max_store_bytes);

/* Each op returns false after call_fail(). */
bool op_key_create(Call *call, const Pb__Op *op);
bool op_key_set(Call *call, const Pb__Op *op);
bool op_key_delete(Call *call, const Pb__Op *op);
bool op_key_check(Call *call, const Pb__Op *op);
bool op_counter(Call *call, const Pb__Op *op);
bool op_id_reserve(Call *call, const Pb__Op *op);
bool op_set_password(Call *call, const Pb__Op *op);
bool op_delete(Call *call, const Pb__Op *op);
bool op_hold_acquire(Call *call, const Pb__Op *op);
bool op_hold_release(Call *call, const Pb__Op *op);
bool op_hold_set_value(Call *call, const Pb__Op *op);
bool op_hold_break(Call *call, const Pb__Op *op);
bool op_hold_move(Call *call, const Pb__Op *op);
bool op_leader_transfer(Call *call, const Pb__Op *op);
bool op_member_remove(Call *call, const Pb__Op *op);
bool op_member_drain(Call *call, const Pb__Op *op);
bool op_key_rotate(Call *call, const Pb__Op *op);
bool call_may_hold(Call *call, const Pb__Op *op);

/* ---- Holds ---- */

/* Enters a hold at the end of its queue, without an event. It waits if `token` is 0. */
Hold *hold_insert(State *state, Member *member, Pb__Kind kind, const char *name, const Pb__HoldSpec *spec,
                  ProtobufCBinaryData value, uint64_t id, uint64_t token);
/* Takes it out again, without an event and without a successor. */
void hold_remove(State *state, Hold *hold);
void hold_free(void *hold);
void queue_free(void *queue);
int compare_spans(const void *a, const void *b);
/* Would a new hold be granted at once? `queue` may be NULL. */
bool queue_admits(const State *state, const Queue *queue, Pb__Kind kind, const Member *member, bool shared);
/* Grants what can be granted. */
void queue_advance(State *state, Queue *queue);
void hold_end(State *state, Hold *hold);
/* Ends a hold that nobody can be relying on by a deadline; any other keeps its slot (lease rule 5). */
void hold_revoke(State *state, Hold *hold);
void hold_ask(State *state, Hold *hold);
/* The IDs of a member's holds, waiters first so that ending them in order grants none of them. */
GArray *member_hold_ids(const Member *member);

/* ---- Members ---- */

Member *member_insert(State *state, HostId id);
void member_free(void *member);
void member_register(State *state, const Pb__Registration *registration);
void member_set_presence(State *state, Member *member, Presence presence);
void member_start_leaving(State *state, Member *member);
void member_forget(State *state, Member *member);
void rotation_advance(State *state);
void leader_appoint(State *state, const Pb__Appoint *appoint);
