/* A small value in a file of two slots, overwritten in place so that a full disk is no obstacle.
 *
 * A write goes to one slot, is synced, goes to the other and is synced again. So a power loss tears at most
 * one slot, and once a write is done both hold it: whichever is damaged later, no older value comes back. */
#pragma once

#include "daemon/store/block.h"

#include <stdbool.h>

/* A slot shares no disk block with the other. */
#define SLOT_BYTES 4096
#define SLOT_PAYLOAD_MAX_BYTES (SLOT_BYTES - BLOCK_HEADER_BYTES)

typedef struct Slots {
    int fd;
    Block value;   /* the serial counts the writes */
    unsigned next; /* the slot to overwrite first: never the only good one */
    bool uneven;   /* one slot is behind or damaged */
} Slots;

/* The file appears whole or not at all, and replaces any other. `magic` has BLOCK_MAGIC_BYTES characters. */
int slots_create(const char *directory, const char *name, const char *magic, GBytes *payload);
/* Changes nothing. May return FILE_DAMAGED or FILE_TOO_NEW. */
int slots_open(const char *directory, const char *name, const char *magic, Slots **ret_slots);
void slots_free(Slots *slots);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Slots, slots_free)

/* Call it before relying on the value that was read, which a killed daemon may have left in one slot only
 * or in the page cache only. */
int slots_settle(Slots *slots);
/* May be tried again after a failure. */
int slots_write(Slots *slots, GBytes *payload);
