/* Operations on the key tree. Every key's parent exists, and an ephemeral key has no children. */
#include "daemon/core/state/internal.h"

#include <inttypes.h>

/* Enough for two paths of the greatest depth. It bounds the work of a transaction that then fails. */
#define PARENTS_MAX LIMIT_PATH_BYTES

static const Object *key_at(const Call *call, const char *path) {
    return state_object(call->state, PB__KIND__KEY, path);
}

static bool need_parents(Call *call, const char *name, bool create) {
    g_autofree char *path = g_strdup(name);
    const Object *ancestor = NULL;
    size_t n_missing = 0;
    for (; !ancestor; n_missing += !ancestor) {
        *strrchr(path, '/') = '\0';
        ancestor = key_at(call, *path ? path : "/");
        if (!ancestor && !create)
            return call_fail(call, NOT_FOUND, "The parent '%s' does not exist. Create it first.", path);
    }
    if (ancestor->ephemeral)
        return call_fail(call, INVALID, "The key '%s' is ephemeral, so it cannot have children.", path);
    call->n_parents += n_missing;
    if (call->n_parents > PARENTS_MAX)
        return call_fail(call, LIMIT_EXCEEDED, "One request may create at most %d parents; split it.",
                         PARENTS_MAX);
    while (n_missing-- > 0) {
        path[strlen(path)] = '/';
        call_change(call, NULL, call_next_version(call, PB__KIND__KEY, path, (ProtobufCBinaryData){0}, NULL),
                    NULL);
    }
    return true;
}

static bool add_key(Call *call, const Pb__Op *op, const char *path) {
    if (op->hold && !call_may_hold(call, op))
        return false;
    Object *object = call_next_version(call, PB__KIND__KEY, path, op->value, NULL);
    object->ephemeral = op->hold != NULL;
    call_protect(call, object);
    call_change(call, NULL, object, op->hold);
    return true;
}

/* The number is the key's own revision, so it never repeats, even if the parent is deleted. */
static char *created_path(const Call *call, const Pb__Op *op) {
    if (!op->sequential)
        return g_strdup(op->name);
    return g_strdup_printf("%s%020" PRIu64, op->name, call->state->revision + call->changes->len + 1);
}

bool op_key_create(Call *call, const Pb__Op *op) {
    g_autofree char *provisional = created_path(call, op);
    if (!call_may_change(call, PB__KIND__KEY, provisional) || !need_parents(call, provisional, op->recursive))
        return false;
    char *path = created_path(call, op);
    g_ptr_array_add(call->paths, path);
    if (key_at(call, path))
        return call_fail(call, EXISTS, "The key '%s' exists already. Set it, or delete it first.", path);
    return call_check_version(call, op, PB__KIND__KEY, NULL) && add_key(call, op, path);
}

bool op_key_set(Call *call, const Pb__Op *op) {
    const Object *old = key_at(call, op->name);
    if (!call_authorize(call, PB__KIND__KEY, op->name, old) ||
        !call_check_version(call, op, PB__KIND__KEY, old))
        return false;
    if (!old)
        return need_parents(call, op->name, true) && add_key(call, op, op->name);
    if (op->hold)
        return call_fail(call, EXISTS,
                         "The key '%s' exists, so it cannot be made ephemeral. Delete it first.", op->name);
    call_change(call, old, call_next_version(call, PB__KIND__KEY, op->name, op->value, old), NULL);
    return true;
}

static bool fail_missing(Call *call, const char *path) {
    return call_fail(call, NOT_FOUND, "The key '%s' does not exist.", path);
}

bool op_key_delete(Call *call, const Pb__Op *op) {
    const Object *key = key_at(call, op->name);
    if (!key)
        return fail_missing(call, op->name);
    if (!call_may_change(call, PB__KIND__KEY, op->name) || !call_check_version(call, op, PB__KIND__KEY, key))
        return false;

    g_autoptr(GPtrArray) doomed = g_ptr_array_new();
    for (; key; key = state_key_below(call->state, op->name, key->name, true)) {
        call->state->work++;
        if (doomed->len > 0 && !op->recursive)
            return call_fail(call, CONFLICT, "The key '%s' has children. Delete them too, recursively.",
                             op->name);
        if (key->password && !call_may_change(call, PB__KIND__KEY, key->name))
            return false;
        /* A request is applied in one piece, and a key's cost grows with its path. */
        call->deleted_bytes += key->name_size;
        if (doomed->len + call->changes->len >= LIMIT_KEYS_CHANGED ||
            call->deleted_bytes > LIMIT_TRANSACTION_BYTES)
            return call_fail(
                call, LIMIT_EXCEEDED,
                "One request may delete at most %d keys, with %d MiB of paths. Delete '%s' in parts.",
                LIMIT_KEYS_CHANGED, (int)(LIMIT_TRANSACTION_BYTES / MIB), op->name);
        g_ptr_array_add(doomed, (Object *)key);
    }
    for (size_t i = doomed->len; i-- > 0;)
        call_change(call, doomed->pdata[i], NULL, NULL);
    return true;
}

bool op_key_check(Call *call, const Pb__Op *op) {
    const Object *key = key_at(call, op->name);
    if (!key && !op->check_version && op->if_token == 0)
        return fail_missing(call, op->name);
    return call_check_version(call, op, PB__KIND__KEY, key);
}
