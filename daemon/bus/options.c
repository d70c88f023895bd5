#include "daemon/bus/options.h"

#include "common/api.h"
#include "common/limits.h"

#include <glib.h>

typedef struct OptionInfo {
    Option option;
    char type;
    const char *name;
    size_t offset;
    int64_t min; /* of a number, or of a string's size */
    uint64_t max;
} OptionInfo;

#define FIELD(field) offsetof(Options, field)

static const OptionInfo option_table[] = {
    {OPTION_PASSWORD, 's', "password", FIELD(password), 1, PASSWORD_MAX_BYTES},
    {OPTION_FORCE, 'b', "force", FIELD(force)},
    {OPTION_IF_TOKEN, 't', "if-token", FIELD(if_token), 1, UINT64_MAX},
    {OPTION_IF_VERSION, 't', "if-version", FIELD(if_version), 0, UINT64_MAX},
    {OPTION_IF_VALUE, 'x', "if-value", FIELD(if_value), INT64_MIN, INT64_MAX},
    {OPTION_TTL, 't', "ttl-usec", FIELD(ttl_usec), 1, LIMIT_LEASE_MAX_USEC},
    {OPTION_PERSISTENT, 'b', "persistent", FIELD(persistent)},
    {OPTION_LEASE, 't', "lease-usec", FIELD(lease_usec), LIMIT_LEASE_MIN_USEC, LIMIT_LEASE_MAX_USEC},
    {OPTION_STOP_ALLOWANCE, 't', "stop-allowance-usec", FIELD(stop_allowance_usec), 0, LIMIT_LEASE_MAX_USEC},
    {OPTION_COMMAND, 's', "command", FIELD(command), 0, 4 * KIB},
    {OPTION_DEADLINES, 'b', "deadlines", FIELD(deadlines)},
    {OPTION_TIMEOUT, 't', "timeout-usec", FIELD(timeout_usec), 0, UINT64_MAX},
    {OPTION_SHARED, 'b', "shared", FIELD(shared)},
    {OPTION_SLOTS, 'u', "slots", FIELD(slots), 1, UINT32_MAX},
    {OPTION_PRIORITY, 'i', "priority", FIELD(priority), INT32_MIN, INT32_MAX},
    {OPTION_HOLD, 't', "hold", FIELD(hold), 1, UINT64_MAX},
    {OPTION_SEQUENTIAL, 'b', "sequential", FIELD(sequential)},
    {OPTION_RECURSIVE, 'b', "recursive", FIELD(recursive)},
    {OPTION_EPHEMERAL, 'b', "ephemeral", FIELD(ephemeral)},
    {OPTION_STALE, 'b', "stale", FIELD(stale)},
    {OPTION_AFTER, 's', "after", FIELD(after), 0, 2 * LIMIT_PATH_BYTES},
    {OPTION_LIMIT, 'u', "limit", FIELD(limit), 1, UINT32_MAX},
    {OPTION_KIND, 's', "kind", FIELD(kind), 0, LIMIT_NAME_BYTES},
    {OPTION_NAME, 's', "name", FIELD(name), 0, LIMIT_PATH_BYTES},
    {OPTION_INITIAL, 'b', "initial", FIELD(initial)},
    {OPTION_AFTER_REVISION, 't', "after-revision", FIELD(after_revision), 0, UINT64_MAX},
};

static int refuse_unknown(const char *name, unsigned allowed, sd_bus_error *error) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++)
        if (option_table[i].option & allowed)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", option_table[i].name);
    return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS, "There is no option '%.64s' here. Use: %s.",
                             name, names->str);
}

/* Bindings for dynamic languages pick an integer's type by its size, so any will do. */
static int read_number(sd_bus_message *message, char type, const OptionInfo *info, void *field,
                       sd_bus_error *error) {
    union {
        uint8_t y;
        int16_t n;
        uint16_t q;
        int32_t i;
        uint32_t u;
        int64_t x;
    } raw = {0};
    int r = sd_bus_message_read_basic(message, type, &raw);
    if (r < 0)
        return r;
    int64_t number = type == 'y'   ? raw.y
                     : type == 'n' ? raw.n
                     : type == 'q' ? raw.q
                     : type == 'i' ? raw.i
                     : type == 'u' ? (int64_t)raw.u
                                   : raw.x;
    bool huge = type == 't' && number < 0;
    bool too_low = !huge && number < info->min;
    if (too_low || ((huge || number > 0) && (uint64_t)number > info->max))
        return sd_bus_error_setf(error, too_low ? SD_BUS_ERROR_INVALID_ARGS : API_ERROR_LIMIT_EXCEEDED,
                                 "The option '%s' must be from %" PRIi64 " to %" PRIu64 ".", info->name,
                                 info->min, info->max);
    memcpy(field, &number, sizeof number);
    return 0;
}

static int read_string(sd_bus_message *message, const OptionInfo *info, const char **field,
                       sd_bus_error *error) {
    int r = sd_bus_message_read_basic(message, 's', field);
    if (r < 0)
        return r;
    if (!**field && info->min > 0)
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                 "The option '%s' is empty. Give it a value, or leave it out.", info->name);
    if (strlen(*field) > info->max)
        return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED,
                                 "The option '%s' is too long. Use at most %" PRIu64 " bytes.", info->name,
                                 info->max);
    return 0;
}

static int read_value(sd_bus_message *message, const OptionInfo *info, Options *options,
                      sd_bus_error *error) {
    const char *type;
    int r = sd_bus_message_peek_type(message, NULL, &type);
    if (r < 0)
        return r;
    bool is_number = info->type != 's' && info->type != 'b';
    if (is_number ? !strchr("ynqiuxt", *type) : *type != info->type)
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                 "The option '%s' has the type '%s'. Give it as '%c'.", info->name, type,
                                 info->type);
    r = sd_bus_message_enter_container(message, 'v', NULL);
    if (r < 0)
        return r;

    void *field = (char *)options + info->offset;
    if (is_number)
        r = read_number(message, *type, info, field, error);
    else if (info->type == 's')
        r = read_string(message, info, field, error);
    else {
        int flag = 0;
        r = sd_bus_message_read_basic(message, 'b', &flag);
        *(bool *)field = flag;
    }
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_option(sd_bus_message *message, unsigned allowed, Options *options, sd_bus_error *error) {
    const char *name;
    int r = sd_bus_message_read_basic(message, 's', &name);
    if (r < 0)
        return r;
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        const OptionInfo *info = &option_table[i];
        if (!(info->option & allowed) || !g_str_equal(info->name, name))
            continue;
        if (options->given & info->option)
            return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
                                     "The option '%s' is given twice. Give it once.", name);
        options->given |= info->option;
        return read_value(message, info, options, error);
    }
    return refuse_unknown(name, allowed, error);
}

int options_read(sd_bus_message *message, unsigned allowed, Options *options, sd_bus_error *error) {
    int r = sd_bus_message_enter_container(message, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
        r = read_option(message, allowed, options, error);
        if (r >= 0)
            r = sd_bus_message_exit_container(message);
    }
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

size_t options_page_items(const Options *options) {
    return MIN(options->limit ?: PAGE_MAX_ITEMS, PAGE_MAX_ITEMS);
}
