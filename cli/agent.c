#include "cli/agent.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static GPid agent;

static void die_with_parent(void *userdata) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

void agent_start(void) {
    /* The agent talks to the controlling terminal, so it also serves "coordctl join < key". */
    int ready[2];
    if (agent || !(isatty(STDIN_FILENO) || isatty(STDERR_FILENO)) || pipe2(ready, O_CLOEXEC) < 0)
        return;
    /* It yields only to a desktop's agent: outside a login session, polkit never turns to a fallback. */
    bool has_desktop = getenv("DISPLAY") || getenv("WAYLAND_DISPLAY");
    const char *const argv[] = {"pkttyagent", "--notify-fd", "3", has_desktop ? "--fallback" : NULL, NULL};
    const int target_fd = 3;
    g_spawn_async_with_pipes_and_fds(
        NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
        die_with_parent, NULL, -1, -1, -1, &ready[1], &target_fd, 1, &agent, NULL, NULL, NULL, NULL);
    close(ready[1]);
    /* It closes its end once it has registered. */
    char byte;
    while (read(ready[0], &byte, 1) > 0)
        ;
    close(ready[0]);
}

void agent_stop(void) {
    if (!agent)
        return;
    kill(agent, SIGTERM);
    waitpid(agent, NULL, 0);
    agent = 0;
}
