/* What has gone wrong with remote addresses: kept for net_report(), and logged without flooding. */
#pragma once

#include "daemon/net/net.h"

#define TROUBLES_MAX 32

/* Lets a few lines through every ten seconds. Starts out as all zero. */
typedef struct LogLimit {
    uint64_t since_usec;
    unsigned lines, dropped;
} LogLimit;

void log_limited(LogLimit *limit, int priority, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Starts out as all zero. */
typedef struct Troubles {
    NetTrouble entries[TROUBLES_MAX]; /* the oldest first */
    size_t n_entries;
    /* One for each kind, so that a flood of one hides no other. */
    LogLimit limits[NET_TROUBLE_MALFORMED + 1];
} Troubles;

/* Logs it unless it is what was last noted for the address. `detail` is a phrase, or NULL if the caller logs.
 */
void troubles_note(Troubles *troubles, NetTroubleKind kind, const Address *address, const char *detail);
void troubles_clear(Troubles *troubles, const Address *address);
