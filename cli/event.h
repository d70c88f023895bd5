/* One event of `coordctl watch`, as a line, as JSON or as a run of the handler. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct EventField {
    const char *name; /* in JSON; for the handler, in upper case after COORD_ */
    enum {
        FIELD_TEXT,
        FIELD_UNSIGNED,
        FIELD_SIGNED,
        FIELD_FLAG,
        FIELD_BYTES
    } type;
    union {
        const char *text;
        uint64_t number;
        const void *bytes;
    };
    size_t size; /* of bytes */
} EventField;

/* The fields end with one that has no name. At most one is FIELD_BYTES, and that is the last. `handler` may
 * be NULL; otherwise this returns when it has ended. Returns a status. */
int event_deliver(const char *type, const EventField *fields, char **handler);
