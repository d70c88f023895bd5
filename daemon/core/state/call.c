/* Applying one request, whole or not at all, and the permission checks that every op shares. */
#include "daemon/core/state/internal.h"

#include <inttypes.h>

static bool (*const ops[])(Call *call, const Pb__Op *op) = {
    [PB__OP__TYPE__KEY_CREATE] = op_key_create,
    [PB__OP__TYPE__KEY_SET] = op_key_set,
    [PB__OP__TYPE__KEY_DELETE] = op_key_delete,
    [PB__OP__TYPE__KEY_CHECK] = op_key_check,
    [PB__OP__TYPE__COUNTER_ADD] = op_counter,
    [PB__OP__TYPE__COUNTER_SET] = op_counter,
    [PB__OP__TYPE__ID_RESERVE] = op_id_reserve,
    [PB__OP__TYPE__HOLD_ACQUIRE] = op_hold_acquire,
    [PB__OP__TYPE__HOLD_RELEASE] = op_hold_release,
    [PB__OP__TYPE__HOLD_SET_VALUE] = op_hold_set_value,
    [PB__OP__TYPE__HOLD_BREAK] = op_hold_break,
    [PB__OP__TYPE__HOLD_MOVE] = op_hold_move,
    [PB__OP__TYPE__SET_PASSWORD] = op_set_password,
    [PB__OP__TYPE__DELETE] = op_delete,
    [PB__OP__TYPE__LEADER_TRANSFER] = op_leader_transfer,
    [PB__OP__TYPE__MEMBER_REMOVE] = op_member_remove,
    [PB__OP__TYPE__MEMBER_DRAIN] = op_member_drain,
    [PB__OP__TYPE__KEY_ROTATE] = op_key_rotate,
};

bool call_knows(const Call *call, const Password *password) {
    /* A password newer than the call was set by the call itself. */
    if (call->request->force || password->revision >= call->first_revision)
        return true;
    for (size_t i = 0; i < call->request->n_proofs; i++)
        if (call->request->proofs[i] == password->revision)
            return true;
    return false;
}

bool call_may_change(Call *call, Pb__Kind kind, const char *name) {
    const Password *guard = state_guard(call->state, kind, name);
    if (guard)
        return call_knows(call, guard) ||
               call_fail(call, READ_ONLY, "A password guards the %s '%s'. Give it to make changes.",
                         kind_name(kind), name);
    return call->request->may_write || call->request->force ||
           call_fail(call, DENIED, "Changing the %s '%s' needs the permission org.coord.write.",
                     kind_name(kind), name);
}

bool call_authorize(Call *call, Pb__Kind kind, const char *name, bool exists) {
    if (!call_may_change(call, kind, name))
        return false;
    /* Going on would let the caller believe that the object is protected. */
    if (exists && *call->request->new_password_hash && call->request->n_proofs == 0 &&
        !state_guard(call->state, kind, name))
        return call_fail(call, WRONG_PASSWORD,
                         "The %s '%s' exists without a password. Leave the password out, or set one first.",
                         kind_name(kind), name);
    return true;
}

bool call_check_version(Call *call, const Pb__Op *op, Pb__Kind kind, const Object *object) {
    uint64_t version = object ? object->version : 0;
    if (!op->check_version || version == op->if_version)
        return true;
    if (!object)
        return call_fail(call, CONFLICT, "The %s '%s' does not exist, so it is not at version %" PRIu64 ".",
                         kind_name(kind), op->name, op->if_version);
    return call_fail(call, CONFLICT, "The %s '%s' is at version %" PRIu64 ", not %" PRIu64 ". Read it again.",
                     kind_name(kind), op->name, version, op->if_version);
}

Object *call_next_version(Call *call, Pb__Kind kind, const char *name, ProtobufCBinaryData value,
                          const Object *old) {
    Object *object = object_new(kind, name, value);
    object->changed_revision = call->state->revision + call->changes->len + 1;
    object->changed_wall_usec = call->request->wall_usec;
    object->version = old ? old->version + 1 : 1;
    object->created_revision = old ? old->created_revision : object->changed_revision;
    object->created_wall_usec = old ? old->created_wall_usec : object->changed_wall_usec;
    object->host = old ? old->host : call->member->id;
    object->uid = old ? old->uid : call->request->uid;
    object->ephemeral = old && old->ephemeral;
    if (old && old->password)
        object_set_password(object, old->password->hash, old->password->revision);
    return object;
}

