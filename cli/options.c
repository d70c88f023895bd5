#include "cli/options.h"

#include "cli/report.h"
#include "common/timespan.h"

#include <getopt.h>
#include <inttypes.h>

#define ALLOWANCE_MAX_USEC LIMIT_LEASE_MAX_USEC
#define FIRST_LONG_CODE 256

Options options;

/* clang-format off */
const OptionInfo option_table[N_OPTIONS] = {
    [OPTION_HELP] = {"help", 'h', .help = "Show help, for a verb if one is given"},
    [OPTION_VERSION] = {"version", .help = "Show the version"},
    [OPTION_JSON] = {"json", 0, TAKES_TEXT, "short|pretty|off", "Print JSON"},
    [OPTION_NO_LEGEND] = {"no-legend", .help = "Leave out headings and footers"},
    [OPTION_NO_PAGER] = {"no-pager", .help = "Do not use a pager"},
    [OPTION_NO_ASK_PASSWORD] = {"no-ask-password", .help = "Never prompt for a password"},
    [OPTION_PASSWORD_FILE] = {"password-file", 0, TAKES_TEXT, "FILE", "The object's password, or a new object's"},
    [OPTION_FORCE] = {"force", .help = "Override the object's password"},
    [OPTION_INSTANCE] = {"instance", 0, TAKES_TEXT, "NAME", "Talk to coord@NAME.service"},
    [OPTION_YES] = {"yes", 'y', .help = "Do not ask first"},
    [OPTION_PEER] = {"peer", 0, TAKES_TEXT, "HOST", "Look for the cluster there too; may be repeated"},
    [OPTION_LOCAL] = {"local", .help = "Wait until this very host leads"},
    [OPTION_NONBLOCK] = {"nonblock", 'n', .help = "Fail rather than wait"},
    [OPTION_TIMEOUT] = {"timeout", 'w', TAKES_TIME, "TIME", "Wait no longer than this", 0, NEVER},
    [OPTION_CONFLICT_EXIT_CODE] = {"conflict-exit-code", 'E', TAKES_UNSIGNED, "CODE",
                                   "Exit with this, not 1, when it is taken", 0, 255},
    [OPTION_SHARED] = {"shared", 's', .help = "Hold it together with other shared holders"},
    [OPTION_EXCLUSIVE] = {"exclusive", 'x', .help = "Hold it alone (the default)"},
    [OPTION_SLOTS] = {"slots", 0, TAKES_UNSIGNED, "N", "Let N hold it at once", 1, UINT32_MAX},
    [OPTION_COMMAND] = {"command", 'c', TAKES_TEXT, "TEXT", "Run this with the shell, in place of CMD"},
    [OPTION_VERBOSE] = {"verbose", .help = "Say why CMD was not run, also without a terminal"},
    [OPTION_LEASE] = {"lease", 0, TAKES_TIME, "TIME", "How long the hold outlasts contact with a majority",
                      LIMIT_LEASE_MIN_USEC, LIMIT_LEASE_MAX_USEC},
    [OPTION_STOP_ALLOWANCE] = {"stop-allowance", 0, TAKES_TIME, "TIME",
                               "From SIGTERM to SIGKILL when the hold is lost", 0, ALLOWANCE_MAX_USEC},
    [OPTION_VALUE] = {"value", 0, TAKES_TEXT, "TEXT", "What to publish as the winner"},
    [OPTION_PRIORITY] = {"priority", 0, TAKES_SIGNED, "N", "The higher waits in front", INT32_MIN, INT32_MAX},
    [OPTION_KIND] = {"kind", 0, TAKES_TEXT, "lock|election|key|leader", "Only holds of this kind"},
    [OPTION_HOLD] = {"hold", 0, TAKES_UNSIGNED, "ID", "Only the hold with this ID", 1, UINT64_MAX},
    [OPTION_COUNT] = {"count", 0, TAKES_UNSIGNED, "N", "Take N consecutive IDs", 1, UINT32_MAX},
    [OPTION_IF_VALUE] = {"if-value", 0, TAKES_SIGNED, "N", "Only if the counter has this value",
                         INT64_MIN, INT64_MAX},
    [OPTION_IF_VERSION] = {"if-version", 0, TAKES_UNSIGNED, "N", "Only at this version; 0: only if it is missing",
                           0, UINT64_MAX},
    [OPTION_IF_TOKEN] = {"if-token", 0, TAKES_UNSIGNED, "TOKEN", "Only while the grant with this token stands",
                         1, UINT64_MAX},
    [OPTION_EPHEMERAL] = {"ephemeral", .help = "Keep the key only as long as CMD runs"},
    [OPTION_SEQUENTIAL] = {"sequential", .help = "Append a rising number to the path, and print it"},
    [OPTION_RECURSIVE] = {"recursive", 'r', .help = "Include the subtree; for create, make missing parents"},
    [OPTION_VALUES] = {"values", .help = "Show the values too"},
    [OPTION_STALE] = {"stale", .help = "Read this host's copy, with or without a majority"},
    [OPTION_AFTER_REVISION] = {"after-revision", 0, TAKES_UNSIGNED, "N",
                               "Resume after this revision, without the current state", 0, UINT64_MAX},
    [OPTION_REMOVE] = {"remove", .help = "Remove the password"},
    [OPTION_NO_BLOCK] = {"no-block", .help = "Do not wait until the work has gone"},
    [OPTION_SLEEP] = {"sleep", .help = "For a suspend: leave an administrator's drain as it is"},
    [OPTION_GROUP] = {"group", 0, TAKES_TEXT, "NAME", "Take turns with the hosts of this group"},
    [OPTION_WINDOW] = {"window", 0, TAKES_TEXT, "SPAN", "Only at these local times, such as \"Sat 02:00-05:00\""},
    [OPTION_FINISH] = {"finish", .help = "Do not reboot, but free the slot of the last reboot"},
    [OPTION_NOW] = {"now", .help = "Take effect now, not only from the next boot on"},
    [OPTION_LEADER] = {"leader", .help = "Run it on the cluster's leader"},
    [OPTION_ELECTION] = {"election", 0, TAKES_TEXT, "NAME", "Keep it together with the other units of this name"},
    [OPTION_EVERY] = {"every", 0, TAKES_TIME, "TIME", "The period, counted from the Unix epoch", SEC, 3660 * 86400 * SEC},
};
/* clang-format on */

