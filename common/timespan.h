/* Time spans as systemd.time(7) spells them: "1s", "500ms", "1min 30s", "1.5h". */
#pragma once

#include "common/limits.h"

/* A number without a unit is seconds, and "infinity" is NEVER. Returns -EINVAL for anything else that is
 * not a time span, and -ERANGE for one that is negative or too long. */
int timespan_parse(const char *text, uint64_t *ret_usec);

typedef struct TimespanText {
    char text[64];
} TimespanText;

/* Drops what is finer than `accuracy_usec`. With 1, timespan_parse() gives the same value back. */
TimespanText timespan_format(uint64_t usec, uint64_t accuracy_usec);
