/* The daemon may be killed between any two stores. So a slot's ID is written last and cleared alone, and an
 * update writes whole words, with the state last. */
#include "daemon/bus/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER_FORMAT 1
#define SLOTS_MIN 32

#define STORE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELEASE)

typedef union Slot {
    struct {
        uint32_t format, slot_bytes;
        sd_id128_t boot_id;
    } header; /* slot 0 */
    LedgerEntry entry;
} Slot;

struct Ledger {
    int fd;
    Slot *slots;
    size_t n_slots;
    GArray *free_slots; /* of size_t */
};

void ledger_free(Ledger *ledger) {
    if (!ledger)
        return;
    if (ledger->slots)
        munmap(ledger->slots, ledger->n_slots * sizeof(Slot));
    close(ledger->fd);
    g_array_unref(ledger->free_slots);
    g_free(ledger);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

static int ledger_grow(Ledger *ledger, size_t n_slots) {
    /* A store to a page that a full tmpfs cannot supply would be fatal. */
    int r = posix_fallocate(ledger->fd, 0, (off_t)(n_slots * sizeof(Slot)));
    if (r)
        return -r;
    Slot *slots = mmap(NULL, n_slots * sizeof(Slot), PROT_READ | PROT_WRITE, MAP_SHARED, ledger->fd, 0);
    if (slots == MAP_FAILED)
        return -errno;
    if (ledger->slots)
        munmap(ledger->slots, ledger->n_slots * sizeof(Slot));
    for (size_t slot = n_slots - 1; slot >= MAX(ledger->n_slots, 1); slot--)
        if (!slots[slot].entry.status.id)
            g_array_append_val(ledger->free_slots, slot);
    ledger->slots = slots;
    ledger->n_slots = n_slots;
    return 0;
}

int ledger_open(const char *directory, Ledger **ret_ledger) {
    Slot expected = {.header = {.format = LEDGER_FORMAT, .slot_bytes = sizeof(Slot)}}, found = {0};
    int r = sd_id128_get_boot(&expected.header.boot_id);
    if (r < 0)
        return r;
    g_autofree char *path = g_build_filename(directory, "holds", NULL);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return -errno;
    g_autoptr(Ledger) ledger = g_new0(Ledger, 1);
    ledger->fd = fd;
    ledger->free_slots = g_array_new(FALSE, FALSE, sizeof(size_t));

    bool ours =
        read(fd, &found, sizeof found) == sizeof found && memcmp(&found, &expected, sizeof found.header) == 0;
    struct stat status;
    if ((!ours && ftruncate(fd, 0) < 0) || fstat(fd, &status) < 0)
        return -errno;
    r = ledger_grow(ledger, MAX((size_t)status.st_size / sizeof(Slot), SLOTS_MIN));
    if (r < 0)
        return r;
    ledger->slots[0].header = expected.header;
    *ret_ledger = g_steal_pointer(&ledger);
    return 0;
}

size_t ledger_add(Ledger *ledger, const LedgerEntry *entry) {
    GArray *free_slots = ledger->free_slots;
    if (free_slots->len == 0 && ledger_grow(ledger, 2 * ledger->n_slots) < 0)
        return 0;
    size_t slot = g_array_index(free_slots, size_t, free_slots->len - 1);
    g_array_set_size(free_slots, free_slots->len - 1);

    LedgerEntry unnamed = *entry;
    unnamed.status.id = 0;
    ledger->slots[slot].entry = unnamed;
    STORE(ledger->slots[slot].entry.status.id, entry->status.id);
    return slot;
}

void ledger_update(Ledger *ledger, size_t slot, const HoldStatus *status, uint64_t expiry_usec) {
    if (!slot)
        return;
    LedgerEntry *entry = &ledger->slots[slot].entry;
    STORE(entry->expiry_usec, expiry_usec);
    STORE(entry->status.deadline_usec, status->deadline_usec);
    STORE(entry->status.token, status->token);
    STORE(entry->status.asked, status->asked);
    STORE(entry->status.state, status->state);
}

void ledger_remove(Ledger *ledger, size_t *slot) {
    if (!*slot)
        return;
    STORE(ledger->slots[*slot].entry.status.id, 0);
    g_array_append_vals(ledger->free_slots, slot, 1);
    *slot = 0;
}

size_t ledger_next(const Ledger *ledger, size_t after, LedgerEntry *ret_entry) {
    for (size_t slot = after + 1; slot < ledger->n_slots; slot++) {
        if (!ledger->slots[slot].entry.status.id)
            continue;
        *ret_entry = ledger->slots[slot].entry;
        ret_entry->client[sizeof ret_entry->client - 1] = '\0';
        return slot;
    }
    return 0;
}
