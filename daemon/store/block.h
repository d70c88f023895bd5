/* The checksummed unit of every file but the log. Its 32-byte header keeps this layout in all versions, and
 * the checksum is tested before the version, so a damaged block never passes for a newer one. */
#pragma once

#include "daemon/store/file.h"

#define STORE_FORMAT_VERSION 1
#define BLOCK_MAGIC_BYTES 8
#define BLOCK_HEADER_BYTES 32

typedef struct Block {
    char magic[BLOCK_MAGIC_BYTES + 1]; /* what it holds */
    uint64_t serial;
    GBytes *payload;
} Block;

void block_clear(Block *block);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Block, block_clear)

int block_write(int fd, uint64_t offset, const Block *block);
/* May return FILE_DAMAGED or FILE_TOO_NEW. */
int block_read(int fd, uint64_t offset, size_t max_payload_bytes, Block *ret_block);

/* A payload of `count` little-endian numbers. Unpacking returns FILE_DAMAGED for any other size. */
GBytes *block_pack_numbers(const uint64_t *numbers, size_t count);
int block_unpack_numbers(GBytes *payload, uint64_t *ret_numbers, size_t count);
