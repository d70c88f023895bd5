/* What may name an object or a key. Each check returns NULL, or a phrase that says what is wrong. */
#pragma once

/* With the name of a group, the lock whose persistent holds are its reboot slots. */
#define REBOOT_LOCK_PREFIX "coord.reboot."

/* Locks, elections, counters and hosts. Length is the caller's check: it has an error of its own. */
const char *name_problem(const char *name);

/* A canonical key path: "/" or "/a/b". */
const char *path_problem(const char *path);

/* "a//b/" becomes "/a/b". The caller frees the result with g_free(). */
char *path_canonical(const char *path);
