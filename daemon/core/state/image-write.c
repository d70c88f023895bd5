/* Members and holds are few, and are encoded when the cursor opens. Objects are walked in name order. One
 * that is about to change ahead of the walk is set aside first, and the walk then skips its name. */
#include "daemon/core/profile.h"
#include "daemon/core/state/image.h"
#include "daemon/core/state/internal.h"

struct Cursor {
    State *state;
    GQueue items;            /* of GBytes */
    GQueue preserved;        /* of Object */
    GTree *handled[N_KINDS]; /* names ahead of the walk that it must skip */
    size_t kind;
    char *name; /* the walk has passed this */
    uint64_t walked_bytes;
    bool skips_ephemeral;
};

#define PACK_ITEM(field, FIELD, value)                                                                       \
    message_pack(&(Pb__Item){.base = PROTOBUF_C_MESSAGE_INIT(&pb__item__descriptor),                         \
                             .body_case = PB__ITEM__BODY_##FIELD,                                            \
                             .field = (value)})

static Pb__HeadItem make_head(const State *state, const ImagePoint *point, const Epoch *epoch) {
    Pb__HeadItem head = PB__HEAD_ITEM__INIT;
    head.index = point->index;
    head.term = point->term;
    head.voters = (uint64_t *)point->voters.ids;
    head.n_voters = point->voters.n;
    head.origin = state->origin;
    head.cluster = epoch->cluster;
    head.revision = epoch->revision;
    head.last_id = epoch->last_id;
    return head;
}

static void add_head(Cursor *cursor, const ImagePoint *point) {
    State *state = cursor->state;
    Pb__HeadItem head = make_head(state, point, &(Epoch){state->cluster, state->revision, state->last_id});
    head.successor = state->successor;
    head.removed = (uint64_t *)(void *)state->removed->data;
    head.n_removed = state->removed->len;
    head.replaced = (uint64_t *)(void *)state->replaced->data;
    head.n_replaced = state->replaced->len;
    head.key_step = state->rotation.step;
    head.key = (ProtobufCBinaryData){sizeof state->rotation.key, state->rotation.key};
    head.key_forced = state->rotation.forced;
    g_queue_push_tail(&cursor->items, PACK_ITEM(head, HEAD, &head));
}

static void add_member(Cursor *cursor, const Member *member) {
    ProfileMessage profile;
    Pb__Registration registration = PB__REGISTRATION__INIT;
    registration.host = member->id;
    registration.incarnation = member->incarnation;
    registration.nonce = member->nonce;
    registration.serial = member->profile_serial;
    registration.stopping = member->stopping;
    registration.key_step = member->key_step;
    registration.profile = profile_encode(&member->profile, &profile);
    Pb__MemberItem item = PB__MEMBER_ITEM__INIT;
    item.registration = &registration;
    item.presence = member->presence;
    item.drained = member->drained;
    item.leaving = member->leaving;
    item.replaced = member->replaced;
    item.last_sequence = member->last_sequence;
    item.joined_revision = member->joined_revision;
    g_queue_push_tail(&cursor->items, PACK_ITEM(member, MEMBER, &item));

    for (const GList *link = member->results.head; link; link = link->next) {
        Pb__ResultItem result = PB__RESULT_ITEM__INIT;
        result.host = member->id;
        result.result = bytes_borrow(link->data);
        g_queue_push_tail(&cursor->items, PACK_ITEM(result, RESULT, &result));
    }
}

static void add_holds(Cursor *cursor, const GQueue *holds) {
    for (const GList *link = holds->head; link; link = link->next) {
        const Hold *hold = link->data;
        Pb__HoldSpec spec = PB__HOLD_SPEC__INIT;
        spec.lease_usec = hold->lease_usec;
        spec.stop_allowance_usec = hold->stop_allowance_usec;
        spec.persistent = hold->persistent;
        spec.shared = hold->shared;
        spec.slots = hold->queue->slots;
        spec.priority = hold->priority;
        spec.pid = hold->pid;
        spec.command = hold->command;
        Pb__HoldItem item = PB__HOLD_ITEM__INIT;
        item.id = hold->id;
        item.kind = hold->queue->kind;
        item.name = hold->queue->name;
        item.host = hold->host;
        item.uid = hold->uid;
        item.spec = &spec;
        item.value = bytes_borrow(hold->value);
        item.token = hold->token;
        item.since_wall_usec = hold->since_wall_usec;
        item.revoked = hold->revoked;
        item.asked = hold->asked;
        g_queue_push_tail(&cursor->items, PACK_ITEM(hold, HOLD, &item));
    }
}

static GBytes *pack_object(const Object *object) {
    Pb__ObjectItem item = PB__OBJECT_ITEM__INIT;
    item.kind = object->kind;
    item.name = (char *)object->name;
    item.value = (ProtobufCBinaryData){object->value_size, (uint8_t *)object_value(object)};
    item.version = object->version;
    item.created_revision = object->created_revision;
    item.changed_revision = object->changed_revision;
    item.created_wall_usec = object->created_wall_usec;
    item.changed_wall_usec = object->changed_wall_usec;
    item.host = object->host;
    item.uid = object->uid;
    item.ephemeral = object->ephemeral;
    if (object->password) {
        item.password_hash = object->password->hash;
        item.password_revision = object->password->revision;
    }
    return PACK_ITEM(object, OBJECT, &item);
}