/* Other spellings that flock(1) has. */
static const struct {
    const char *name;
    Option option;
} aliases[] = {{"nb", OPTION_NONBLOCK}, {"wait", OPTION_TIMEOUT}};

bool option_given(Option option) {
    return options.given & OPTION_BIT(option);
}

uint64_t option_number(Option option, uint64_t fallback) {
    return option_given(option) ? options.number[option] : fallback;
}

int parse_signed(const char *what, const char *text, int64_t min, int64_t max, int64_t *ret_number) {
    g_autofree char *digits = g_strstrip(g_strdup(text));
    if (g_ascii_string_to_signed(digits, 10, min, max, ret_number, NULL))
        return STATUS_OK;
    return fail(STATUS_USAGE, "%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\".", what,
                min, max, text);
}

int parse_unsigned(const char *what, const char *text, uint64_t min, uint64_t max, uint64_t *ret_number) {
    g_autofree char *digits = g_strstrip(g_strdup(text));
    if (g_ascii_string_to_unsigned(digits, 10, min, max, ret_number, NULL))
        return STATUS_OK;
    return fail(STATUS_USAGE, "%s must be a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\".", what,
                min, max, text);
}

int parse_choice(const char *what, const char *text, const char *choices) {
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    if (g_strv_contains((const char *const *)words, text))
        return STATUS_OK;
    return fail(STATUS_USAGE, "%s must be one of %s, not \"%s\".", what, choices, text);
}

static int parse_time(const char *what, const char *text, const OptionInfo *info, uint64_t *ret_usec) {
    if (timespan_parse(text, ret_usec) < 0)
        return fail(STATUS_USAGE, "%s must be a time such as 10, 500ms or 2min, not \"%s\".", what, text);
    if (*ret_usec < (uint64_t)info->min || *ret_usec > info->max)
        return fail(STATUS_USAGE, "%s must be from %s to %s, not \"%s\".", what,
                    timespan_format((uint64_t)info->min, 1).text, timespan_format(info->max, 1).text, text);
    return STATUS_OK;
}

