/* Listens to a node's client seam, and checks what it says of itself against what all others have said. */
#pragma once

#include "tests/sim/world.h"

void replica_attach(Host *host);
void replica_started(Host *host);
/* After each flush. */
void replica_check(Host *host);
void replica_check_halt(Host *host, NodeHalt why);
