/* The a{sv} of a call. dbus/ says what each option means. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-bus.h>

typedef enum Option {
    OPTION_PASSWORD = 1 << 0,
    OPTION_FORCE = 1 << 1,
    OPTION_IF_TOKEN = 1 << 2,
    OPTION_IF_VERSION = 1 << 3,
    OPTION_IF_VALUE = 1 << 4,
    OPTION_TTL = 1 << 5,
    OPTION_PERSISTENT = 1 << 6,
    OPTION_LEASE = 1 << 7,
    OPTION_STOP_ALLOWANCE = 1 << 8,
    OPTION_COMMAND = 1 << 9,
    OPTION_DEADLINES = 1 << 10,
    OPTION_TIMEOUT = 1 << 11,
    OPTION_SHARED = 1 << 12,
    OPTION_SLOTS = 1 << 13,
    OPTION_PRIORITY = 1 << 14,
    OPTION_HOLD = 1 << 15,
    OPTION_SEQUENTIAL = 1 << 16,
    OPTION_RECURSIVE = 1 << 17,
    OPTION_EPHEMERAL = 1 << 18,
    OPTION_STALE = 1 << 19,
    OPTION_AFTER = 1 << 20,
    OPTION_LIMIT = 1 << 21,
    OPTION_KIND = 1 << 22,
    OPTION_NAME = 1 << 23,
    OPTION_INITIAL = 1 << 24,
    OPTION_AFTER_REVISION = 1 << 25,

    OPTIONS_WRITE = OPTION_PASSWORD | OPTION_FORCE | OPTION_IF_TOKEN,
    OPTIONS_HOLD = OPTION_TTL | OPTION_PERSISTENT | OPTION_LEASE | OPTION_STOP_ALLOWANCE | OPTION_COMMAND |
                   OPTION_DEADLINES,
    OPTIONS_PAGE = OPTION_AFTER | OPTION_LIMIT | OPTION_STALE,
    OPTIONS_WATCH = OPTION_INITIAL | OPTION_AFTER_REVISION | OPTION_STALE,
} Option;

#define PASSWORD_MAX_BYTES 511 /* crypt(3) takes no more */
#define PAGE_MAX_ITEMS 1000

/* Strings point into the message. */
typedef struct Options {
    unsigned given; /* of Option */
    const char *password, *command, *after, *kind, *name;
    uint64_t if_token, if_version, ttl_usec, lease_usec, stop_allowance_usec, timeout_usec, slots, hold,
        limit, after_revision;
    int64_t if_value, priority;
    bool force, persistent, deadlines, shared, sequential, recursive, ephemeral, stale, initial;
} Options;

/* Reads the next argument into zeroed `options`. `allowed` is a mask of Option. */
int options_read(sd_bus_message *message, unsigned allowed, Options *options, sd_bus_error *error);
size_t options_page_items(const Options *options);
