#include "cli/guard/cgroup.h"

#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static const char *unified_mount(void) {
    static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++) {
        struct statfs fs;
        if (statfs(mounts[i], &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC)
            return mounts[i];
    }
    return NULL;
}

char *cgroup_own(void) {
    const char *mount = unified_mount();
    g_autofree char *membership = NULL;
    if (!mount || !g_file_get_contents("/proc/self/cgroup", &membership, NULL, NULL))
        return NULL;

    g_auto(GStrv) lines = g_strsplit(membership, "\n", -1);
    for (char **line = lines; *line; line++) {
        /* A path with ".." lies outside our cgroup namespace. */
        if (g_str_has_prefix(*line, "0::/") && !strstr(*line, "/.."))
            return g_strconcat(mount, *line + strlen("0::"), NULL);
    }
    return NULL;
}

char *cgroup_create(void) {
    g_autofree char *own = cgroup_own();
    g_autofree char *cgroup = own ? g_strconcat(own, "/coord-guard-XXXXXX", NULL) : NULL;
    return cgroup && g_mkdtemp_full(cgroup, 0755) ? g_steal_pointer(&cgroup) : NULL;
}

static bool write_digit(const char *cgroup, const char *file, char digit) {
    if (!cgroup)
        return false;
    g_autofree char *path = g_build_filename(cgroup, file, NULL);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool written = write(fd, &digit, 1) == 1;
    close(fd);
    return written;
}

bool cgroup_enter(const char *cgroup) {
    return write_digit(cgroup, "cgroup.procs", '0');
}

bool cgroup_kill(const char *cgroup) {
    return write_digit(cgroup, "cgroup.kill", '1');
}

static int remove_folder(const char *path, const struct stat *status, int type, struct FTW *position) {
    if (type == FTW_DP)
        rmdir(path);
    return 0;
}

void cgroup_remove(const char *cgroup) {
    if (cgroup && rmdir(cgroup) < 0 && errno == EBUSY)
        nftw(cgroup, remove_folder, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
