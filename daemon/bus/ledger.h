/* Lease rule 8: who owns each hold, and its last status, kept for the next start of the daemon. The file is
 * in the runtime directory and is mapped, so that keeping it current takes no system call. */
#pragma once

#include "daemon/core/node.h"

#include <systemd/sd-id128.h>

typedef struct Ledger Ledger;

typedef enum Lifetime {
    LIFETIME_CONNECTION,
    LIFETIME_FD,
    LIFETIME_TTL,
    LIFETIME_PERSISTENT,
    LIFETIME_LEADER, /* the node's own */
} Lifetime;

typedef struct LedgerEntry {
    HoldStatus status;    /* an ID of 0 marks a free slot */
    uint64_t expiry_usec; /* the end of its ttl or, while it waits, its timeout; or NEVER */
    /* These never change. */
    HostId host;
    uint32_t uid;
    Lifetime lifetime;
    bool deadlines;
    uint64_t ttl_usec;
    uint64_t fd_inode;
    sd_id128_t bus_id;
    char client[32]; /* its unique name on that bus */
} LedgerEntry;

/* Entries of another boot or another layout are dropped. */
int ledger_open(const char *directory, Ledger **ret_ledger);
/* The entries stay in the file. Takes NULL. */
void ledger_free(Ledger *ledger);

/* Slots count from 1. Returns 0 if the file cannot grow. */
size_t ledger_add(Ledger *ledger, const LedgerEntry *entry);
/* These two ignore slot 0. */
void ledger_update(Ledger *ledger, size_t slot, const HoldStatus *status, uint64_t expiry_usec);
void ledger_remove(Ledger *ledger, size_t *slot);
/* The next slot in use, or 0. `after` is 0 for the first. */
size_t ledger_next(const Ledger *ledger, size_t after, LedgerEntry *ret_entry);
