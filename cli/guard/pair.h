/* What the wrapper and its partner have in common. See command.h. */
#pragma once

#include "cli/guard/command.h"
#include "cli/guard/guard.h"

#include "cli/guard/tree.h"

#include <signal.h>
#include <stdatomic.h>

/* The partner's process name, which a "killall coordctl" does not match. */
#define PARTNER_NAME "coord-guard"

/* Either process tells the other to look at the shared memory. From the wrapper it may carry the number of
 * a signal for the command. */
#define SIGNAL_POKE SIGRTMIN

/* In shared memory. */
typedef struct Shared {
    _Atomic uint64_t deadline_usec; /* published before the command starts */
    _Atomic uint64_t token;
    _Atomic DeadlineCause cause; /* as the partner sees it */
    _Atomic int wait_status, stop_signal;
    _Atomic pid_t command_pid;
    atomic_bool started, ended; /* the command's own process */
    atomic_bool terminated;     /* so that the tree gets one SIGTERM, not one from each */
    atomic_bool finished;       /* the partner has seen the last process go */
    atomic_bool hung_up;        /* the daemon has closed the hold's fd */
    atomic_bool logged;
} Shared;

typedef struct Pair {
    const Command *command;
    Shared *shared;
    char *cgroup; /* or NULL */
    pid_t wrapper_pid;
    /* As they were before, for the command. */
    sigset_t signal_mask;
    struct sigaction child_action;
} Pair;

void pair_terminate(const Pair *pair, const Tree *tree);
/* The phrase for CommandOutcome.reason. `alone` says that the other process has died. */
const char *pair_reason(DeadlineCause cause, bool alone);
/* After the last process: releases the hold and, if there is a `reason`, writes it to the journal. */
void pair_finish(const Pair *pair, DeadlineCause cause, const char *reason);

/* Runs in the forked child, with all signals blocked. Returns a negative errno if it could not start. */
int partner_run(const Pair *pair);
