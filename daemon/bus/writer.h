/* Builds a message. The first error sticks, so only sending has to be checked, and the size is counted for
 * the receiver's window. */
#pragma once

#include "daemon/bus/service.h"

typedef struct Writer {
    sd_bus_message *message;
    size_t bytes; /* about what it takes on the wire, and no less */
    int error;
} Writer;

#define MESSAGE_BYTES 256 /* a header and a few numbers */

Writer writer_for_reply(sd_bus_message *call);
/* A NULL destination broadcasts. */
Writer writer_for_signal(sd_bus *connection, const char *destination, const char *path, const char *interface,
                         const char *member);
/* Sends the message and lets go of it. */
int writer_send(Writer *writer);

/* For numbers, fds, object paths and fixed words. */
void writer_append(Writer *writer, const char *types, ...);
/* The bus hangs up on a sender of bad UTF-8, so that is replaced. NULL is written as "". */
void writer_text(Writer *writer, const char *text);
void writer_bytes(Writer *writer, const void *bytes, size_t size);
void writer_open(Writer *writer, char type, const char *contents);
void writer_close(Writer *writer);
/* Entries of an a{sv}. */
void writer_entry(Writer *writer, const char *key, const char *type, ...);
void writer_entry_text(Writer *writer, const char *key, const char *text);

/* Whether every D-Bus library takes these bytes as a string. */
bool text_is_valid(const char *text, size_t size);
/* A copy that is valid, for g_free(). */
char *text_make_valid(const char *text);
