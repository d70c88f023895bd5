/* The inner of the two processes that guard a command. See command.h. */
#include "cli/guard/cgroup.h"
#include "cli/guard/hold-client.h"
#include "cli/guard/pair.h"
#include "cli/link.h"
#include "cli/report.h"
#include "common/clock.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Partner {
    const Pair *pair;
    Tree tree;
    Guard guard;
    HoldClient hold;
    int go_fd; /* a byte written here starts the command */
    bool alone, done;
} Partner;

static void export_token(uint64_t token) {
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, token);
    const char *outer = getenv("COORD_TOKENS");
    g_autofree char *all = outer && *outer ? g_strjoin(" ", outer, text, NULL) : g_strdup(text);
    setenv("COORD_TOKEN", text, true);
    setenv("COORD_TOKENS", all, true);
}

/* The command's process is made before the grant, which keeps the fork and the move to the cgroup out of
 * the hand-over. Meanwhile a signal ends it, and so the wait, just as it would end the command. */
G_GNUC_NORETURN static void become_command(const Pair *pair, int go_fd) {
    const Command *command = pair->command;
    sigaction(SIGCHLD, &pair->child_action, NULL);
    sigprocmask(SIG_SETMASK, &pair->signal_mask, NULL);
    cgroup_enter(pair->cgroup);

    char go;
    if (read(go_fd, &go, 1) != 1 || boottime_usec() >= pair->shared->deadline_usec)
        _exit(STATUS_LOST);
    /* Should both guards be killed at once, the hold at least stays while the command keeps this copy. */
    fcntl(command->hold_fd, F_SETFD, 0);
    setenv("COORD_HOLD", command->hold_path, true);
    if (command->exports_token)
        export_token(pair->shared->token);
    execvp(command->argv[0], command->argv);
    _exit(fail_to_run(command->argv[0], errno));
}

static int fork_command(Partner *partner) {
    int go[2];
    if (pipe2(go, O_CLOEXEC) < 0)
        return -errno;
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0) {
        close(go[1]);
        become_command(partner->pair, go[0]);
    }
    close(go[0]);
    partner->go_fd = go[1];
    partner->pair->shared->command_pid = pid;
    return 0;
}

static void work_publish(void *userdata) {
    Partner *partner = userdata;
    partner->pair->shared->token = partner->hold.token;
    partner->pair->shared->hung_up = partner->hold.hung_up;
    partner->pair->shared->deadline_usec = partner->guard.deadline.deadline_usec;
    partner->pair->shared->cause = partner->guard.deadline.cause;
}

static void poke_wrapper(const Partner *partner) {
    if (getppid() == partner->pair->wrapper_pid)
        kill(partner->pair->wrapper_pid, SIGNAL_POKE);
}

static void work_start(void *userdata) {
    Partner *partner = userdata;
    partner->pair->shared->started = true;
    poke_wrapper(partner);
    /* It fails only if the process has died, of which SIGCHLD tells. */
    G_GNUC_UNUSED ssize_t written = write(partner->go_fd, "", 1);
}

static void work_terminate(void *userdata) {
    Partner *partner = userdata;
    pair_terminate(partner->pair, &partner->tree);
}

static void work_kill(void *userdata) {
    tree_kill(&((Partner *)userdata)->tree);
}

static void work_release(void *userdata) {
    Partner *partner = userdata;
    Shared *shared = partner->pair->shared;
    if (!shared->started && !shared->ended) {
        kill(shared->command_pid, SIGKILL);
        waitpid(shared->command_pid, NULL, 0);
    }
    work_publish(partner);
    shared->finished = true;
    partner->done = true;
}

static void partner_review(Partner *partner) {
    Shared *shared = partner->pair->shared;
    Deadline *deadline = &partner->guard.deadline;
    int wait_status;
    if (tree_reap(&partner->tree, shared->ended ? 0 : shared->command_pid, &wait_status)) {
        shared->wait_status = wait_status;
        shared->ended = true;
        if (!tree_is_empty(&partner->tree))
            poke_wrapper(partner);
    }
    if (tree_is_empty(&partner->tree))
        deadline_ended(deadline);

    /* What a command leaves behind on purpose keeps the hold. What it leaves because it was killed, or
     * told to stop, is cleared away, unless it has been promised its own time. */
    bool crashed = WIFSIGNALED(shared->wait_status) && deadline->cause != DEADLINE_CAUSE_ASKED;
    partner->alone = getppid() != partner->pair->wrapper_pid;
    if (partner->alone || (shared->ended && (crashed || shared->stop_signal)))
        deadline_aborted(deadline, boottime_usec());
    guard_advance(&partner->guard);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Partner *partner = userdata;
    const Shared *shared = partner->pair->shared;
    if (partner->done)
        return 0;
    if (info->ssi_code == SI_QUEUE && info->ssi_int > 0 && !shared->ended)
        kill(shared->command_pid, info->ssi_int);
    partner_review(partner);
    return 0;
}

static int on_give_up(sd_event_source *source, uint64_t usec, void *userdata) {
    Partner *partner = userdata;
    if (!partner->guard.deadline.started) {
        deadline_aborted(&partner->guard.deadline, boottime_usec());
        guard_advance(&partner->guard);
    }
    return 0;
}

static int partner_start(Partner *partner, sd_event *event) {
    const Command *command = partner->pair->command;
    GuardWork work = {partner, work_start, work_terminate, work_kill, work_release, work_publish};

    int r;
    if ((r = guard_init(&partner->guard, event, command->stop_allowance_usec, &work)) < 0 ||
        (r = sd_event_add_signal(event, NULL, SIGCHLD, on_signal, partner)) < 0 ||
        (r = sd_event_add_signal(event, NULL, SIGNAL_POKE, on_signal, partner)) < 0 ||
        (r = sd_event_add_time(event, NULL, CLOCK_BOOTTIME, command->give_up_usec, MSEC, on_give_up,
                               partner)) < 0)
        return r;
    return hold_client_init(&partner->hold, event, command->hold_fd, &partner->guard, command->steps_down);
}

int partner_run(const Pair *pair) {
    Partner partner = {.pair = pair};
    int r;
    if ((r = tree_init(&partner.tree, pair->cgroup)) < 0 || (r = fork_command(&partner)) < 0)
        return r;
    /* Out of reach of Ctrl-Z, and of a kill of the whole job. */
    setpgid(0, 0);
    prctl(PR_SET_NAME, PARTNER_NAME);
    prctl(PR_SET_PDEATHSIG, SIGNAL_POKE);

    g_autoptr(sd_event) event = NULL;
    if ((r = sd_event_new(&event)) >= 0 && (r = partner_start(&partner, event)) >= 0) {
        partner_review(&partner);
        r = loop_run(event, &partner.done, NEVER);
    }
    if (r >= 0) {
        DeadlineCause cause = partner.guard.deadline.cause;
        pair_finish(pair, cause, pair_reason(cause, partner.alone));
    }
    hold_client_clear(&partner.hold);
    guard_clear(&partner.guard);
    return r;
}
