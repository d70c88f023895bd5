#include "daemon/state-directory.h"

#include "daemon/log.h"

#include <fcntl.h>
#include <sys/file.h>

static int report(const StateDirectory *directory, int result, const char *action) {
    if (result < 0)
        log_topic(LOG_ERR, "disk", "Cannot %s %s: %s", action, directory->path, g_strerror(-result));
    return result;
}

static int replace_membership(StateDirectory *directory, const Membership *membership) {
    int r = membership_write(directory->path, membership);
    if (r >= 0)
        directory->membership = *membership;
    return report(directory, r, "write the key's file in");
}

static int set_store_aside(StateDirectory *directory, const char *reason, const char *next) {
    g_autofree char *path = NULL;
    int r = report(directory, store_set_aside(directory->path, &path), "set aside the data in");
    if (r >= 0)
        log_topic(LOG_ERR, "damage", "%s. %s%s%s%s", reason, path ? "The data is set aside in " : "",
                  path ?: "", path ? ". " : "", next);
    return r;
}

static int lock(StateDirectory *directory) {
    directory->lock_fd = g_mkdir_with_parents(directory->path, 0700) < 0
                             ? file_errno()
                             : file_open(directory->path, ".", O_RDONLY | O_DIRECTORY);
    if (directory->lock_fd < 0)
        return report(directory, directory->lock_fd, "open the state directory");
    if (flock(directory->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return report(directory, file_errno(), "lock the state directory");
    log_topic(LOG_ERR, "disk", "Another coordd is using %s. Stop it, or give this one its own --instance=.",
              directory->path);
    return -EBUSY;
}

static int read_membership(StateDirectory *directory) {
    int r = membership_read(directory->path, false, &directory->membership);
    if (r == -ENOENT && !store_exists(directory->path))
        return 0;
    if (r == FILE_TOO_NEW) {
        log_topic(
            LOG_ERR, "disk",
            "%s/" MEMBERSHIP_FILE
            " was written by a newer version of coord. Nothing was changed; install that version again.",
            directory->path);
        return r;
    }
    if (r == -ENOENT || r == FILE_DAMAGED)
        r = replace_membership(directory, &(Membership){.lost_data = true});
    else
        report(directory, r, "read the key's file in");
    if (r < 0 || directory->membership.origin != KEY_NONE)
        return r;

    if (!directory->membership.lost_data)
        return report(directory, store_remove(directory->path), "remove the data in");
    g_autofree char *reason =
        g_strdup_printf("The key in %s/" MEMBERSHIP_FILE " was damaged or missing", directory->path);
    return set_store_aside(directory, reason, "Unless a key file seeds it, run \"coordctl join\" again.");
}

int state_directory_open(const char *path, StateDirectory **ret_directory) {
    g_autoptr(StateDirectory) directory = g_new0(StateDirectory, 1);
    directory->path = g_strdup(path);
    int r = lock(directory);
    if (r >= 0)
        r = read_membership(directory);
    if (r >= 0)
        *ret_directory = g_steal_pointer(&directory);
    return r;
}

void state_directory_free(StateDirectory *directory) {
    if (!directory)
        return;
    fd_closep(&directory->lock_fd);
    g_free(directory->path);
    g_free(directory);
}

int state_directory_load(StateDirectory *directory, Node *node, Store **ret_store) {
    g_autofree char *problem = NULL;
    g_autoptr(Store) store = NULL;
    int r = store_open(directory->path, node, &store, &problem);
    if (r == FILE_DAMAGED || r == -ESTALE) {
        r = state_directory_set_aside(directory, problem);
        return r < 0 ? r : -EAGAIN;
    }
    if (r < 0) {
        log_topic(LOG_ERR, "disk", "%s. Nothing was changed; %s.", problem,
                  r == FILE_TOO_NEW ? "install that version again" : "check the disk and the file's owner");
        return r;
    }

    /* Not before: beside a newer store, even this file must stay as it is. */
    r = report(directory, membership_read(directory->path, true, &directory->membership),
               "check the key's file in");
    if (r >= 0)
        *ret_store = g_steal_pointer(&store);
    return r;
}

int state_directory_adopt(StateDirectory *directory, const ClusterKey *key, KeyOrigin origin,
                          char *const *peers) {
    Membership membership = directory->membership;
    if (membership.origin == KEY_NONE) {
        int r = replace_membership(directory, &membership);
        if (r >= 0)
            r = report(directory, store_remove(directory->path), "remove the data in");
        if (r >= 0)
            r = report(directory, store_create(directory->path), "create the data in");
        if (r < 0)
            return r;
    }

    /* A key that init has just made owes nothing to the cluster whose data was lost. */
    if (membership.origin == KEY_NONE && origin == KEY_INIT)
        membership.lost_data = false;
    membership.origin = origin;
    membership.key = *key;
    membership_add_peers(&membership, peers);
    return replace_membership(directory, &membership);
}

int state_directory_set_aside(StateDirectory *directory, const char *reason) {
    Membership membership = directory->membership;
    membership.lost_data = true;
    int r = set_store_aside(
        directory, reason,
        "This host rejoins its cluster as a new member, and has no vote until it has caught up.");
    if (r >= 0)
        r = replace_membership(directory, &membership);
    return r < 0 ? r : report(directory, store_create(directory->path), "create the data in");
}

int state_directory_forget(StateDirectory *directory, const ClusterKey *seed) {
    Membership membership = {.left = {key_fingerprint(&directory->membership.key)}};
    if (seed)
        membership.left[1] = key_fingerprint(seed);
    int r = replace_membership(directory, &membership);
    return r < 0 ? r : report(directory, store_remove(directory->path), "remove the data in");
}
