/* Shorthands for glib and protobuf-c. */
#pragma once

#include "daemon/core/state/view.h"
#include "daemon/core/wire.pb-c.h"

#include <errno.h>

/* A tree whose keys point at a uint64_t, usually a field of the value. */
GTree *id_tree_new(GDestroyNotify free_value);

/* The tree must not change during the loop. */
#define FOREACH_IN_TREE(type, item, tree)                                                                    \
    for (GTreeNode *item##_at = g_tree_node_first(tree); item##_at; item##_at = NULL)                        \
        for (type * item; item##_at && (item = g_tree_node_value(item##_at));                                \
             item##_at = g_tree_node_next(item##_at))

static inline void *tree_node_value(GTreeNode *node) {
    return node ? g_tree_node_value(node) : NULL;
}

static inline int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static inline void lower_to(uint64_t *value, uint64_t limit) {
    *value = MIN(*value, limit);
}

static inline void raise_to(uint64_t *value, uint64_t floor) {
    *value = MAX(*value, floor);
}

/* Has `when_usec` come? If not, the next wake-up is no later than that. */
static inline bool is_due(uint64_t when_usec, uint64_t now_usec, uint64_t *wake_usec) {
    if (now_usec >= when_usec)
        return true;
    lower_to(wake_usec, when_usec);
    return false;
}

bool ids_have(const GArray *ids, uint64_t id);

/* Advances the generator `*seed`. Never 0. */
uint64_t random_next(uint64_t *seed);

GBytes *message_pack(const void *message);
ProtobufCBinaryData bytes_borrow(GBytes *bytes); /* takes NULL */
void message_free(void *pointer_to_message);
#define UNPACKED __attribute__((cleanup(message_free)))

#define MESSAGE(field, FIELD, value)                                                                         \
    ((Pb__Message){.base = PROTOBUF_C_MESSAGE_INIT(&pb__message__descriptor),                                \
                   .body_case = PB__MESSAGE__BODY_##FIELD,                                                   \
                   .field = (value)})
#define COMMAND(field, FIELD, value)                                                                         \
    ((Pb__Command){.base = PROTOBUF_C_MESSAGE_INIT(&pb__command__descriptor),                                \
                   .body_case = PB__COMMAND__BODY_##FIELD,                                                   \
                   .field = (value)})
