/* Exit statuses and messages. Functions of coordctl that return a status have already said why. */
#pragma once

#include <glib.h>

enum {
    STATUS_OK = 0,
    STATUS_NO = 1, /* no, busy, not found or conflict */
    STATUS_USAGE = 64,
    STATUS_UNAVAILABLE = 69,
    STATUS_IO = 74,
    STATUS_UNKNOWN = 75,
    STATUS_LOST = 76,
    STATUS_DENIED = 77,
    STATUS_CANNOT_RUN = 126,
    STATUS_NO_COMMAND = 127,
};

/* One line on standard error, with control characters escaped. */
void report(const char *format, ...) G_GNUC_PRINTF(1, 2);
#define fail(status, ...) (report(__VA_ARGS__), (status))

int fail_to_run(const char *command, int error);
/* For a program that writes only to the journal, which names it. */
void report_without_name(void);
/* Shell completion must not write over the prompt. */
void report_silence(void);
