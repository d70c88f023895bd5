#include "common/timespan.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

/* Largest first. The first name is the one that is printed. */
static const struct {
    uint64_t usec;
    const char *names[7];
} units[] = {
    {31557600 * SEC, {"y", "year", "years"}},      {2629800 * SEC, {"month", "months", "M"}},
    {604800 * SEC, {"w", "week", "weeks"}},        {86400 * SEC, {"d", "day", "days"}},
    {3600 * SEC, {"h", "hr", "hour", "hours"}},    {60 * SEC, {"min", "m", "minute", "minutes"}},
    {SEC, {"s", "sec", "second", "seconds", ""}},  {MSEC, {"ms", "msec"}},
    {1, {"us", "usec", "\xc2\xb5s", "\xce\xbcs"}},
};

/* 0 if there is no such unit. */
static uint64_t unit_usec(const char *name, size_t length) {
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        for (const char *const *known = units[i].names; *known; known++)
            if (strlen(*known) == length && memcmp(*known, name, length) == 0)
                return units[i].usec;
    return 0;
}

/* Reads one "1.5 h", and the blanks after it. */
static int parse_term(const char **cursor, uint64_t *ret_usec) {
    const char *whole = *cursor, *whole_end = whole + strspn(whole, DIGITS);
    const char *fraction = whole_end + (*whole_end == '.'),
               *fraction_end = fraction + strspn(fraction, DIGITS);
    if (fraction == fraction_end && (fraction != whole_end || whole == whole_end))
        return *whole == '-' && g_ascii_isdigit(whole[1]) ? -ERANGE : -EINVAL;
    if (*fraction_end == '.')
        return -EINVAL;

    const char *name = fraction_end + strspn(fraction_end, BLANKS);
    size_t name_length = strcspn(name, BLANKS DIGITS ".");
    uint64_t unit = unit_usec(name, name_length), usec = 0, part_usec = 0;
    if (unit == 0)
        return -EINVAL;

    for (const char *digit = whole; digit < whole_end; digit++)
        if (!g_uint64_checked_mul(&usec, usec, 10) || !g_uint64_checked_add(&usec, usec, *digit - '0'))
            return -ERANGE;
    for (const char *digit = fraction_end; digit > fraction; digit--)
        part_usec = (part_usec + (uint64_t)(digit[-1] - '0') * unit) / 10;
    if (!g_uint64_checked_mul(&usec, usec, unit) || !g_uint64_checked_add(&usec, usec, part_usec))
        return -ERANGE;

    *cursor = name + name_length + strspn(name + name_length, BLANKS);
    *ret_usec = usec;
    return 0;
}

int timespan_parse(const char *text, uint64_t *ret_usec) {
    g_autofree char *stripped = g_strstrip(g_strdup(text));
    if (strcmp(stripped, "infinity") == 0) {
        *ret_usec = NEVER;
        return 0;
    }

    const char *cursor = stripped;
    uint64_t total_usec = 0;
    do {
        uint64_t usec;
        int r = parse_term(&cursor, &usec);
        if (r < 0)
            return r;
        if (usec >= NEVER - total_usec)
            return -ERANGE;
        total_usec += usec;
    } while (*cursor);
    *ret_usec = total_usec;
    return 0;
}

TimespanText timespan_format(uint64_t usec, uint64_t accuracy_usec) {
    if (usec == NEVER)
        return (TimespanText){"infinity"};

    TimespanText result = {"0"};
    size_t length = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(units) && units[i].usec >= accuracy_usec; i++) {
        if (usec < units[i].usec)
            continue;
        length += g_snprintf(result.text + length, sizeof result.text - length, "%s%" PRIu64 "%s",
                             length > 0 ? " " : "", usec / units[i].usec, units[i].names[0]);
        usec %= units[i].usec;
    }
    return result;
}
