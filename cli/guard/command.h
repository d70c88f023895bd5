/* Runs a command under a hold, so that its whole process tree is dead before the hold passes on (P1).
 *
 *   wrapper    the process that the user started: passes on signals and the exit status
 *    partner   in a process group of its own: follows the hold, starts the command and releases
 *     command  in the wrapper's process group, so that the terminal treats it as it would without us
 *
 * Wrapper and partner are both subreapers, both keep the hold's fd, and both run a guard on a deadline that
 * they share in memory. So either stops the tree in time when the other is stopped or killed. Neither does
 * anything that could block while the tree lives. */
#pragma once

#include "cli/guard/deadline.h"

#include <glib.h>

typedef struct Command {
    char **argv;
    const char *bus_name, *hold_path;
    int hold_fd;
    const char *kind, *name; /* of what is held */
    uint64_t stop_allowance_usec;
    uint64_t give_up_usec; /* when to stop waiting for the grant, or NEVER */
    bool steps_down;       /* when it is asked to */
    bool exports_token;
} Command;

typedef struct CommandOutcome {
    bool started;
    bool ended;         /* the command's own process did, possibly by a signal while it waited to start */
    int wait_status;    /* if it ended */
    int stop_signal;    /* the last signal by which the user asked it to stop, or 0 */
    const char *reason; /* why we stopped it: a phrase that completes "stopped because ...", or NULL */
} CommandOutcome;

/* Waits for the grant, runs the command and releases the hold. No bus connection may be open. */
int command_run(const Command *command, CommandOutcome *ret_outcome);

/* The IDs of this process's ancestors if it runs under a guard, else NULL. */
GArray *command_enclosing_processes(void);
