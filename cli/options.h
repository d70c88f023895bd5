/* The command line. One table defines the options, for parsing, --help and completion. */
#pragma once

#include "common/limits.h"

#include <glib.h>
#include <stdbool.h>

typedef enum Option {
    /* Every verb takes these. */
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_JSON,
    OPTION_NO_LEGEND,
    OPTION_NO_PAGER,
    OPTION_NO_ASK_PASSWORD,
    OPTION_PASSWORD_FILE,
    OPTION_FORCE,
    OPTION_INSTANCE,

    OPTION_YES,
    OPTION_PEER,
    OPTION_LOCAL,
    OPTION_NONBLOCK,
    OPTION_TIMEOUT,
    OPTION_CONFLICT_EXIT_CODE,
    OPTION_SHARED,
    OPTION_EXCLUSIVE,
    OPTION_SLOTS,
    OPTION_COMMAND,
    OPTION_VERBOSE,
    OPTION_LEASE,
    OPTION_STOP_ALLOWANCE,
    OPTION_VALUE,
    OPTION_PRIORITY,
    OPTION_KIND,
    OPTION_HOLD,
    OPTION_COUNT,
    OPTION_IF_VALUE,
    OPTION_IF_VERSION,
    OPTION_IF_TOKEN,
    OPTION_EPHEMERAL,
    OPTION_SEQUENTIAL,
    OPTION_RECURSIVE,
    OPTION_VALUES,
    OPTION_STALE,
    OPTION_AFTER_REVISION,
    OPTION_REMOVE,
    OPTION_NO_BLOCK,
    OPTION_SLEEP,
    OPTION_GROUP,
    OPTION_WINDOW,
    OPTION_FINISH,
    OPTION_NOW,
    OPTION_LEADER,
    OPTION_ELECTION,
    OPTION_EVERY,
    N_OPTIONS,
} Option;

typedef uint64_t OptionSet;
#define OPTION_BIT(option) (UINT64_C(1) << (option))
#define OPTIONS_GLOBAL (OPTION_BIT(OPTION_INSTANCE + 1) - 1)

typedef enum OptionType {
    TAKES_NOTHING,
    TAKES_TEXT,
    TAKES_TIME,
    TAKES_UNSIGNED,
    TAKES_SIGNED,
} OptionType;

typedef struct OptionInfo {
    const char *name;
    char letter; /* or 0 */
    OptionType type;
    const char *placeholder; /* lower-case words between bars are the only choices */
    const char *help;
    int64_t min;
    uint64_t max;
} OptionInfo;

extern const OptionInfo option_table[N_OPTIONS];

typedef enum JsonFormat {
    JSON_OFF,
    JSON_SHORT,
    JSON_PRETTY,
} JsonFormat;

typedef struct Options {
    OptionSet given;
    const char *text[N_OPTIONS]; /* as typed */
    uint64_t number[N_OPTIONS];  /* times are in microseconds, and signed numbers are cast */
    JsonFormat json;
    GPtrArray *peers;
    GPtrArray *words; /* the verb and its arguments, and then NULL */
    char **rest;      /* what follows "--", or NULL without one */
} Options;

extern Options options;

/* `starts_command` says whether, after these words, the next one begins a command even without "--".
 * Returns a status. */
int options_parse(int argc, char **argv, bool (*starts_command)(char **words));
bool option_given(Option option);
uint64_t option_number(Option option, uint64_t fallback);

/* These return a status. `what` is for messages. */
int parse_signed(const char *what, const char *text, int64_t min, int64_t max, int64_t *ret_number);
int parse_unsigned(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *ret_number);
int parse_choice(const char *what, const char *text, const char *choices);
