/* What lock, elect and create --ephemeral share: taking a hold by its fd, and running a command under it. */
#pragma once

#include "cli/call.h"
#include "cli/guard/command.h"

#define RUN_STOP_ALLOWANCE_USEC (5 * SEC)

/* Adds the hold options that the guard relies on. */
void run_add_hold_options(Call *call, const Command *command);
/* Takes the hold and its fd from what is left of the reply, frees the call, closes the bus and runs the
 * command. Returns a status that says only whether the guard worked. */
int run_under_hold(Call *call, Command command, CommandOutcome *ret_outcome);
/* The status to exit with. It does not return if the command died of the signal that we were sent. */
int run_conclude(const Command *command, const CommandOutcome *outcome);