static Cursor *cursor_new(State *state) {
    Cursor *cursor = g_new(Cursor, 1);
    *cursor = (Cursor){.state = state, .name = g_strdup("")};
    g_ptr_array_add(state->cursors, cursor);
    for (size_t kind = 0; kind < N_KINDS; kind++)
        cursor->handled[kind] = g_tree_new_full(compare_names, NULL, g_free, NULL);
    return cursor;
}

Cursor *cursor_open(State *state, const ImagePoint *point) {
    Cursor *cursor = cursor_new(state);
    add_head(cursor, point);
    FOREACH_IN_TREE (Member, member, state->members)
        add_member(cursor, member);
    for (size_t kind = 0; kind < N_KINDS; kind++)
        FOREACH_IN_TREE (Queue, queue, state->queues[kind]) {
            add_holds(cursor, &queue->holders);
            add_holds(cursor, &queue->waiters);
        }
    return cursor;
}

Cursor *cursor_open_data(State *state, const ImagePoint *point, const Epoch *epoch) {
    Cursor *cursor = cursor_new(state);
    Pb__HeadItem head = make_head(state, point, epoch);
    cursor->skips_ephemeral = true;
    g_queue_push_tail(&cursor->items, PACK_ITEM(head, HEAD, &head));
    if (epoch->founder != 0)
        add_member(cursor, &(Member){.id = epoch->founder, .profile = *epoch->profile});
    return cursor;
}

uint64_t cursor_walked_bytes(const Cursor *cursor) {
    return cursor->walked_bytes;
}

static bool is_wanted(const Cursor *cursor, const Object *object) {
    return object && !(object->ephemeral && cursor->skips_ephemeral);
}

void cursor_free(Cursor *cursor) {
    if (!cursor)
        return;
    g_ptr_array_remove(cursor->state->cursors, cursor);
    g_queue_clear_full(&cursor->items, (GDestroyNotify)g_bytes_unref);
    g_queue_clear_full(&cursor->preserved, (GDestroyNotify)object_unref);
    for (size_t kind = 0; kind < N_KINDS; kind++)
        g_tree_unref(cursor->handled[kind]);
    g_free(cursor->name);
    g_free(cursor);
}

void cursors_preserve(State *state, Pb__Kind kind, const char *name, const Object *old) {
    for (size_t i = 0; i < state->cursors->len; i++) {
        Cursor *cursor = state->cursors->pdata[i];
        if ((size_t)kind < cursor->kind ||
            ((size_t)kind == cursor->kind && compare_names(name, cursor->name, NULL) <= 0) ||
            g_tree_lookup(cursor->handled[kind], name))
            continue;
        g_tree_insert(cursor->handled[kind], g_strdup(name), cursor);
        if (is_wanted(cursor, old))
            g_queue_push_tail(&cursor->preserved, object_ref(old));
    }
}

/* Adds objects of the current kind until the room is used up, and returns what is left of it. */
static int64_t walk(Cursor *cursor, GPtrArray *items, int64_t room_bytes) {
    const Object *object = NULL;
    GTreeNode *at = g_tree_upper_bound(cursor->state->objects[cursor->kind], cursor->name);
    for (; at && room_bytes > 0; at = g_tree_node_next(at)) {
        object = g_tree_node_value(at);
        room_bytes -= (int64_t)object_size_bytes(object);
        cursor->walked_bytes += object_size_bytes(object);
        if (!g_tree_remove(cursor->handled[cursor->kind], object->name) && is_wanted(cursor, object))
            g_ptr_array_add(items, pack_object(object));
    }
    g_free(cursor->name);
    cursor->name = g_strdup(at && object ? object->name : "");
    cursor->kind += !at;
    return room_bytes;
}

GBytes *cursor_next(Cursor *cursor, uint64_t chunk_bytes, bool *ret_last) {
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    Pb__Chunk chunk = PB__CHUNK__INIT;
    for (int64_t room_bytes = (int64_t)MAX(chunk_bytes, 1); room_bytes > 0 && !chunk.last;) {
        GBytes *item = g_queue_pop_head(&cursor->items);
        if (!item && cursor->preserved.length > 0) {
            Object *object = g_queue_pop_head(&cursor->preserved);
            item = pack_object(object);
            object_unref(object);
        }
        if (item) {
            g_ptr_array_add(items, item);
            room_bytes -= (int64_t)g_bytes_get_size(item);
        } else if (cursor->kind < N_KINDS) {
            room_bytes = walk(cursor, items, room_bytes);
        } else {
            chunk.last = true;
        }
    }
    g_autofree ProtobufCBinaryData *data = g_new(ProtobufCBinaryData, items->len);
    for (size_t i = 0; i < items->len; i++)
        data[i] = bytes_borrow(items->pdata[i]);
    chunk.items = data;
    chunk.n_items = items->len;
    *ret_last = chunk.last;
    return message_pack(&chunk);
}
