/* P3 and P4: a plain model of requests, which shares no code with the core.
 *
 * A result names its revision, so linearizability needs no search. The revision must lie within the call, the
 * model must give the same answer from the ledger up to there, and the events that it predicts must be the
 * ones that the ledger has. No event is caused twice, and in the end none is left without a cause. */
#pragma once

#include "tests/sim/call.h"

void model_check_result(Call *call, const Pb__Result *result);
/* A replica's state is what the ledger says for its revision. */
void model_check_replica(Host *host);
/* Once, at the end: each change that no result has accounted for fits a call whose outcome is unknown. */
void model_check_ledger(World *world);
