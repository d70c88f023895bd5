/* What keeps a group's services from running, with no help from systemd or the bus: the files that their
 * drop-ins test for, and their cgroups. Functions that return int return a negative errno. */
#pragma once

#include "cli/unit/group.h"

/* Whether this kernel lets us kill a cgroup. */
bool fence_is_possible(void);

/* Gives the services their environment and lets them start. */
int fence_open(const Group *group, const char *hold_path, uint64_t token);
/* No service can start any more. Those that run keep their environment, for ExecStop=. */
void fence_close(const Group *group);
/* Kills the services' processes. Returns whether there were any. */
bool fence_kill(const Group *group);
/* From fence_open() until fence_remove(), a service may be running. */
bool fence_exists(const Group *group);
void fence_remove(const Group *group);
