/* Whether a host may reboot, judged from Cluster.Status and the locks of Cluster.ListHolds. No I/O.
 *
 * A slot is a persistent hold on its group's lock, and whoever has one counts as down. A host decides only
 * after it has taken its slot, from a listing that a majority confirmed. Of two hosts that decide at once,
 * in whatever groups, at least one therefore sees the other. */
#pragma once

#include "cli/record.h"
#include "common/names.h"

bool hold_is_reboot_slot(json_object *hold);

/* These return NULL, or what is in the way as a sentence, which the caller frees. */

/* What no amount of waiting will change. */
char *turn_never_comes(json_object *status);
/* Slots of this host are left out of account. */
char *turn_obstacle(json_object *status, json_object *holds, const char *lock, uint64_t n_slots);
