/* The state's life cycle, its events, and the dispatch of commands. */
#include "daemon/core/state/internal.h"

#include <xxhash.h>

State *state_new(void) {
    State *state = g_new0(State, 1);
    state->removed = g_array_new(FALSE, FALSE, sizeof(HostId));
    state->replaced = g_array_new(FALSE, FALSE, sizeof(HostId));
    state->members = id_tree_new(member_free);
    state->holds = id_tree_new(hold_free);
    state->grants = id_tree_new(NULL);
    state->revoked = id_tree_new(NULL);
    state->guarding_keys = g_tree_new_full(compare_names, NULL, NULL, NULL);
    for (size_t kind = 0; kind < N_KINDS; kind++) {
        state->objects[kind] = g_tree_new_full(compare_names, NULL, NULL, (GDestroyNotify)object_unref);
        state->queues[kind] = g_tree_new_full(compare_names, NULL, NULL, queue_free);
    }
    state->root = object_new(PB__KIND__KEY, "/", (ProtobufCBinaryData){0});
    state->root->version = 1;
    state->cursors = g_ptr_array_new();
    return state;
}

void state_free(State *state) {
    if (!state)
        return;
    g_assert(state->cursors->len == 0);
    g_ptr_array_unref(state->cursors);
    object_unref(state->root);
    for (size_t kind = 0; kind < N_KINDS; kind++) {
        g_tree_unref(state->objects[kind]);
        g_tree_unref(state->queues[kind]);
    }
    g_tree_unref(state->guarding_keys);
    g_tree_unref(state->revoked);
    g_tree_unref(state->grants);
    g_tree_unref(state->holds);
    g_tree_unref(state->members);
    g_array_unref(state->replaced);
    g_array_unref(state->removed);
    g_free(state);
}

uint64_t state_revision(const State *state) {
    return state->revision;
}

uint64_t state_size_bytes(const State *state) {
    return state->size_bytes;
}

uint64_t state_digest(const State *state) {
    uint64_t parts[] = {
        GUINT64_TO_LE(state->objects_digest),
        GUINT64_TO_LE(state->revision),
        GUINT64_TO_LE(state->last_id),
        GUINT64_TO_LE(state->holds_digest),
        GUINT64_TO_LE((uint64_t)g_tree_nnodes(state->members)),
    };
    return XXH3_64bits(parts, sizeof parts);
}

void state_restart_clocks(State *state, uint64_t now_usec) {
    FOREACH_IN_TREE (Hold, hold, state->holds)
        hold->seen_usec = hold->revoked_usec = now_usec;
    FOREACH_IN_TREE (Member, member, state->members)
        member->silent_usec = now_usec;
}

const char *event_type_name(EventType type) {
    static const char *const names[] = {
        [EVENT_CREATED] = "created", [EVENT_CHANGED] = "changed",   [EVENT_DELETED] = "deleted",
        [EVENT_QUEUED] = "queued",   [EVENT_GRANTED] = "granted",   [EVENT_ASKED] = "asked",
        [EVENT_REVOKED] = "revoked", [EVENT_RELEASED] = "released", [EVENT_WITHDRAWN] = "withdrawn",
        [EVENT_JOINED] = "joined",   [EVENT_LEFT] = "left",         [EVENT_ONLINE] = "online",
        [EVENT_OFFLINE] = "offline",
    };
    return names[type];
}

static uint64_t emit(State *state, Event event) {
    event.revision = ++state->revision;
    if (event.host != 0)
        event.host_name = g_strdup(state_member(state, event.host)->profile.name);
    state->work++;
    state->hooks.event(state->hooks.userdata, &event);
    return state->revision;
}

uint64_t emit_object(State *state, const Object *old, const Object *object) {
    if (object)
        return emit(state,
                    (Event){.type = old ? EVENT_CHANGED : EVENT_CREATED, .object = object_ref(object)});
    Object *name = object_new(old->kind, old->name, (ProtobufCBinaryData){0});
    return emit(state, (Event){.type = EVENT_DELETED, .object = name});
}

