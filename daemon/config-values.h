/* The kinds of value that settings have. */
#pragma once

#include "daemon/config.h"

typedef struct Setting Setting;

typedef struct ValueKind {
    /* Returns NULL, or an allocated phrase that says what is expected. */
    char *(*parse)(const Setting *setting, const char *text, void *field);
    char *(*format)(const Setting *setting, const void *field);
    bool is_list; /* then `parse` takes quotes, commas and spaces */
} ValueKind;

struct Setting {
    const char *name;
    const ValueKind *kind;
    size_t offset;        /* of the field in Config */
    const char *fallback; /* the default, which an empty value brings back */
    int64_t min, max;
};

extern const ValueKind value_name, value_int32, value_uint16, value_role, value_scope, value_words,
    value_address, value_multicast, value_timespan, value_size;
