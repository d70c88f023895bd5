#include "daemon/bus/writer.h"

#define NUMBER_BYTES 16 /* with the worst padding */

/* Legal UTF-8, but sd-bus refuses to read it. */
static bool is_noncharacter(gunichar c) {
    return (c >= 0xFDD0 && c <= 0xFDEF) || (c & 0xFFFE) == 0xFFFE;
}

bool text_is_valid(const char *text, size_t size) {
    if (!g_utf8_validate_len(text, size, NULL))
        return false;
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)text[i] >= 0xEF && is_noncharacter(g_utf8_get_char(text + i)))
            return false;
    return true;
}

char *text_make_valid(const char *text) {
    g_autofree char *utf8 = g_utf8_make_valid(text, -1);
    GString *valid = g_string_new(NULL);
    for (const char *p = utf8; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        g_string_append_unichar(valid, is_noncharacter(c) ? 0xFFFD : c);
    }
    return g_string_free(valid, FALSE);
}

static void writer_note(Writer *writer, int r, size_t bytes) {
    writer->error = MIN(r, 0);
    writer->bytes += bytes;
}

Writer writer_for_reply(sd_bus_message *call) {
    Writer writer = {0};
    writer_note(&writer, sd_bus_message_new_method_return(call, &writer.message), MESSAGE_BYTES);
    return writer;
}

Writer writer_for_signal(sd_bus *connection, const char *destination, const char *path, const char *interface,
                         const char *member) {
    Writer writer = {0};
    int r = sd_bus_message_new_signal(connection, &writer.message, path, interface, member);
    if (r >= 0 && destination)
        r = sd_bus_message_set_destination(writer.message, destination);
    writer_note(&writer, r, MESSAGE_BYTES + strlen(path));
    return writer;
}

int writer_send(Writer *writer) {
    g_autoptr(sd_bus_message) message = g_steal_pointer(&writer->message);
    return writer->error ?: sd_bus_send(NULL, message, NULL);
}

void writer_append(Writer *writer, const char *types, ...) {
    if (writer->error)
        return;
    va_list arguments;
    va_start(arguments, types);
    writer_note(writer, sd_bus_message_appendv(writer->message, types, arguments),
                strlen(types) * NUMBER_BYTES);
    va_end(arguments);
}

void writer_text(Writer *writer, const char *text) {
    if (writer->error)
        return;
    text = text ?: "";
    size_t size = strlen(text);
    g_autofree char *mended = text_is_valid(text, size) ? NULL : text_make_valid(text);
    writer_note(writer, sd_bus_message_append_basic(writer->message, 's', mended ?: text),
                NUMBER_BYTES + size);
}

void writer_bytes(Writer *writer, const void *bytes, size_t size) {
    if (!writer->error)
        writer_note(writer, sd_bus_message_append_array(writer->message, 'y', bytes, size),
                    NUMBER_BYTES + size);
}

void writer_open(Writer *writer, char type, const char *contents) {
    if (!writer->error)
        writer_note(writer, sd_bus_message_open_container(writer->message, type, contents), 8);
}

void writer_close(Writer *writer) {
    if (!writer->error)
        writer_note(writer, sd_bus_message_close_container(writer->message), 0);
}

static void writer_open_entry(Writer *writer, const char *key, const char *type) {
    writer_open(writer, 'e', "sv");
    writer_text(writer, key);
    writer_open(writer, 'v', type);
}

static void writer_close_entry(Writer *writer) {
    writer_close(writer);
    writer_close(writer);
}

void writer_entry(Writer *writer, const char *key, const char *type, ...) {
    writer_open_entry(writer, key, type);
    va_list arguments;
    va_start(arguments, type);
    if (!writer->error)
        writer_note(writer, sd_bus_message_appendv(writer->message, type, arguments), NUMBER_BYTES);
    va_end(arguments);
    writer_close_entry(writer);
}

void writer_entry_text(Writer *writer, const char *key, const char *text) {
    writer_open_entry(writer, key, "s");
    writer_text(writer, text);
    writer_close_entry(writer);
}
