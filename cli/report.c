#include "cli/report.h"

#include "cli/text.h"

#include <stdio.h>

static bool silent;
static const char *prefix = "coordctl: ";

void report(const char *format, ...) {
    if (silent)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_escape(message, TEXT_LINE);
    fprintf(stderr, "%s%s\n", prefix, line);
}

int fail_to_run(const char *command, int error) {
    report("Cannot run \"%s\": %s.", command, strerror(error));
    return error == ENOENT ? STATUS_NO_COMMAND : STATUS_CANNOT_RUN;
}

void report_without_name(void) {
    prefix = "";
}

void report_silence(void) {
    silent = true;
}
