/* Keys.Transact, and the text form in which people write a transaction. */
#pragma once

#include "cli/call.h"

typedef struct Operation {
    char *type, *path;
    GBytes *value;
    bool sequential, recursive;
    bool has_version;
    uint64_t if_version;
    uint64_t if_token; /* or 0 */
} Operation;

/* An empty GArray of Operation, which owns their strings. */
GArray *transaction_new(void);
/* The pointer lasts until the next addition. */
Operation *transaction_add(GArray *transaction, const char *type, const char *path);
/* Appends the operations of a text. Returns a status. */
int transaction_parse(GArray *transaction, const char *text);
Call transaction_call(const GArray *transaction);
