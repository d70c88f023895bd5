/* Which OnCalendar= instant a timer has fired for. systemd tells only when it fired, and AccuracySec=,
 * RandomizedDelaySec= and Persistent= put that any time after the instant. Times are seconds since the epoch.
 */
#pragma once

#include <stdint.h>

/* The first instant after `after_sec`, INT64_MAX if there is none, or a negative errno. */
typedef int64_t CalendarNext(void *userdata, int64_t after_sec);

/* The last instant up to `now_sec`, 0 if there is none, or a negative errno. It needs few calls of `next`,
 * however dense or sparse the instants are. */
int64_t calendar_latest(CalendarNext *next, void *userdata, int64_t now_sec);

/* A CalendarNext for expressions of systemd.time(7), in an array that ends with NULL. */
int64_t calendar_next(void *expressions, int64_t after_sec);
/* The earliest instant in the output of systemd-analyze calendar. */
int64_t calendar_parse(const char *output);
