#include "daemon/core/util.h"

#include <xxhash.h>

static int compare_ids(const void *a, const void *b, void *userdata) {
    return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}

GTree *id_tree_new(GDestroyNotify free_value) {
    return g_tree_new_full(compare_ids, NULL, NULL, free_value);
}

uint64_t random_next(uint64_t *seed) {
    uint64_t counter = ++*seed;
    return MAX(XXH3_64bits(&counter, sizeof counter), 1);
}

GBytes *message_pack(const void *message) {
    uint8_t *buffer = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
    return g_bytes_new_take(buffer, protobuf_c_message_pack(message, buffer));
}

ProtobufCBinaryData bytes_borrow(GBytes *bytes) {
    ProtobufCBinaryData data = {0};
    if (bytes)
        data.data = (uint8_t *)g_bytes_get_data(bytes, &data.len);
    return data;
}

void message_free(void *pointer_to_message) {
    protobuf_c_message_free_unpacked(*(void **)pointer_to_message, NULL);
}

bool ids_have(const GArray *ids, uint64_t id) {
    for (size_t i = 0; i < ids->len; i++)
        if (g_array_index(ids, uint64_t, i) == id)
            return true;
    return false;
}
