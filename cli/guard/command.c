/* The wrapper: the outer of the two processes that guard a command. */
#include "cli/guard/cgroup.h"
#include "cli/guard/pair.h"
#include "cli/link.h"
#include "cli/report.h"
#include "common/clock.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEFTOVER_NOTE_USEC SEC

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

typedef struct Wrapper {
    Pair pair;
    Tree tree;
    Guard guard;
    sd_event *event;
    sd_event_source *leftover_note;
    pid_t partner_pid; /* 0 once it has ended */
    int partner_status;
    bool alone; /* the partner has died, and not by our hand */
    bool done;
} Wrapper;

static void work_refresh(void *userdata) {
    Wrapper *wrapper = userdata;
    const Shared *shared = wrapper->pair.shared;
    if (shared->finished)
        deadline_ended(&wrapper->guard.deadline);
    /* The partner publishes only renewals that came in time, however late we look at them. */
    deadline_confirmed(&wrapper->guard.deadline, shared->deadline_usec, 0);
}

static void work_nothing(void *userdata) {
}

static void work_terminate(void *userdata) {
    Wrapper *wrapper = userdata;
    pair_terminate(&wrapper->pair, &wrapper->tree);
}

/* The partner goes too: if it is stopped, it collects no corpses and releases nothing. */
static void work_kill(void *userdata) {
    Wrapper *wrapper = userdata;
    if (!wrapper->pair.shared->finished)
        tree_kill(&wrapper->tree);
}

static int on_leftovers(sd_event_source *source, uint64_t usec, void *userdata) {
    const Wrapper *wrapper = userdata;
    const Shared *shared = wrapper->pair.shared;
    if (!shared->finished && !shared->terminated && isatty(STDERR_FILENO) &&
        tcgetpgrp(STDERR_FILENO) == getpgrp())
        report("The command has left processes behind. They keep the %s until they end, or until Ctrl-C.",
               wrapper->pair.command->kind);
    return 0;
}

static int on_news(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Wrapper *wrapper = userdata;
    const Shared *shared = wrapper->pair.shared;
    if (tree_reap(&wrapper->tree, wrapper->partner_pid, &wrapper->partner_status)) {
        wrapper->partner_pid = 0;
        wrapper->alone = !shared->finished && !wrapper->guard.deadline.killed;
    }
    if (shared->ended && !shared->finished && !wrapper->leftover_note)
        sd_event_add_time_relative(wrapper->event, &wrapper->leftover_note, CLOCK_BOOTTIME,
                                   LEFTOVER_NOTE_USEC, 0, on_leftovers, wrapper);
    guard_advance(&wrapper->guard);
    if (wrapper->partner_pid != 0)
        return 0;

    wrapper->done = shared->finished || tree_is_empty(&wrapper->tree);
    if (wrapper->done)
        deadline_ended(&wrapper->guard.deadline);
    else if (!wrapper->guard.deadline.started)
        tree_kill(&wrapper->tree);
    deadline_aborted(&wrapper->guard.deadline, boottime_usec());
    guard_advance(&wrapper->guard);
    return 0;
}

static int on_user_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Wrapper *wrapper = userdata;
    int number = (int)info->ssi_signo;
    bool stops = number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
    if (stops)
        wrapper->pair.shared->stop_signal = number;
    /* The terminal signals the whole process group, except that a hang-up goes to the session's leader. */
    bool has_it = stops && wrapper->pair.shared->started && info->ssi_code == SI_KERNEL &&
                  !(number == SIGHUP && getsid(0) == getpid());
    if (wrapper->partner_pid != 0)
        sigqueue(wrapper->partner_pid, SIGNAL_POKE, (union sigval){.sival_int = has_it ? 0 : number});
    return 0;
}

