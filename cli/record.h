/* What the daemon answers, as JSON objects: tables and --json are both made from these. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>
#include <systemd/sd-bus.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* Reads the message's next value. Dictionaries become objects, with "_" for the "-" in their keys; other
 * arrays and structures become arrays. */
int record_read(sd_bus_message *message, json_object **ret_value);

/* A missing field reads as "", 0 or false. Numbers can be read as text. */
const char *record_text(json_object *record, const char *field);
uint64_t record_number(json_object *record, const char *field);
bool record_flag(json_object *record, const char *field);

void record_set_text(json_object *record, const char *field, const char *text);
void record_set_number(json_object *record, const char *field, uint64_t number);
void record_set_signed(json_object *record, const char *field, int64_t number);
void record_set_flag(json_object *record, const char *field, bool flag);
/* Sets "value" if the bytes are UTF-8, else "value_base64". */
void record_set_value(json_object *record, const void *bytes, size_t size);

#define FOREACH_RECORD(record, array)                                                                        \
    for (size_t index_##record = 0, more_##record = 1; more_##record; more_##record = 0)                     \
        for (json_object * record; (record = json_object_array_get_idx(array, index_##record));              \
             index_##record++)
