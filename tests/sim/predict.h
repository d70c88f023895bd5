/* What a request must do at a given revision, worked out from the ledger alone. */
#pragma once

#include "tests/sim/ledger.h"

#define PREDICTED_CHANGES_MAX 256

typedef struct Prediction {
    uint32_t refusals; /* a bit for each status that would be a right refusal */
    bool must_refuse;
    size_t n_changes; /* to objects, if it is not refused */
    Change changes[PREDICTED_CHANGES_MAX];
    char names[PREDICTED_CHANGES_MAX][LIMIT_PATH_BYTES + 1];
} Prediction;

void predict(const Call *call, uint64_t revision, Prediction *ret_prediction);
