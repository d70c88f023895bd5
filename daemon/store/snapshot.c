#include "daemon/store/snapshot.h"

#include "common/limits.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#define UNFINISHED_FILE SNAPSHOT_FILE ".new"
#define MAGIC_CHUNK "coordchk"
#define MAGIC_END "coordend"
#define CHUNK_MAX_BYTES (16 * MIB)

/* The log's syncs share the disk, and would wait behind a long one. */
#define SYNC_EVERY_BYTES MIB

struct SnapshotWriter {
    char *directory;
    int fd;
    /* After a failed sync the kernel may drop the pages and let the next sync succeed. So blocks are kept
     * until they are synced, and a failure has them all written again. */
    GArray *unsynced; /* of Block */
    size_t n_written;
    uint64_t synced_bytes, written_bytes, n_blocks;
    bool ended;
};

int snapshot_probe(const char *directory) {
    AUTO_CLOSE int fd = file_open(directory, SNAPSHOT_FILE, O_RDONLY);
    g_auto(Block) block = {0};
    return fd < 0 ? fd : block_read(fd, 0, CHUNK_MAX_BYTES, &block);
}

int snapshot_load(const char *directory, SnapshotVisit visit, void *userdata, SnapshotEnd *ret_end) {
    AUTO_CLOSE int fd = file_open(directory, SNAPSHOT_FILE, O_RDONLY);
    if (fd < 0)
        return fd;

    for (uint64_t serial = 0, offset = 0;; serial++) {
        g_auto(Block) block = {0};
        int r = block_read(fd, offset, CHUNK_MAX_BYTES, &block);
        if (r < 0)
            return r;
        if (block.serial != serial)
            return FILE_DAMAGED;
        if (strcmp(block.magic, MAGIC_END) == 0) {
            uint64_t numbers[2];
            r = block_unpack_numbers(block.payload, numbers, G_N_ELEMENTS(numbers));
            if (r >= 0)
                *ret_end = (SnapshotEnd){numbers[0], numbers[1]};
            return r;
        }

        size_t size;
        const uint8_t *bytes = g_bytes_get_data(block.payload, &size);
        r = strcmp(block.magic, MAGIC_CHUNK) == 0 ? visit(userdata, bytes, size) : FILE_DAMAGED;
        if (r < 0)
            return r;
        offset += BLOCK_HEADER_BYTES + size;
    }
}

static void clear_block(void *block) {
    block_clear(block);
}

SnapshotWriter *snapshot_writer_new(const char *directory) {
    SnapshotWriter *writer = g_new0(SnapshotWriter, 1);
    writer->directory = g_strdup(directory);
    writer->fd = -1;
    writer->unsynced = g_array_new(FALSE, FALSE, sizeof(Block));
    g_array_set_clear_func(writer->unsynced, clear_block);
    return writer;
}

void snapshot_remove_unfinished(const char *directory) {
    g_autofree char *path = g_build_filename(directory, UNFINISHED_FILE, NULL);
    unlink(path);
}

void snapshot_writer_free(SnapshotWriter *writer) {
    if (!writer)
        return;
    snapshot_remove_unfinished(writer->directory);
    fd_closep(&writer->fd);
    g_array_unref(writer->unsynced);
    g_free(writer->directory);
    g_free(writer);
}

void snapshot_writer_add(SnapshotWriter *writer, GBytes *chunk) {
    g_assert(!writer->ended && g_bytes_get_size(chunk) <= CHUNK_MAX_BYTES);
    Block block = {MAGIC_CHUNK, writer->n_blocks++, g_bytes_ref(chunk)};
    g_array_append_val(writer->unsynced, block);
}

void snapshot_writer_end(SnapshotWriter *writer, const SnapshotEnd *end) {
    const uint64_t numbers[] = {end->generation, end->first_record};
    Block block = {MAGIC_END, writer->n_blocks++, block_pack_numbers(numbers, G_N_ELEMENTS(numbers))};
    g_array_append_val(writer->unsynced, block);
    writer->ended = true;
}

static int write_blocks(SnapshotWriter *writer) {
    for (; writer->n_written < writer->unsynced->len; writer->n_written++) {
        const Block *block = &g_array_index(writer->unsynced, Block, writer->n_written);
        int r = block_write(writer->fd, writer->written_bytes, block);
        if (r < 0)
            return r;
        writer->written_bytes += BLOCK_HEADER_BYTES + g_bytes_get_size(block->payload);
    }
    if (!writer->ended && writer->written_bytes - writer->synced_bytes < SYNC_EVERY_BYTES)
        return 0;

    int r = file_sync(writer->fd);
    if (r < 0)
        return r;
    writer->synced_bytes = writer->written_bytes;
    g_array_set_size(writer->unsynced, 0);
    writer->n_written = 0;
    return 0;
}

int snapshot_writer_flush(SnapshotWriter *writer) {
    if (writer->fd < 0)
        writer->fd = file_open(writer->directory, UNFINISHED_FILE, O_WRONLY | O_CREAT | O_TRUNC);
    int r = writer->fd < 0 ? writer->fd : write_blocks(writer);
    if (r < 0) {
        writer->n_written = 0;
        writer->written_bytes = writer->synced_bytes;
        return r;
    }
    return writer->ended ? file_rename(writer->directory, UNFINISHED_FILE, SNAPSHOT_FILE) : 0;
}
