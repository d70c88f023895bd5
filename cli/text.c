#include "cli/text.h"

/* Besides control characters, those that break a line or reorder what follows them. */
static bool is_unsafe(gunichar c) {
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static const char *short_escape(char c) {
    switch (c) {
    case '\\':
        return "\\\\";
    case '\n':
        return "\\n";
    case '\t':
        return "\\t";
    default:
        return NULL;
    }
}

void text_append(GString *out, const void *bytes, size_t size, TextMode mode) {
    const char *start = bytes, *end = size ? start + size : start;
    if (mode == TEXT_WORD && (size == 0 || (size == 1 && *start == '-'))) {
        g_string_append(out, size == 0 ? "-" : "\\x2d");
        return;
    }
    for (const char *p = start; p < end;) {
        gunichar c = g_utf8_get_char_validated(p, end - p);
        bool valid = g_unichar_validate(c);
        size_t length = valid ? (size_t)(g_utf8_next_char(p) - p) : 1;
        bool splits = c == ' ' && (mode == TEXT_WORD || (mode == TEXT_LINE && (p == start || p + 1 == end)));

        if (short_escape(*p) && mode != TEXT_BLOCK)
            g_string_append(out, short_escape(*p));
        else if (short_escape(*p) || (valid && !is_unsafe(c) && !splits))
            g_string_append_len(out, p, (gssize)length);
        else
            for (size_t i = 0; i < length; i++)
                g_string_append_printf(out, "\\x%02x", (unsigned char)p[i]);
        p += length;
    }
}

char *text_escape(const char *text, TextMode mode) {
    GString *out = g_string_new(NULL);
    text_append(out, text, strlen(text), mode);
    return g_string_free(out, FALSE);
}

size_t text_width(const char *text) {
    size_t width = 0;
    for (const char *p = text; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        if (!g_unichar_iszerowidth(c))
            width += g_unichar_iswide(c) ? 2 : 1;
    }
    return width;
}

bool text_is_utf8(const void *bytes, size_t size) {
    const char *p = bytes, *stop;
    while (size > 0 && !g_utf8_validate_len(p, size, &stop)) {
        if (*stop)
            return false;
        size -= (size_t)(stop + 1 - p);
        p = stop + 1;
    }
    return true;
}