void call_protect(Call *call, Object *object) {
    if (*call->request->new_password_hash && !state_guard(call->state, object->kind, object->name))
        object_set_password(object, call->request->new_password_hash, object->changed_revision);
}

void call_change(Call *call, const Object *old, Object *object, const Pb__HoldSpec *hold) {
    Change change = {.old = object_ref(old), .object = object, .hold = hold};
    g_array_append_val(call->changes, change);
    objects_replace(call->state, change.old, object);
}

static void change_clear(void *pointer) {
    Change *change = pointer;
    object_unref(change->old);
    object_unref(change->object);
}

bool call_keep(Call *call) {
    State *state = call->state;
    if (state->size_bytes > call->max_store_bytes && state->size_bytes > call->first_size_bytes)
        return call_fail(call, LIMIT_EXCEEDED,
                         "The store is full at %" PRIu64 " KiB. Delete something, or raise MaxStoreSize=.",
                         call->max_store_bytes / KIB);
    for (size_t i = 0; i < call->changes->len; i++) {
        const Change *change = &g_array_index(call->changes, Change, i);
        uint64_t revision = emit_object(state, change->old, change->object);
        if (change->hold) {
            Hold *hold = hold_insert(state, call->member, PB__KIND__KEY, change->object->name, change->hold,
                                     (ProtobufCBinaryData){0}, revision, revision);
            hold->uid = call->request->uid;
            g_array_append_val(call->holds, revision);
        } else if (!change->object && change->old->ephemeral) {
            hold_remove(state, g_tree_lookup(state->holds, &change->old->created_revision));
        }
    }
    g_array_set_size(call->changes, 0);
    return true;
}

static void call_undo(Call *call) {
    for (size_t i = call->changes->len; i-- > 0;) {
        const Change *change = &g_array_index(call->changes, Change, i);
        objects_replace(call->state, change->object, change->old);
    }
}

static bool check_token(Call *call, uint64_t token) {
    const Hold *hold = state_hold_by_token(call->state, token);
    return (hold && !hold->revoked) ||
           call_fail(call, STALE_TOKEN, "The grant with token %" PRIu64 " has ended. Acquire the hold again.",
                     token);
}

static bool run_ops(Call *call) {
    if (!request_check(call->request, &call->result))
        return false;
    for (size_t i = 0; i < call->request->n_ops; i++) {
        const Pb__Op *op = call->request->ops[i];
        call->state->work += 2 + strlen(op->name) / 8;
        if ((op->if_token != 0 && !check_token(call, op->if_token)) || !ops[op->type](call, op))
            return false;
    }
    return call_keep(call);
}

/* Skipping a part that we do not know would make this replica differ from those that do. */
static bool is_known(const Pb__Request *request) {
    for (size_t i = 0; i < request->n_ops; i++) {
        const Pb__Op *op = request->ops[i];
        if ((size_t)op->type >= G_N_ELEMENTS(ops) || op->base.n_unknown_fields > 0 ||
            (op->hold && op->hold->base.n_unknown_fields > 0))
            return false;
    }
    return request->base.n_unknown_fields == 0;
}

GBytes *call_run(State *state, Member *member, ProtobufCBinaryData bytes, uint64_t max_store_bytes) {
    static const Pb__Request unreadable = PB__REQUEST__INIT;
    UNPACKED Pb__Request *request = pb__request__unpack(NULL, bytes.len, bytes.data);
    if (request && !is_known(request))
        return NULL;
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_autoptr(GArray) holds = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_array_set_clear_func(changes, change_clear);
    Call call = {
        .state = state,
        .member = member,
        .request = request ? request : &unreadable,
        .max_store_bytes = max_store_bytes,
        .first_revision = state->revision + 1,
        .first_size_bytes = state->size_bytes,
        .changes = changes,
        .holds = holds,
        .paths = paths,
        .result = PB__RESULT__INIT,
    };

    g_autofree char *message = NULL;
    if (run_ops(&call)) {
        call.result.holds = (uint64_t *)(void *)holds->data;
        call.result.n_holds = holds->len;
        call.result.paths = (char **)paths->pdata;
        call.result.n_paths = paths->len;
    } else {
        call_undo(&call);
        message = call.result.message;
    }
    call.result.revision = state->revision;
    return message_pack(&call.result);
}
