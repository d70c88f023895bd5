/* Keeps a floating address on this host for as long as a hold lasts.
 *
 * An address outlives the process that added it, so killing that process proves nothing. It is therefore
 * added with a short lifetime, which is started anew only before the hold's deadline, and the hold has a stop
 * allowance that covers this lifetime and the kernel's lateness. Whether the host is cut off or this process
 * dies, the successor waits for that allowance; only a release, which follows the removal, spares it that. */
#pragma once

#include "cli/address/kernel.h"

/* The stop allowance that the hold must have. */
uint64_t keeper_allowance_usec(uint64_t lease_usec);

typedef struct KeeperOutcome {
    bool removed; /* the address is known to be gone, so the hold may be released */
    bool stopped; /* by a signal */
} KeeperOutcome;

/* Follows the hold on `hold_fd` until it is lost, or SIGTERM or SIGINT comes; the caller blocks those.
 * `text` is the address, for messages. Returns a status, and sets the outcome whatever that is. */
int keeper_run(const Floating *floating, const char *text, int hold_fd, uint64_t lease_usec,
               KeeperOutcome *ret_outcome);
