/* Objects, and the ordered trees that hold them. Users choose the names, so no hash table is used. */
#include "daemon/core/state/internal.h"

#include <xxhash.h>

/* The header, the tree's node and the allocator's share, fixed so that all builds count alike. */
#define OBJECT_OVERHEAD_BYTES 136
#define PASSWORD_BYTES 112

int compare_names(const void *a, const void *b, void *userdata) {
    const unsigned char *x = a, *y = b;
    while (*x && *x == *y) {
        x++;
        y++;
    }
    return (*x == '/' ? 1 : *x) - (*y == '/' ? 1 : *y);
}

Object *object_new(Pb__Kind kind, const char *name, ProtobufCBinaryData value) {
    size_t name_size = strlen(name) + 1;
    Object *object = g_malloc(sizeof *object + name_size + value.len + 1);
    *object = (Object){.kind = kind, .name_size = name_size, .value_size = value.len, .references = 1};
    memcpy(object->name, name, name_size);
    if (value.len > 0)
        memcpy(object->name + name_size, value.data, value.len);
    object->name[name_size + value.len] = '\0';
    return object;
}

Object *object_ref(const Object *object) {
    Object *shared = (Object *)object;
    if (shared)
        shared->references++;
    return shared;
}

void object_unref(Object *object) {
    if (!object || --object->references > 0)
        return;
    g_free(object->password);
    g_free(object);
}

void object_set_password(Object *object, const char *hash, uint64_t revision) {
    g_clear_pointer(&object->password, g_free);
    if (!*hash)
        return;
    size_t size = strlen(hash) + 1;
    object->password = g_malloc(sizeof(Password) + size);
    object->password->revision = revision;
    memcpy(object->password->hash, hash, size);
}

const uint8_t *object_value(const Object *object) {
    return (const uint8_t *)object->name + object->name_size;
}

int64_t object_number(const Object *object) {
    return object ? g_ascii_strtoll((const char *)object_value(object), NULL, 10) : 0;
}

uint64_t object_size_bytes(const Object *object) {
    return (uint64_t)OBJECT_OVERHEAD_BYTES + object->name_size + object->value_size +
           (object->password ? PASSWORD_BYTES : 0);
}

static uint64_t object_digest(const Object *object) {
    return XXH3_64bits_withSeed(object->name, object->name_size + object->value_size,
                                object->changed_revision + (object->version << 32));
}

void objects_replace(State *state, const Object *old, const Object *object) {
    const Object *either = object ? object : old;
    cursors_preserve(state, either->kind, either->name, old);
    state->work += 1 + (either->name_size + either->value_size) / (4 * KIB);
    if (old) {
        state->size_bytes -= object_size_bytes(old);
        state->objects_digest -= object_digest(old);
        if (old->password && old->kind == PB__KIND__KEY)
            g_tree_remove(state->guarding_keys, old->name);
    }
    if (!object) {
        g_tree_remove(state->objects[old->kind], old->name);
        return;
    }
    state->size_bytes += object_size_bytes(object);
    state->objects_digest += object_digest(object);
    Object *kept = object_ref(object);
    g_tree_replace(state->objects[kept->kind], kept->name, kept);
    if (kept->password && kept->kind == PB__KIND__KEY)
        g_tree_insert(state->guarding_keys, kept->name, kept);
}

const Object *state_object(const State *state, Pb__Kind kind, const char *name) {
    if (kind == PB__KIND__KEY && g_str_equal(name, "/"))
        return state->root;
    return g_tree_lookup(state->objects[kind], name);
}

const Object *state_object_after(const State *state, Pb__Kind kind, const char *after) {
    return tree_node_value(g_tree_upper_bound(state->objects[kind], after));
}

/* What follows "parent/" in a path, or NULL if the path is not beneath the parent. */
static const char *below(const char *parent, const char *path) {
    size_t length = parent[1] ? strlen(parent) : 0;
    return strncmp(path, parent, length) == 0 && path[length] == '/' && path[length + 1] ? path + length + 1
                                                                                         : NULL;
}

const Object *state_key_below(const State *state, const char *parent, const char *after, bool recursive) {
    g_autofree char *past_subtree = NULL;
    if (!after || compare_names(after, parent, NULL) < 0)
        after = parent;
    const char *rest = below(parent, after);
    /* No name has a control character, so this sorts right after the last of the child's subtree. */
    if (rest && !recursive)
        after = past_subtree = g_strdup_printf("%.*s\2", (int)(rest - after + strcspn(rest, "/")), after);
    const Object *next = state_object_after(state, PB__KIND__KEY, after);
    return next && below(parent, next->name) ? next : NULL;
}

/* Subtrees have no breaks, so whatever guards a path also contains the last guarding key up to that path.
 * Going straight to the ancestor that the two share saves a lookup for each level of a deep tree. */
static const Password *key_guard(const State *state, const char *name) {
    if (g_tree_nnodes(state->guarding_keys) == 0)
        return NULL;
    g_autofree char *path = g_strdup(name);
    while (*path) {
        GTreeNode *next = g_tree_upper_bound(state->guarding_keys, path);
        const Object *key =
            tree_node_value(next ? g_tree_node_previous(next) : g_tree_node_last(state->guarding_keys));
        if (!key)
            return NULL;
        if (g_str_equal(key->name, path) || below(key->name, path))
            return key->password;
        size_t shared = 0;
        for (size_t i = 0; path[i] && path[i] == key->name[i]; i++)
            if (path[i] == '/')
                shared = i;
        path[shared] = '\0';
    }
    return NULL;
}

const Password *state_guard(const State *state, Pb__Kind kind, const char *name) {
    if (kind == PB__KIND__KEY)
        return key_guard(state, name);
    const Object *object = state_object(state, kind, name);
    return object ? object->password : NULL;
}
