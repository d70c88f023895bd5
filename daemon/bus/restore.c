/* Lease rule 8. The node revokes whatever is not restored. An owner that went while the daemon was away is
 * noticed as at any other time: its connection is unknown, its fd has hung up, or its ttl has run out. */
#include "daemon/bus/holding.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Inode -> fd. */
static GHashTable *stored_fds(void) {
    GHashTable *fds = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    int n_fds = sd_listen_fds(true);
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + n_fds; fd++) {
        struct stat status;
        if (fstat(fd, &status) == 0)
            g_hash_table_insert(fds, g_memdup2(&(uint64_t){status.st_ino}, sizeof(uint64_t)),
                                GINT_TO_POINTER(fd));
    }
    return fds;
}

static void discard_fd(void *inode, void *fd, void *userdata) {
    shutdown(GPOINTER_TO_INT(fd), SHUT_RDWR);
    close(GPOINTER_TO_INT(fd));
}

static bool restore_holding(Bus *bus, const LedgerEntry *entry, size_t slot, GHashTable *fds) {
    sd_id128_t bus_id;
    bool same_bus = *entry->client && sd_bus_get_bus_id(bus->system, &bus_id) >= 0 &&
                    sd_id128_equal(bus_id, entry->bus_id);
    Client *client = same_bus ? client_get(bus, entry->client) : NULL;
    int fd = GPOINTER_TO_INT(g_hash_table_lookup(fds, &entry->fd_inode));
    if ((entry->lifetime == LIFETIME_CONNECTION && !client) || (entry->lifetime == LIFETIME_FD && !fd) ||
        holding_find(bus, entry->status.id))
        return false;

    Holding *holding = holding_new(bus, user_get(bus, entry->uid), entry->lifetime, &entry->status);
    if (g_hash_table_remove(fds, &entry->fd_inode) && holding_watch_socket(holding, fd) < 0) {
        holding_free(holding);
        return false;
    }
    holding->slot = slot;
    holding->announced = true;
    holding->told = entry->status;
    holding->deadlines = entry->deadlines;
    holding->ttl_usec = entry->ttl_usec;
    holding_attach(holding, client);
    holding_set_expiry(holding, entry->expiry_usec);
    return true;
}

static bool restore_entry(Bus *bus, const LedgerEntry *entry, size_t slot, GHashTable *fds) {
    if (entry->host != node_status(bus->node).host || entry->status.state >= HOLD_LOST)
        return false;
    if (entry->lifetime != LIFETIME_LEADER)
        return restore_holding(bus, entry, slot, fds);
    if (bus->leader_slot)
        return false;
    bus->leader_slot = slot;
    return true;
}

void holdings_restore(Bus *bus) {
    g_autoptr(GHashTable) fds = stored_fds();
    LedgerEntry entry;
    for (size_t slot = 0; (slot = ledger_next(bus->ledger, slot, &entry));) {
        if (restore_entry(bus, &entry, slot, fds))
            node_hold_restore(bus->node, &entry.status);
        else
            ledger_remove(bus->ledger, &(size_t){slot});
    }
    g_hash_table_foreach(fds, discard_fd, NULL);
}
