/* A cgroup below our own, for a command. It adds to the subreapers what they cannot do: one kill that no
 * fork outruns, and that also reaches processes which have become another user's. */
#pragma once

#include <stdbool.h>

/* The folder of this process's cgroup, to g_free(), or NULL. */
char *cgroup_own(void);
/* The new cgroup's folder, to g_free(), or NULL where we may not make one. */
char *cgroup_create(void);
/* These take NULL. */
bool cgroup_enter(const char *cgroup);
bool cgroup_kill(const char *cgroup);
/* Also removes the cgroups that the command has made below it. */
void cgroup_remove(const char *cgroup);
