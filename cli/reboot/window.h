/* A span of the day on some days of the week: "02:00-05:00", "Sat,Sun 22:00-04:00", "Mon..Fri 01:00-02:00".
 * A span that ends before it starts runs into the next day. */
#pragma once

#include <stdbool.h>
#include <time.h>

typedef struct Window {
    unsigned days; /* on which it opens; bit 0 is Sunday */
    unsigned start_minute, end_minute;
} Window;

#define WINDOW_ALWAYS "00:00-24:00"

/* Returns -EINVAL if the text is no window. */
int window_parse(const char *text, Window *ret_window);
bool window_is_open(const Window *window, const struct tm *local_time);
