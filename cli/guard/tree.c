#include "cli/guard/tree.h"

#include "cli/guard/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Process {
    pid_t pid, parent, group, session;
    char name[16];
} Process;

static bool process_read(int proc_fd, const char *name, Process *ret_process) {
    char path[NAME_MAX + sizeof("/stat")], text[256];
    snprintf(path, sizeof(path), "%s/stat", name);
    int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, text, sizeof(text) - 1);
    close(fd);
    if (size <= 0)
        return false;
    text[size] = 0;

    /* "PID (NAME) STATE PARENT GROUP SESSION ...", where NAME may contain anything. */
    char *field = strrchr(text, ')');
    const char *opening = strchr(text, '(');
    if (!opening || !field || strlen(field) < strlen(") S "))
        return false;
    *field = 0;
    g_strlcpy(ret_process->name, opening + 1, sizeof(ret_process->name));
    ret_process->pid = (pid_t)strtol(text, NULL, 10);
    ret_process->parent = (pid_t)strtol(field + strlen(") S "), &field, 10);
    ret_process->group = (pid_t)strtol(field, &field, 10);
    ret_process->session = (pid_t)strtol(field, &field, 10);
    return true;
}

/* Every process, as a GArray of Process for each parent. */
static GHashTable *processes_by_parent(void) {
    GHashTable *families = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    DIR *proc = opendir("/proc");
    if (!proc)
        return families;
    for (struct dirent *entry; (entry = readdir(proc));) {
        Process process;
        if (!g_ascii_isdigit(entry->d_name[0]) || !process_read(dirfd(proc), entry->d_name, &process))
            continue;
        GArray *children = g_hash_table_lookup(families, GINT_TO_POINTER(process.parent));
        if (!children) {
            children = g_array_new(FALSE, FALSE, sizeof(Process));
            g_hash_table_insert(families, GINT_TO_POINTER(process.parent), children);
        }
        g_array_append_val(children, process);
    }
    closedir(proc);
    return families;
}

static int find_stranger(const Tree *tree, pid_t pid) {
    for (guint i = 0; tree->strangers && i < tree->strangers->len; i++)
        if (g_array_index(tree->strangers, Process, i).pid == pid)
            return (int)i;
    return -1;
}

static void move_children(const Tree *tree, GHashTable *families, pid_t parent, GArray *found) {
    GArray *children = g_hash_table_lookup(families, GINT_TO_POINTER(parent));
    for (guint i = 0; children && i < children->len; i++)
        if (find_stranger(tree, g_array_index(children, Process, i).pid) < 0)
            g_array_append_val(found, g_array_index(children, Process, i));
    g_hash_table_remove(families, GINT_TO_POINTER(parent));
}

/* Parents come before their children. */
static GArray *descendants(const Tree *tree) {
    g_autoptr(GHashTable) families = processes_by_parent();
    GArray *found = g_array_new(FALSE, FALSE, sizeof(Process));
    move_children(tree, families, getpid(), found);
    for (guint i = 0; i < found->len; i++)
        move_children(tree, families, g_array_index(found, Process, i).pid, found);
    return found;
}

static bool has_children(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

int tree_init(Tree *tree, const char *cgroup) {
    *tree = (Tree){.cgroup = cgroup};
    /* The /proc of another PID namespace would have us signal the wrong processes. */
    Process self;
    if (!process_read(AT_FDCWD, "/proc/self", &self) || self.pid != getpid())
        return -ENOENT;
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return -errno;
    if (has_children())
        tree->strangers = descendants(tree);
    return 0;
}

void tree_clear(Tree *tree) {
    g_clear_pointer(&tree->strangers, g_array_unref);
}

void tree_terminate(const Tree *tree) {
    /* List first and signal afterwards, so that what a handler starts to clean up is not hit too. */
    g_autoptr(GArray) processes = descendants(tree);
    for (guint i = 0; i < processes->len; i++) {
        kill(g_array_index(processes, Process, i).pid, SIGTERM);
        kill(g_array_index(processes, Process, i).pid, SIGCONT);
    }
}

void tree_kill(const Tree *tree) {
    cgroup_kill(tree->cgroup);

    g_autoptr(GArray) processes = descendants(tree);
    pid_t own_session = getsid(0);
    for (guint i = 0; i < processes->len; i++) {
        const Process *process = &g_array_index(processes, Process, i);
        /* No fork outruns the kill of a process group. In a session that the command has made, a group
         * has none but our descendants, unless it is a stranger's orphan that we have inherited. */
        if (process->session != own_session && process->group > 1 && !tree->strangers)
            kill(-process->group, SIGKILL);
        kill(process->pid, SIGKILL);
    }
}

bool tree_reap(Tree *tree, pid_t pid, int *ret_status) {
    bool found = false;
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
        int stranger = find_stranger(tree, ended);
        if (stranger >= 0)
            g_array_remove_index_fast(tree->strangers, (guint)stranger);
        if (ended == pid) {
            *ret_status = status;
            found = true;
        }
    }
    return found;
}

bool tree_is_empty(const Tree *tree) {
    if (!has_children())
        return true;
    if (!tree->strangers)
        return false;
    g_autoptr(GArray) processes = descendants(tree);
    return processes->len == 0;
}

GArray *tree_ancestors_if_named(const char *name) {
    g_autoptr(GArray) ancestors = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool found = false;
    for (Process process = {.parent = getppid()}; process.parent > 0;) {
        g_autofree char *folder = g_strdup_printf("/proc/%d", process.parent);
        if (!process_read(AT_FDCWD, folder, &process))
            break;
        g_array_append_val(ancestors, process.pid);
        found |= g_str_equal(process.name, name);
    }
    return found ? g_steal_pointer(&ancestors) : NULL;
}
