#include "cli/unit/fence.h"

#include "cli/guard/cgroup.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

bool fence_is_possible(void) {
    g_autofree char *own = cgroup_own();
    g_autofree char *file = own ? g_build_filename(own, "cgroup.kill", NULL) : NULL;
    return file && access(file, W_OK) == 0;
}

static int write_file(const char *path, const char *text) {
    errno = EIO;
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL) ? 0 : -errno;
}

int fence_open(const Group *group, const char *hold_path, uint64_t token) {
    g_autofree char *directory = group_directory(group), *path = group_environment_path(group);
    g_autoptr(GString) environment = g_string_new(NULL);
    g_string_printf(environment, "COORD_TOKEN=%" PRIu64 "\nCOORD_HOLD=%s\n", token, hold_path);
    if (group->instance)
        g_string_append_printf(environment, "COORD_INSTANCE=%s\n", group->instance);

    int r = g_mkdir_with_parents(directory, 0755) < 0 ? -errno : 0;
    /* A service may be reading it when another joins the group. */
    if (r >= 0 && access(path, F_OK) < 0)
        r = write_file(path, environment->str);
    for (guint i = 0; i < group->services->len && r >= 0; i++) {
        g_autofree char *gate = group_gate_path(group, group->services->pdata[i]);
        r = write_file(gate, "");
    }
    return r;
}

static void remove_files(const Group *group, const char *suffix) {
    g_autofree char *path = group_directory(group);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (g_str_has_suffix(name, suffix))
            unlink(file);
    }
}

void fence_close(const Group *group) {
    remove_files(group, ".service");
}

bool fence_exists(const Group *group) {
    g_autofree char *directory = group_directory(group);
    return access(directory, F_OK) == 0;
}

void fence_remove(const Group *group) {
    g_autofree char *directory = group_directory(group);
    remove_files(group, "");
    rmdir(directory);
}

static bool is_populated(const char *cgroup) {
    g_autofree char *path = g_build_filename(cgroup, "cgroup.events", NULL), *events = NULL;
    return g_file_get_contents(path, &events, NULL, NULL) && strstr(events, "populated 1");
}

/* Slice= and templates move a service's cgroup, and systemd names it only once it has started. So we look
 * for it in every slice. systemd puts "_" before a name that the kernel might want. */
static bool kill_in_slice(const Group *group, const char *slice) {
    bool found = false;
    g_autoptr(GDir) directory = g_dir_open(slice, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        bool is_slice = g_str_has_suffix(name, ".slice");
        if (!is_slice && !group_has_service(group, name + (*name == '_')))
            continue;
        g_autofree char *cgroup = g_build_filename(slice, name, NULL);
        if (is_slice) {
            found |= kill_in_slice(group, cgroup);
        } else if (is_populated(cgroup)) {
            cgroup_kill(cgroup);
            found = true;
        }
    }
    return found;
}

bool fence_kill(const Group *group) {
    /* The root slice is what lies above all of our own slices. */
    g_autofree char *root = cgroup_own();
    if (!root)
        return true;
    do
        *strrchr(root, '/') = 0;
    while (g_str_has_suffix(root, ".slice"));
    return kill_in_slice(group, root);
}
