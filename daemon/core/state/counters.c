/* Counters and IDs. Neither wraps. */
#include "daemon/core/state/internal.h"

#include <inttypes.h>

bool op_counter(Call *call, const Pb__Op *op) {
    const Object *old = state_object(call->state, PB__KIND__COUNTER, op->name);
    if (!call_authorize(call, PB__KIND__COUNTER, op->name, old) ||
        !call_check_version(call, op, PB__KIND__COUNTER, old))
        return false;
    int64_t was = object_number(old), number = op->number;
    if (op->check_number && was != op->if_number)
        return call_fail(call, CONFLICT, "The counter '%s' is %" PRId64 ", not %" PRId64 ". Read it again.",
                         op->name, was, op->if_number);
    if (op->type == PB__OP__TYPE__COUNTER_ADD && __builtin_add_overflow(was, op->number, &number))
        return call_fail(call, OVERFLOW,
                         "The counter '%s' is %" PRId64 ", and adding %" PRId64 " would not fit in 64 bits.",
                         op->name, was, op->number);

    char text[sizeof "-9223372036854775808"];
    ProtobufCBinaryData value = {g_snprintf(text, sizeof text, "%" PRId64, number), (uint8_t *)text};
    Object *object = call_next_version(call, PB__KIND__COUNTER, op->name, value, old);
    if (!old)
        call_protect(call, object);
    call_change(call, old, object, NULL);
    call->result.number = number;
    return true;
}

bool op_id_reserve(Call *call, const Pb__Op *op) {
    State *state = call->state;
    if (!call->request->may_write && !call->request->force)
        return call_fail(call, DENIED, "Taking an ID needs the permission org.coord.write.");
    if ((uint64_t)op->number > UINT64_MAX - state->last_id)
        return call_fail(call, OVERFLOW, "All 64-bit IDs have been given out.");
    call->result.id = state->last_id + 1;
    state->last_id += (uint64_t)op->number;
    return true;
}
