/* The member list, and /Leader, whose grant goes to a member rather than to a client. */
#include "daemon/core/profile.h"
#include "daemon/core/state/internal.h"

#define FORMER_MEMBERS_MAX 1024

const Member *state_member(const State *state, HostId id) {
    return g_tree_lookup(state->members, &id);
}

const Member *state_member_after(const State *state, HostId after) {
    return tree_node_value(g_tree_upper_bound(state->members, &after));
}

bool member_may_lead(const Member *member) {
    return member->profile.role != ROLE_WITNESS && !member->drained && !member->leaving && !member->stopping;
}

Pb__Refusal__Reason state_former_member(const State *state, HostId host) {
    if (ids_have(state->removed, host))
        return PB__REFUSAL__REASON__REMOVED;
    return ids_have(state->replaced, host) ? PB__REFUSAL__REASON__REPLACED : PB__REFUSAL__REASON__UNKNOWN;
}

Member *member_insert(State *state, HostId id) {
    Member *member = g_new0(Member, 1);
    member->id = id;
    member->holds = g_tree_new(compare_spans);
    g_tree_insert(state->members, &member->id, member);
    return member;
}

void member_free(void *pointer) {
    Member *member = pointer;
    g_queue_clear_full(&member->results, (GDestroyNotify)g_bytes_unref);
    g_tree_unref(member->holds);
    g_free(member);
}

static Hold *leader_hold_of(State *state, const Member *member) {
    Hold *hold = (Hold *)state_leader(state);
    return hold && hold->host == member->id ? hold : NULL;
}

/* Lease rule 8. */
static void begin_incarnation(State *state, Member *member, const Pb__Registration *registration) {
    member->incarnation = registration->incarnation;
    member->nonce = registration->nonce;
    member->last_sequence = 0;
    g_queue_clear_full(&member->results, (GDestroyNotify)g_bytes_unref);

    g_autoptr(GTree) kept = id_tree_new(NULL);
    for (size_t i = 0; i < registration->n_kept_holds; i++)
        g_tree_insert(kept, &registration->kept_holds[i], member);
    g_autoptr(GArray) ids = member_hold_ids(member);
    for (size_t i = 0; i < ids->len; i++) {
        Hold *hold = g_tree_lookup(state->holds, &g_array_index(ids, uint64_t, i));
        if (!hold->persistent && !g_tree_lookup(kept, &hold->id))
            hold_revoke(state, hold);
    }
}

void member_register(State *state, const Pb__Registration *registration) {
    Profile profile;
    if (registration->host == 0 || !profile_decode(registration->profile, &profile))
        return;
    Member *member = g_tree_lookup(state->members, &registration->host);
    if (!member) {
        if (g_tree_nnodes(state->members) >= LIMIT_HOSTS ||
            state_former_member(state, registration->host) != PB__REFUSAL__REASON__UNKNOWN)
            return;
        member = member_insert(state, registration->host);
        member->profile = profile;
        member->joined_revision = emit_member(state, EVENT_JOINED, member);
    }
    if (registration->incarnation > member->incarnation)
        begin_incarnation(state, member, registration);
    else if (registration->nonce != member->nonce || registration->serial <= member->profile_serial)
        return;

    member->profile_serial = registration->serial;
    member->stopping = registration->stopping;
    raise_to(&member->key_step, registration->key_step);
    state->members_changed = true;
    member_set_presence(state, member, PRESENCE_ONLINE);
    if (!profile_equal(&member->profile, &profile)) {
        member->profile = profile;
        emit_member(state, EVENT_CHANGED, member);
    }
    /* A stopping daemon has stepped down already, so this is the owner's own release. */
    Hold *lead = leader_hold_of(state, member);
    if (lead && member->stopping && !lead->revoked)
        hold_end(state, lead);
    else if (lead && !member_may_lead(member))
        hold_revoke(state, lead);
}

void member_set_presence(State *state, Member *member, Presence presence) {
    Presence was = member->presence;
    member->presence = presence;
    state->members_changed = true;
    if (was == PRESENCE_ONLINE)
        member->silent_usec = state->now_usec;
    if ((was == PRESENCE_OFFLINE) != (presence == PRESENCE_OFFLINE))
        emit_member(state, presence == PRESENCE_OFFLINE ? EVENT_OFFLINE : EVENT_ONLINE, member);
}

