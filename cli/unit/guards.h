/* The main programs of coord-guard@.service and coord-tick@.service. They return a status. */
#pragma once

#include "cli/unit/group.h"

/* Stands in the group's election, again and again, and runs its services while it has won. */
int candidate_run(Group *group);
/* Decides whether the timer's job that is waiting for us may start, and guards it if so. */
int job_run(Group *group);