uint64_t emit_hold(State *state, EventType type, const Hold *hold) {
    state->members_changed |= hold->queue->kind == PB__KIND__LEADER;
    return emit(state,
                (Event){
                    .type = type,
                    .object = object_new(hold->queue->kind, hold->queue->name, bytes_borrow(hold->value)),
                    .host = hold->host,
                    .hold = hold->id,
                    .token = hold->token,
                });
}

uint64_t emit_member(State *state, EventType type, const Member *member) {
    AddressText address = address_format(&member->profile.addresses[0]);
    ProtobufCBinaryData value = {strlen(address.text), (uint8_t *)address.text};
    state->members_changed = true;
    return emit(state, (Event){
                           .type = type,
                           .object = object_new(PB__KIND__MEMBER, member->profile.name, value),
                           .host = member->id,
                       });
}

/* A host's requests apply strictly in order, so one number tells which have been applied (P4). One that
 * comes after a gap is skipped: the host sends both again. */
static int apply_batch(State *state, const Pb__Batch *batch, uint64_t work_limit) {
    Member *member = g_tree_lookup(state->members, &batch->host);
    if (!member || member->incarnation != batch->incarnation)
        return 0;
    while (member->results.length > 0 && member->last_sequence - member->results.length + 1 < batch->floor)
        g_bytes_unref(g_queue_pop_head(&member->results));
    if (batch->floor > member->last_sequence)
        member->last_sequence = batch->floor - 1;

    for (size_t i = 0; i < batch->n_requests; i++) {
        if (batch->first_sequence + i != member->last_sequence + 1)
            continue;
        if (state->work > work_limit)
            return -EAGAIN;
        GBytes *result = call_run(state, member, batch->requests[i], batch->max_store_bytes);
        if (!result)
            return -EPROTONOSUPPORT;
        g_queue_push_tail(&member->results, result);
        member->last_sequence++;
    }
    return 0;
}

static void apply_expire(State *state, const Pb__Expire *expire) {
    for (size_t i = 0; i < expire->n_holds; i++) {
        Hold *hold = g_tree_lookup(state->holds, &expire->holds[i]);
        if (hold)
            hold_end(state, hold);
    }
}

int state_apply(State *state, GBytes *bytes, uint64_t index, uint64_t now_usec, uint64_t work_limit) {
    ProtobufCBinaryData data = bytes_borrow(bytes);
    UNPACKED Pb__Command *command = pb__command__unpack(NULL, data.len, data.data);
    if (!command)
        return -EPROTONOSUPPORT;
    state->index = index;
    state->now_usec = now_usec;
    state->wall_usec = command->wall_usec;

    Member *member;
    switch (command->body_case) {
    case PB__COMMAND__BODY_BATCH:
        return apply_batch(state, command->batch, work_limit);
    case PB__COMMAND__BODY_FOUND:
        state->cluster = state->origin = command->found->cluster;
        for (size_t i = 0; i < command->found->n_founders; i++)
            member_register(state, command->found->founders[i]);
        return 0;
    case PB__COMMAND__BODY_REGISTRATION:
        member_register(state, command->registration);
        rotation_advance(state);
        return 0;
    case PB__COMMAND__BODY_PRESENCE:
        if (command->presence->presence > PRESENCE_OFFLINE)
            return -EPROTONOSUPPORT;
        if ((member = g_tree_lookup(state->members, &command->presence->host)))
            member_set_presence(state, member, command->presence->presence);
        rotation_advance(state);
        return 0;
    case PB__COMMAND__BODY_EXPIRE:
        apply_expire(state, command->expire);
        return 0;
    case PB__COMMAND__BODY_APPOINT:
        leader_appoint(state, command->appoint);
        return 0;
    case PB__COMMAND__BODY_REPLACE:
        if ((member = g_tree_lookup(state->members, &command->replace)) && !member->leaving) {
            member->replaced = true;
            member_start_leaving(state, member);
        }
        return 0;
    case PB__COMMAND__BODY_FORGET:
        if ((member = g_tree_lookup(state->members, &command->forget)))
            member_forget(state, member);
        rotation_advance(state);
        return 0;
    default:
        return -EPROTONOSUPPORT;
    }
}
