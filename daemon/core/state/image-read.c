/* An image comes from a disk or a peer, so everything that the state later relies on is checked. */
#include "common/names.h"
#include "daemon/core/profile.h"
#include "daemon/core/state/image.h"
#include "daemon/core/state/internal.h"

static bool load_head(Loader *loader, const Pb__HeadItem *head) {
    if (loader->state || head->index == 0 || head->term == 0 || head->n_voters == 0 ||
        !voters_from_ids(head->voters, head->n_voters, 0, &loader->point.voters))
        return false;
    loader->point.index = head->index;
    loader->point.term = head->term;
    State *state = loader->state = state_new();
    state->cluster = head->cluster;
    state->revision = head->revision;
    state->last_id = head->last_id;
    state->origin = head->origin;
    state->rotation = (Rotation){.step = head->key_step, .forced = head->key_forced};
    if (head->key.len == sizeof state->rotation.key)
        memcpy(state->rotation.key, head->key.data, head->key.len);
    else if (head->key_step != 0)
        return false;
    state->successor = head->successor;
    g_array_append_vals(state->removed, head->removed, head->n_removed);
    g_array_append_vals(state->replaced, head->replaced, head->n_replaced);
    return true;
}

static bool load_member(State *state, const Pb__MemberItem *item) {
    const Pb__Registration *registration = item->registration;
    if (!registration || registration->host == 0 || state_member(state, registration->host) ||
        item->presence > PRESENCE_OFFLINE)
        return false;
    Member *member = member_insert(state, registration->host);
    member->incarnation = registration->incarnation;
    member->nonce = registration->nonce;
    member->profile_serial = registration->serial;
    member->stopping = registration->stopping;
    member->key_step = registration->key_step;
    member->presence = item->presence;
    member->drained = item->drained;
    member->leaving = item->leaving;
    member->replaced = item->replaced;
    member->last_sequence = item->last_sequence;
    member->joined_revision = item->joined_revision;
    return profile_decode(registration->profile, &member->profile);
}

static bool load_result(State *state, const Pb__ResultItem *item) {
    Member *member = g_tree_lookup(state->members, &item->host);
    UNPACKED Pb__Result *result = pb__result__unpack(NULL, item->result.len, item->result.data);
    if (!member || !result || member->results.length >= member->last_sequence)
        return false;
    g_queue_push_tail(&member->results, g_bytes_new(item->result.data, item->result.len));
    return true;
}

static bool is_named(Pb__Kind kind, const char *name) {
    if (kind == PB__KIND__KEY)
        return strlen(name) <= LIMIT_PATH_BYTES && !path_problem(name) && name[1];
    return kind >= PB__KIND__LOCK && kind <= PB__KIND__COUNTER && strlen(name) <= LIMIT_NAME_BYTES &&
           !name_problem(name);
}

static bool load_hold(State *state, const Pb__HoldItem *item) {
    Member *member = g_tree_lookup(state->members, &item->host);
    bool alone = item->kind == PB__KIND__KEY || item->kind == PB__KIND__LEADER;
    if (!member || !item->spec || item->id == 0 || MAX(item->id, item->token) > state->revision ||
        state_hold(state, item->id) || state_hold_by_token(state, item->token) ||
        !(item->kind == PB__KIND__LEADER ? !*item->name : is_named(item->kind, item->name)) ||
        (alone && (item->token == 0 || state_queue(state, item->kind, item->name))))
        return false;
    Hold *hold =
        hold_insert(state, member, item->kind, item->name, item->spec, item->value, item->id, item->token);
    hold->uid = item->uid;
    hold->since_wall_usec = item->since_wall_usec;
    hold->asked = item->asked;
    hold->revoked = item->revoked;
    if (hold->revoked)
        g_tree_insert(state->revoked, &hold->id, hold);
    return true;
}

static bool load_object(State *state, const Pb__ObjectItem *item) {
    if (!is_named(item->kind, item->name) || item->value.len > LIMIT_VALUE_BYTES ||
        state_object(state, item->kind, item->name))
        return false;
    if (item->ephemeral) {
        const Hold *hold = state_hold(state, item->created_revision);
        if (item->kind != PB__KIND__KEY || !hold || hold->queue != state_queue(state, item->kind, item->name))
            return false;
    }
    Object *object = object_new(item->kind, item->name, item->value);
    object->version = item->version;
    object->created_revision = item->created_revision;
    object->changed_revision = item->changed_revision;
    object->created_wall_usec = item->created_wall_usec;
    object->changed_wall_usec = item->changed_wall_usec;
    object->host = item->host;
    object->uid = item->uid;
    object->ephemeral = item->ephemeral;
    object_set_password(object, item->password_hash, item->password_revision);
    objects_replace(state, NULL, object);
    object_unref(object);
    return true;
}

static bool load_item(Loader *loader, ProtobufCBinaryData bytes) {
    UNPACKED Pb__Item *item = pb__item__unpack(NULL, bytes.len, bytes.data);
    if (!item || (!loader->state && item->body_case != PB__ITEM__BODY_HEAD))
        return false;
    switch (item->body_case) {
    case PB__ITEM__BODY_HEAD:
        return load_head(loader, item->head);
    case PB__ITEM__BODY_MEMBER:
        return load_member(loader->state, item->member);
    case PB__ITEM__BODY_RESULT:
        return load_result(loader->state, item->result);
    case PB__ITEM__BODY_HOLD:
        return load_hold(loader->state, item->hold);
    case PB__ITEM__BODY_OBJECT:
        return load_object(loader->state, item->object);
    default:
        return false;
    }
}

static bool has_ephemeral_keys(const State *state) {
    FOREACH_IN_TREE (Queue, queue, state->queues[PB__KIND__KEY]) {
        const Object *key = state_object(state, PB__KIND__KEY, queue->name);
        if (!key || !key->ephemeral)
            return false;
    }
    return true;
}

int loader_add(Loader *loader, const uint8_t *bytes, size_t size) {
    UNPACKED Pb__Chunk *chunk = pb__chunk__unpack(NULL, size, bytes);
    if (!chunk || loader->complete)
        return -EBADMSG;
    for (size_t i = 0; i < chunk->n_items; i++)
        if (!load_item(loader, chunk->items[i]))
            return -EBADMSG;
    if (!loader->state || (chunk->last && !has_ephemeral_keys(loader->state)))
        return -EBADMSG;
    loader->complete = chunk->last;
    return 0;
}
