#include "daemon/log.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The caller of sd_journal_send() is always this file, which would tell nobody anything. */
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

/* Listed in coordd(8) and systemd/coord.catalog. Alerts match on these, so they never change. */
static const struct {
    const char *topic, *field;
} message_ids[] = {
    {"leader", "MESSAGE_ID=0913e1b74f604024a883df19c80e7240"},
    {"sequencer", "MESSAGE_ID=8f383548bf4444e5989bd1ea67205e37"},
    {"quorum", "MESSAGE_ID=51a6072a7d2247118fb79b9fd05a2e03"},
    {"member", "MESSAGE_ID=56a81dec38d146328bbd5d8c207b74b2"},
    {"hold", "MESSAGE_ID=9864563050e547c99075cd3bb09c8f15"},
    {"disk", "MESSAGE_ID=132de22dad104a25b273f3ff7b4dd057"},
    {"damage", "MESSAGE_ID=bc56529b13204b1c979ab2dec6e2e3de"},
    {"diverged", "MESSAGE_ID=e5a1c7d04b8f4c3a9d26f07b81c4e953"},
    {"setup", "MESSAGE_ID=3d4f3bbfa5d34cd5a6fb1ca7ce10ca14"},
    {"config", "MESSAGE_ID=9891020e4a83419c95dc0f5357b27f73"},
};

static const char *message_id_field(const char *topic) {
    for (size_t i = 0; i < G_N_ELEMENTS(message_ids); i++)
        if (strcmp(message_ids[i].topic, topic) == 0)
            return message_ids[i].field;
    return NULL;
}

/* The variable alone proves nothing: a shell that a service started inherits it. */
static gboolean stderr_is_journal(void) {
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0)
        return FALSE;
    g_autofree char *stream = g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return g_strcmp0(stream, g_getenv("JOURNAL_STREAM")) == 0;
}

/* Names come from users, who must not be able to forge a line or steer a terminal. */
static char *escape(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *escaped = g_string_new(NULL);
    for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
        gunichar character = g_utf8_get_char(p);
        if (g_unichar_iscntrl(character))
            g_string_append_printf(escaped, "\\x%02x", character);
        else
            g_string_append_unichar(escaped, character);
    }
    return g_string_free(escaped, FALSE);
}

void log_topic(int priority, const char *topic, const char *format, ...) {
    if (priority >= LOG_DEBUG && g_strcmp0(g_getenv("SYSTEMD_LOG_LEVEL"), "debug") != 0)
        return;

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = escape(raw);

    if (!stderr_is_journal()) {
        fprintf(stderr, "%s: %s\n", topic, text);
        return;
    }
    const char *message_id = message_id_field(topic);
    sd_journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority, "COORD_TOPIC=%s", topic,
                    "SYSLOG_IDENTIFIER=coordd", message_id ? "%s" : NULL, message_id, NULL);
}
