/* Users' names and values, made safe to show. The escapes are those that bash's printf %b undoes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum TextMode {
    TEXT_BLOCK, /* for the eye only: newlines, tabs and backslashes stand */
    TEXT_LINE,  /* one line, which keeps its outer spaces even through the shell's read */
    TEXT_WORD,  /* one word: spaces are escaped too, and nothing is "-" */
} TextMode;

void text_append(GString *out, const void *bytes, size_t size, TextMode mode);
char *text_escape(const char *text, TextMode mode);
/* Columns that valid UTF-8 takes on a terminal. */
size_t text_width(const char *text);
/* Unlike g_utf8_validate(), it allows NUL. */
bool text_is_utf8(const void *bytes, size_t size);
