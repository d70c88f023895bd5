#include "daemon/config-file.h"

#include <errno.h>
#include <glib.h>
#include <ini.h>
#include <string.h>

#define LINE_MAX_BYTES (128 * 1024)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct Reader {
    const char *path, *cursor;
    unsigned line;
    ConfigAssign assign;
    void *userdata;
    char *problem; /* with the current line */
} Reader;

/* inih would silently skip whatever follows a section's name. */
static char *section_problem(const char *line) {
    char name[8], next = '#';
    int end = 0;
    if (*line != '[' || (sscanf(line, "[ %7[A-Za-z] ]%n %c", name, &end, &next) >= 1 && end > 0 &&
                         g_ascii_strcasecmp(name, "Coord") == 0 && (next == '#' || next == ';')))
        return NULL;
    return g_strdup_printf("\"%.60s\" is not [Coord], the only section, on a line of its own", line);
}

/* Feeding inih the lines ourselves gives us their numbers, and lets a lone CR end one. */
static char *next_line(char *buffer, int size, void *userdata) {
    Reader *reader = userdata;
    if (reader->problem || !*reader->cursor)
        return NULL;
    reader->line++;

    const char *start = reader->cursor;
    if (g_str_has_prefix(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    size_t length = strcspn(start, "\r\n");
    reader->cursor = start + length + (g_str_has_prefix(start + length, "\r\n") ? 2 : start[length] != '\0');
    if (length >= (size_t)size) {
        reader->problem = g_strdup("the line is longer than 128 KiB");
        return NULL;
    }
    memcpy(buffer, start, length);
    buffer[length] = '\0';
    reader->problem = section_problem(g_strstrip(buffer));
    return reader->problem ? NULL : buffer;
}

static int on_setting(void *userdata, const char *section, const char *name, const char *value) {
    Reader *reader = userdata;
    g_autofree char *where = g_strdup_printf("%s:%u", reader->path, reader->line);
    if (g_utf8_validate(name, -1, NULL) && g_utf8_validate(value, -1, NULL))
        reader->problem = reader->assign(reader->userdata, where, name, value);
    else
        reader->problem = g_strdup("the line is not UTF-8; save the file in that encoding");
    return !reader->problem;
}

int config_file_read(const char *path, ConfigAssign assign, void *userdata, char **ret_problem) {
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, &error)) {
        if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT))
            return -ENOENT;
        *ret_problem = g_strdup(error->message);
        return -EIO;
    }
    if (strlen(text) != size) {
        *ret_problem =
            g_strdup_printf("%s: the file holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
        return -EINVAL;
    }

    ini_max_line = LINE_MAX_BYTES;
    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_inline_comment_prefixes = "#;";
    Reader reader = {.path = path, .cursor = text, .assign = assign, .userdata = userdata};
    if (ini_parse_stream(next_line, &reader, on_setting, &reader) == 0 && !reader.problem)
        return 0;

    *ret_problem = g_strdup_printf("%s:%u: %s", path, reader.line,
                                   reader.problem ?: "expected Setting=value, [Coord] or a comment after #");
    g_free(reader.problem);
    return -EINVAL;
}
