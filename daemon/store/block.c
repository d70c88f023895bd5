#include "daemon/store/block.h"

#include <stddef.h>
#include <string.h>
#include <xxhash.h>

/* Little-endian. */
typedef struct Header {
    char magic[BLOCK_MAGIC_BYTES];
    uint32_t version, size;
    uint64_t serial, checksum;
} Header;

G_STATIC_ASSERT(sizeof(Header) == BLOCK_HEADER_BYTES);

static uint64_t checksum(const Header *header, const void *payload, size_t size) {
    return GUINT64_TO_LE(
        XXH3_64bits_withSeed(payload, size, XXH3_64bits(header, offsetof(Header, checksum))));
}

void block_clear(Block *block) {
    g_clear_pointer(&block->payload, g_bytes_unref);
}

int block_write(int fd, uint64_t offset, const Block *block) {
    size_t size;
    const void *payload = g_bytes_get_data(block->payload, &size);
    Header header = {
        .version = GUINT32_TO_LE(STORE_FORMAT_VERSION),
        .size = GUINT32_TO_LE(size),
        .serial = GUINT64_TO_LE(block->serial),
    };
    memcpy(header.magic, block->magic, sizeof header.magic);
    header.checksum = checksum(&header, payload, size);

    int r = file_write(fd, offset, &header, sizeof header);
    return r < 0 ? r : file_write(fd, offset + sizeof header, payload, size);
}

int block_read(int fd, uint64_t offset, size_t max_payload_bytes, Block *ret_block) {
    Header header;
    int r = file_read(fd, offset, &header, sizeof header);
    if (r < 0)
        return r;
    size_t size = GUINT32_FROM_LE(header.size);
    if (size > max_payload_bytes)
        return FILE_DAMAGED;

    g_autofree void *payload = g_malloc(size);
    r = file_read(fd, offset + sizeof header, payload, size);
    if (r < 0)
        return r;
    if (header.checksum != checksum(&header, payload, size))
        return FILE_DAMAGED;
    if (GUINT32_FROM_LE(header.version) > STORE_FORMAT_VERSION)
        return FILE_TOO_NEW;

    *ret_block = (Block){
        .serial = GUINT64_FROM_LE(header.serial),
        .payload = g_bytes_new_take(g_steal_pointer(&payload), size),
    };
    memcpy(ret_block->magic, header.magic, sizeof header.magic);
    return 0;
}

GBytes *block_pack_numbers(const uint64_t *numbers, size_t count) {
    uint64_t *packed = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        packed[i] = GUINT64_TO_LE(numbers[i]);
    return g_bytes_new_take(packed, count * sizeof *packed);
}

int block_unpack_numbers(GBytes *payload, uint64_t *ret_numbers, size_t count) {
    if (g_bytes_get_size(payload) != count * sizeof *ret_numbers)
        return FILE_DAMAGED;
    const uint64_t *packed = g_bytes_get_data(payload, NULL);
    for (size_t i = 0; i < count; i++)
        ret_numbers[i] = GUINT64_FROM_LE(packed[i]);
    return 0;
}
