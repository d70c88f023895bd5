#include "cli/reboot/window.h"

#include <errno.h>
#include <glib.h>

#define DAYS 7
#define MINUTES_PER_DAY (24 * 60)

static bool take(const char **text, const char *word) {
    *text += strspn(*text, " \t\r\n");
    if (g_ascii_strncasecmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

static int take_day(const char **text) {
    static const char *const names[DAYS] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
    for (int day = 0; day < DAYS; day++)
        if (take(text, names[day]))
            return day;
    return -1;
}

/* Returns all days if the text names none, and 0 if it is malformed. */
static unsigned take_days(const char **text) {
    unsigned days = 0;
    do {
        int day = take_day(text);
        if (day < 0)
            return days ? 0 : (1U << DAYS) - 1;
        int last = take(text, "..") ? take_day(text) : day;
        if (last < 0)
            return 0;
        for (days |= 1U << last; day != last; day = (day + 1) % DAYS)
            days |= 1U << day;
    } while (take(text, ","));
    return days;
}

static bool take_digits(const char **text, size_t min_digits, unsigned *ret_number) {
    size_t digits = strspn(*text, "0123456789");
    *ret_number = strtoul(*text, NULL, 10);
    *text += digits;
    return digits >= min_digits && digits <= 2;
}

static bool take_time(const char **text, unsigned *ret_minute) {
    unsigned hour, minute;
    if (!take(text, "") || !take_digits(text, 1, &hour) || !take(text, ":") || !take_digits(text, 2, &minute))
        return false;
    *ret_minute = hour * 60 + minute;
    return minute < 60 && *ret_minute <= MINUTES_PER_DAY;
}

int window_parse(const char *text, Window *ret_window) {
    Window window = {.days = take_days(&text)};
    if (!window.days || !take_time(&text, &window.start_minute) || !take(&text, "-") ||
        !take_time(&text, &window.end_minute) || !take(&text, "") || *text ||
        window.start_minute == window.end_minute || window.start_minute == MINUTES_PER_DAY)
        return -EINVAL;
    *ret_window = window;
    return 0;
}

bool window_is_open(const Window *window, const struct tm *local_time) {
    unsigned minute = local_time->tm_hour * 60 + local_time->tm_min;
    bool today = window->days & 1U << local_time->tm_wday;
    bool yesterday = window->days & 1U << (local_time->tm_wday + DAYS - 1) % DAYS;
    if (window->start_minute < window->end_minute)
        return today && minute >= window->start_minute && minute < window->end_minute;
    return (today && minute >= window->start_minute) || (yesterday && minute < window->end_minute);
}
