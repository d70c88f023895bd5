/* The daemon's messages: to the journal, with fields, under systemd; otherwise to standard error. */
#pragma once

#include <glib.h>
#include <syslog.h>

/* `topic` is a fixed word, such as "disk"; it becomes the field COORD_TOPIC. Control characters in the
 * text are escaped. Any thread may call it. */
void log_topic(int priority, const char *topic, const char *format, ...) G_GNUC_PRINTF(3, 4);
