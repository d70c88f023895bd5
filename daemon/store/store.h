/* The disk seam on real files, in the folder "data" of the state directory; see docs/storage.md.
 *
 * The folder appears and disappears by one rename, so a daemon that is killed at any moment leaves a whole
 * store or none, and a missing file is always damage. */
#pragma once

#include "daemon/core/node.h"
#include "daemon/store/file.h"

#include <systemd/sd-event.h>

typedef struct Store Store;

/* These three need the store to be closed, and the first needs there to be none. */
int store_create(const char *state_directory);
/* Keeps the newest three. `ret_path` is where the data went, or NULL if there was none. */
int store_set_aside(const char *state_directory, char **ret_path);
int store_remove(const char *state_directory);

bool store_exists(const char *state_directory);

/* Loads the data into a new node. On failure it has changed no file, the node is of no more use, and
 * `ret_problem` says what is wrong with which file. FILE_DAMAGED and -ESTALE (another machine's) mean that
 * the data must never be used; FILE_TOO_NEW and errors of the system say nothing against it. */
int store_open(const char *state_directory, Node *node, Store **ret_store, char **ret_problem);
/* Calls node_set_disk() and starts the disk threads. `damaged` is called if the log turns out to be damaged
 * while it is written; nothing more is then stored. */
int store_start(Store *store, sd_event *event, void (*damaged)(void *userdata), void *userdata);
/* Call it after each node_flush(): hands the operations that were queued to the threads. */
void store_flush(Store *store);
/* Writes what it can of the queued votes and records, and the mark. Takes NULL. */
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)
