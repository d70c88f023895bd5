/* Setting passwords, and deleting the named objects that a password keeps in being. A lock or an election
 * has an Object only while it has a password. */
#include "daemon/core/state/internal.h"

bool op_set_password(Call *call, const Pb__Op *op) {
    const char *hash = call->request->new_password_hash;
    const Object *old = state_object(call->state, op->kind, op->name);
    if (!old && op->kind == PB__KIND__KEY)
        return call_fail(call, NOT_FOUND, "The key '%s' does not exist. Create it first.", op->name);
    if (!call_may_change(call, op->kind, op->name))
        return false;
    if (!*hash && !(old && old->password))
        return true;
    if (!*hash && (op->kind == PB__KIND__LOCK || op->kind == PB__KIND__ELECTION)) {
        call_change(call, old, NULL, NULL);
        return true;
    }

    ProtobufCBinaryData value = {op->kind == PB__KIND__COUNTER, (uint8_t *)"0"};
    if (old)
        value = (ProtobufCBinaryData){old->value_size, (uint8_t *)object_value(old)};
    Object *object = call_next_version(call, op->kind, op->name, value, old);
    object_set_password(object, hash, object->changed_revision);
    call_change(call, old, object, NULL);
    return true;
}

bool op_delete(Call *call, const Pb__Op *op) {
    const Object *old = state_object(call->state, op->kind, op->name);
    if (!call_may_change(call, op->kind, op->name))
        return false;
    if (state_queue(call->state, op->kind, op->name))
        return call_fail(call, BUSY, "The %s '%s' is in use. Wait for its holders, or break it.",
                         kind_name(op->kind), op->name);
    if (!old)
        return call_fail(call, NOT_FOUND, "The %s '%s' does not exist.", kind_name(op->kind), op->name);
    if (!call_check_version(call, op, op->kind, old))
        return false;
    call_change(call, old, NULL, NULL);
    return true;
}
