/* The limits that users can meet. Past one, a call fails at once with LimitExceeded. */
#pragma once

#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define MSEC UINT64_C(1000)
#define SEC (1000 * MSEC)
#define NEVER UINT64_MAX

#define LIMIT_NAME_BYTES 255
#define LIMIT_PATH_BYTES 1024
#define LIMIT_VALUE_BYTES MIB
#define LIMIT_HOLD_VALUE_BYTES (4 * KIB)
#define LIMIT_TRANSACTION_OPS 128
#define LIMIT_TRANSACTION_BYTES (2 * MIB)
/* Keys that one request may create or delete, counting parents and subtrees. */
#define LIMIT_KEYS_CHANGED 20000
#define LIMIT_HOLDS_PER_USER 10000
#define LIMIT_WATCHES_PER_USER 10000
#define LIMIT_HOSTS 256
#define LIMIT_IDS_RESERVED 1000000
#define LIMIT_LEASE_MIN_USEC (50 * MSEC)
#define LIMIT_LEASE_MAX_USEC (SEC * 60 * 60 * 24 * 7)