/* With all signals blocked. Unblocks those that it does not handle, such as those of job control. */
static int wrapper_listen(Wrapper *wrapper) {
    sigset_t mask = wrapper->pair.signal_mask;
    sigaddset(&mask, SIGCHLD);
    sigaddset(&mask, SIGNAL_POKE);
    sigaddset(&mask, SIGPIPE);
    GuardWork work = {wrapper, work_nothing, work_terminate, work_kill, work_nothing, work_refresh};
    int r;
    if ((r = sd_event_new(&wrapper->event)) < 0 ||
        (r = guard_init(&wrapper->guard, wrapper->event, wrapper->pair.command->stop_allowance_usec, &work)) <
            0 ||
        (r = sd_event_add_signal(wrapper->event, NULL, SIGCHLD, on_news, wrapper)) < 0 ||
        (r = sd_event_add_signal(wrapper->event, NULL, SIGNAL_POKE, on_news, wrapper)) < 0)
        return r;
    for (size_t i = 0; i < G_N_ELEMENTS(passed_signals); i++) {
        struct sigaction action;
        sigaction(passed_signals[i], NULL, &action);
        if (action.sa_handler == SIG_IGN) /* as under nohup */
            continue;
        sigaddset(&mask, passed_signals[i]);
        if ((r = sd_event_add_signal(wrapper->event, NULL, passed_signals[i], on_user_signal, wrapper)) < 0)
            return r;
    }
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return 0;
}

static int wrapper_conclude(Wrapper *wrapper, CommandOutcome *ret_outcome) {
    const Shared *shared = wrapper->pair.shared;
    DeadlineCause cause = shared->cause;
    const Deadline *own = &wrapper->guard.deadline;
    if (cause < DEADLINE_CAUSE_LOST && (own->terminated || own->killed))
        cause = own->cause;
    *ret_outcome = (CommandOutcome){
        .started = shared->started,
        .ended = shared->ended,
        .wait_status = shared->wait_status,
        .stop_signal = shared->stop_signal,
        .reason = pair_reason(cause, wrapper->alone),
    };
    if (shared->finished && WIFEXITED(wrapper->partner_status))
        return 0;

    pair_finish(&wrapper->pair, cause, ret_outcome->reason);
    if (shared->started)
        return 0;
    return WIFEXITED(wrapper->partner_status) ? -WEXITSTATUS(wrapper->partner_status) : -EOWNERDEAD;
}

static int wrapper_run(Wrapper *wrapper, CommandOutcome *ret_outcome) {
    int r = tree_init(&wrapper->tree, wrapper->pair.cgroup);
    if (r < 0 || (r = wrapper_listen(wrapper)) < 0)
        return r;

    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    wrapper->partner_pid = fork();
    if (wrapper->partner_pid < 0)
        return -errno;
    if (wrapper->partner_pid == 0)
        _exit(-partner_run(&wrapper->pair));
    sigprocmask(SIG_SETMASK, &mask, NULL);

    r = loop_run(wrapper->event, &wrapper->done, NEVER);
    return r < 0 ? r : wrapper_conclude(wrapper, ret_outcome);
}

int command_run(const Command *command, CommandOutcome *ret_outcome) {
    Shared *shared = mmap(NULL, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return -errno;
    Wrapper wrapper = {.pair = {.command = command, .shared = shared, .wrapper_pid = getpid()}};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &wrapper.pair.signal_mask);
    /* With SIGCHLD ignored, there would be no exit status to pass on. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &wrapper.pair.child_action);
    wrapper.pair.cgroup = cgroup_create();

    int r = wrapper_run(&wrapper, ret_outcome);

    guard_clear(&wrapper.guard);
    tree_clear(&wrapper.tree);
    sd_event_source_unref(wrapper.leftover_note);
    sd_event_unref(wrapper.event);
    cgroup_remove(wrapper.pair.cgroup);
    g_free(wrapper.pair.cgroup);
    munmap(shared, sizeof(Shared));
    /* A poke that is still pending would be fatal; ignoring it discards it. */
    struct sigaction poke_action;
    sigaction(SIGNAL_POKE, &(struct sigaction){.sa_handler = SIG_IGN}, &poke_action);
    sigaction(SIGNAL_POKE, &poke_action, NULL);
    sigaction(SIGCHLD, &wrapper.pair.child_action, NULL);
    sigprocmask(SIG_SETMASK, &wrapper.pair.signal_mask, NULL);
    return r;
}

GArray *command_enclosing_processes(void) {
    return tree_ancestors_if_named(PARTNER_NAME);
}
