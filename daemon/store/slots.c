#include "daemon/store/slots.h"

#include <fcntl.h>
#include <string.h>

int slots_create(const char *directory, const char *name, const char *magic, GBytes *payload) {
    static const uint8_t zeros[SLOT_BYTES];
    g_autofree char *temporary = g_strconcat(name, ".new", NULL);
    AUTO_CLOSE int fd = file_open(directory, temporary, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fd;

    Block block = {.payload = payload};
    g_strlcpy(block.magic, magic, sizeof block.magic);
    int r = 0;
    for (uint64_t slot = 0; slot < 2 && r >= 0; slot++) {
        r = file_write(fd, slot * SLOT_BYTES, zeros, sizeof zeros);
        if (r >= 0)
            r = block_write(fd, slot * SLOT_BYTES, &block);
    }
    if (r >= 0)
        r = file_sync(fd);
    return r < 0 ? r : file_rename(directory, temporary, name);
}

int slots_open(const char *directory, const char *name, const char *magic, Slots **ret_slots) {
    g_autoptr(Slots) slots = g_new0(Slots, 1);
    slots->fd = file_open(directory, name, O_RDWR);
    if (slots->fd < 0)
        return slots->fd;

    for (unsigned slot = 0; slot < 2; slot++) {
        g_auto(Block) block = {0};
        int r = block_read(slots->fd, (uint64_t)slot * SLOT_BYTES, SLOT_PAYLOAD_MAX_BYTES, &block);
        if (r < 0 && r != FILE_DAMAGED)
            return r;
        if (r < 0 || strcmp(block.magic, magic) != 0) {
            slots->uneven = true;
            continue;
        }
        if (slots->value.payload && block.serial != slots->value.serial)
            slots->uneven = true;
        if (!slots->value.payload || block.serial > slots->value.serial) {
            block_clear(&slots->value);
            slots->value = block;
            block.payload = NULL;
            slots->next = !slot;
        }
    }
    if (!slots->value.payload)
        return FILE_DAMAGED;
    *ret_slots = g_steal_pointer(&slots);
    return 0;
}

void slots_free(Slots *slots) {
    if (!slots)
        return;
    fd_closep(&slots->fd);
    block_clear(&slots->value);
    g_free(slots);
}

/* The rest of the slot is blanked: it may hold the tail of a longer, secret value. */
static int write_next_slot(Slots *slots, const Block *block) {
    static const uint8_t zeros[SLOT_BYTES];
    uint64_t offset = (uint64_t)slots->next * SLOT_BYTES;
    size_t used = BLOCK_HEADER_BYTES + g_bytes_get_size(block->payload);
    int r = block_write(slots->fd, offset, block);
    if (r >= 0)
        r = file_write(slots->fd, offset + used, zeros, SLOT_BYTES - used);
    if (r >= 0)
        r = file_sync(slots->fd);
    if (r >= 0)
        slots->next = !slots->next;
    return r;
}

int slots_settle(Slots *slots) {
    int r = file_sync(slots->fd);
    if (r >= 0 && slots->uneven)
        r = write_next_slot(slots, &slots->value);
    slots->uneven = slots->uneven && r < 0;
    return r;
}

int slots_write(Slots *slots, GBytes *payload) {
    g_assert(g_bytes_get_size(payload) <= SLOT_PAYLOAD_MAX_BYTES);
    /* Even a failed write uses up its serial, or two slots could hold different values under one. */
    slots->value.serial++;
    Block block = slots->value;
    block.payload = payload;
    for (int i = 0; i < 2; i++) {
        int r = write_next_slot(slots, &block);
        if (r < 0)
            return r;
    }
    g_bytes_ref(payload);
    block_clear(&slots->value);
    slots->value.payload = payload;
    return 0;
}