static int option_set(Option option, char *text) {
    const OptionInfo *info = &option_table[option];
    g_autofree char *what = g_strconcat("--", info->name, NULL);
    uint64_t *number = &options.number[option];
    options.given |= OPTION_BIT(option);
    options.text[option] = text;

    if (option == OPTION_PEER)
        g_ptr_array_add(options.peers, text);
    if (option == OPTION_JSON)
        options.json = g_str_equal(text, "off")      ? JSON_OFF
                       : g_str_equal(text, "pretty") ? JSON_PRETTY
                                                     : JSON_SHORT;
    if (option == OPTION_EXCLUSIVE)
        options.given &= ~OPTION_BIT(OPTION_SHARED);

    switch (info->type) {
    case TAKES_TEXT:
        return strchr(info->placeholder, '|') ? parse_choice(what, text, info->placeholder) : STATUS_OK;
    case TAKES_TIME:
        return parse_time(what, text, info, number);
    case TAKES_UNSIGNED:
        return parse_unsigned(what, text, (uint64_t)info->min, info->max, number);
    case TAKES_SIGNED:
        return parse_signed(what, text, info->min, (int64_t)info->max, (int64_t *)number);
    default:
        return STATUS_OK;
    }
}

static struct option long_option(const char *name, Option option) {
    return (struct option){name, option_table[option].type == TAKES_NOTHING ? no_argument : required_argument,
                           NULL, FIRST_LONG_CODE + (int)option};
}

static int option_take(int code, const char *typed) {
    /* getopt takes --password=SECRET as short for it, and our error would then quote the secret. */
    if (code == FIRST_LONG_CODE + OPTION_PASSWORD_FILE && !g_str_has_prefix(typed, "--password-file"))
        return fail(STATUS_USAGE,
                    "A password cannot be given on the command line. Use --password-file=FILE.");
    for (Option option = 0; option < N_OPTIONS; option++)
        if (code == FIRST_LONG_CODE + (int)option || code == option_table[option].letter)
            return option_set(option, optarg);
    /* Only the name: what follows may be a secret, as in --password=... */
    int length = (int)strcspn(typed, "=");
    if (code == ':')
        return fail(STATUS_USAGE, "The option %.*s needs a value.", length, typed);
    return fail(STATUS_USAGE,
                "Cannot make sense of the option %.*s. See coordctl --help; other text that "
                "starts with a dash goes after \"--\".",
                length, typed);
}

static bool is_option(const char *word) {
    return word[0] == '-' && word[1] && !g_ascii_isdigit(word[1]);
}

int options_parse(int argc, char **argv, bool (*starts_command)(char **words)) {
    struct option longs[N_OPTIONS + G_N_ELEMENTS(aliases) + 1] = {{0}};
    g_autoptr(GString) letters = g_string_new("+:");
    for (Option option = 0; option < N_OPTIONS; option++) {
        longs[option] = long_option(option_table[option].name, option);
        if (option_table[option].letter)
            g_string_append_printf(letters, "%c%s", option_table[option].letter,
                                   longs[option].has_arg ? ":" : "");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        longs[N_OPTIONS + i] = long_option(aliases[i].name, aliases[i].option);

    g_clear_pointer(&options.peers, g_ptr_array_unref);
    g_clear_pointer(&options.words, g_ptr_array_unref);
    options = (Options){.peers = g_ptr_array_new(), .words = g_ptr_array_new_null_terminated(4, NULL, TRUE)};
    optind = 1;
    while (optind < argc && !options.rest) {
        char *word = argv[optind];
        if (g_str_equal(word, "--")) {
            options.rest = argv + optind + 1;
        } else if (is_option(word)) {
            int status = option_take(getopt_long(argc, argv, letters->str, longs, NULL), word);
            if (status)
                return status;
        } else if (options.words->len > 0 && starts_command((char **)options.words->pdata)) {
            options.rest = argv + optind;
        } else {
            g_ptr_array_add(options.words, argv[optind++]);
        }
    }
    return STATUS_OK;
}