void member_start_leaving(State *state, Member *member) {
    member->leaving = true;
    member->revoked_index = state->index;
    emit_member(state, EVENT_CHANGED, member);
    g_autoptr(GArray) ids = member_hold_ids(member);
    for (size_t i = 0; i < ids->len; i++)
        hold_revoke(state, g_tree_lookup(state->holds, &g_array_index(ids, uint64_t, i)));
}

void member_forget(State *state, Member *member) {
    if (!member->leaving || g_tree_nnodes(member->holds) > 0)
        return;
    GArray *former = member->replaced ? state->replaced : state->removed;
    if (former->len == FORMER_MEMBERS_MAX)
        g_array_remove_index(former, 0);
    g_array_append_val(former, member->id);
    emit_member(state, EVENT_LEFT, member);
    g_tree_remove(state->members, &member->id);
}

void leader_appoint(State *state, const Pb__Appoint *appoint) {
    Member *member = g_tree_lookup(state->members, &appoint->host);
    if (state_leader(state) || !member || member->incarnation != appoint->incarnation ||
        !member_may_lead(member))
        return;
    Pb__HoldSpec spec = PB__HOLD_SPEC__INIT;
    spec.lease_usec = appoint->lease_usec;
    AddressText address = address_format(&member->profile.addresses[0]);
    uint64_t id = state->revision + 1;
    state->successor = 0;
    emit_hold(state, EVENT_GRANTED,
              hold_insert(state, member, PB__KIND__LEADER, "", &spec,
                          (ProtobufCBinaryData){strlen(address.text), (uint8_t *)address.text}, id, id));
}

static Member *named_member(Call *call, const Pb__Op *op) {
    Member *member = g_tree_lookup(call->state->members, &op->id);
    if (!member)
        call_fail(call, NOT_FOUND, "That host is not a member. See 'coordctl members'.");
    return member;
}

bool op_leader_transfer(Call *call, const Pb__Op *op) {
    const Member *member = named_member(call, op);
    if (!member)
        return false;
    if (!member_may_lead(member) || member->presence == PRESENCE_OFFLINE)
        return call_fail(call, CONFLICT, "The host %s cannot lead: it is %s. Choose another.",
                         member->profile.name,
                         member->profile.role == ROLE_WITNESS ? "a witness"
                         : member->drained                    ? "drained"
                         : member->leaving                    ? "leaving"
                                                              : "offline");
    Hold *lead = (Hold *)state_leader(call->state);
    if (lead && lead->host == member->id && !lead->revoked)
        return true;
    call->state->successor = member->id;
    if (lead)
        hold_revoke(call->state, lead);
    return true;
}

bool op_member_remove(Call *call, const Pb__Op *op) {
    Member *member = named_member(call, op);
    if (!member)
        return false;
    if (member->leaving)
        return true;
    bool can_go = g_tree_nnodes(call->state->members) == 1;
    FOREACH_IN_TREE (Member, other, call->state->members)
        can_go |= other != member && !other->leaving && other->profile.role != ROLE_OBSERVER &&
                  other->presence != PRESENCE_OFFLINE;
    if (!can_go)
        return call_fail(call, CONFLICT,
                         "No other host that is online could vote in place of %s. Remove the others first.",
                         member->profile.name);
    member_start_leaving(call->state, member);
    return true;
}

bool op_member_drain(Call *call, const Pb__Op *op) {
    State *state = call->state;
    Member *member = named_member(call, op);
    if (!member)
        return false;
    if (member->drained == (op->number != 0))
        return true;
    member->drained = op->number != 0;
    emit_member(state, EVENT_CHANGED, member);

    g_autoptr(GArray) ids = member_hold_ids(member);
    for (size_t i = 0; i < ids->len; i++) {
        Hold *hold = g_tree_lookup(state->holds, &g_array_index(ids, uint64_t, i));
        if (hold->queue->kind == PB__KIND__LEADER && member->drained)
            hold_revoke(state, hold);
        else if (hold->queue->kind == PB__KIND__ELECTION && member->drained && hold->token != 0)
            hold_ask(state, hold);
        else if (hold->queue->kind == PB__KIND__ELECTION)
            queue_advance(state, hold->queue);
    }
    return true;
}
