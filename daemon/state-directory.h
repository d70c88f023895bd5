/* The state directory as a whole: its lock, and the order in which the key and the store change.
 *
 * The daemon may be killed between any two steps. A key is written only once there is a store, so a key
 * without a store is damage; and the key's file comes before any store, so a store without that file is
 * damage too. A store beside a file that holds no key is the leftover of a first start or a leave.
 *
 * These functions wait for the disk, so they are for when the node is not serving. They log the cause of a
 * failure. */
#pragma once

#include "daemon/membership.h"
#include "daemon/store/store.h"

typedef struct StateDirectory {
    char *path;
    int lock_fd;
    Membership membership;
} StateDirectory;

/* Writes nothing in a fresh directory. Returns -EBUSY if another daemon has it. */
int state_directory_open(const char *path, StateDirectory **ret_directory);
void state_directory_free(StateDirectory *directory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StateDirectory, state_directory_free)

/* There must be a key. Returns -EAGAIN once it has set damaged data aside: call it again with a new node. */
int state_directory_load(StateDirectory *directory, Node *node, Store **ret_store);
/* Puts a key in force. The first one comes with an empty store. `peers` may be NULL. */
int state_directory_adopt(StateDirectory *directory, const ClusterKey *key, KeyOrigin origin,
                          char *const *peers);

/* These two need the store to be closed. The first leaves an empty store, for a new host. */
int state_directory_set_aside(StateDirectory *directory, const char *reason);
/* Deletes the key and the store. `seed` is the key file's, which will no longer count, or NULL. */
int state_directory_forget(StateDirectory *directory, const ClusterKey *seed);
