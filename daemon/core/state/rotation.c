/* Rotating the cluster key: every host accepts the new key, then every host uses it, then every host drops
 * the old one. A step is taken only when all members have the last one on disk, so any two can always link.
 */
#include "daemon/core/state/internal.h"

KeyPhase rotation_phase(const Rotation *rotation) {
    return rotation->step % N_KEY_PHASES;
}

const Rotation *state_rotation(const State *state) {
    return &state->rotation;
}

void rotation_advance(State *state) {
    Rotation *rotation = &state->rotation;
    if (rotation_phase(rotation) == KEY_PHASE_SETTLED)
        return;
    FOREACH_IN_TREE (Member, member, state->members)
        if (member->key_step < rotation->step && !member->leaving &&
            !(rotation->forced && member->presence == PRESENCE_OFFLINE))
            return;
    rotation->step++;
}

bool op_key_rotate(Call *call, const Pb__Op *op) {
    Rotation *rotation = &call->state->rotation;
    if (rotation_phase(rotation) == KEY_PHASE_SETTLED) {
        FOREACH_IN_TREE (Member, member, call->state->members)
            if (member->leaving)
                return call_fail(call, BUSY,
                                 "%s is still leaving, and would learn the new key. Try again shortly.",
                                 member->profile.name);
        *rotation = (Rotation){.step = rotation->step + 1};
        memcpy(rotation->key, op->value.data, sizeof rotation->key);
    }
    rotation->forced |= op->number != 0;
    rotation_advance(call->state);
    return true;
}
