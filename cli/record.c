#include "cli/record.h"

#include "cli/text.h"

static int read_basic(sd_bus_message *message, char type, json_object **ret_value) {
    union {
        const char *text;
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        uint64_t u64;
    } basic = {.u64 = 0};
    if (!strchr("sobiuxt", type))
        return sd_bus_message_skip(message, NULL);
    int r = sd_bus_message_read_basic(message, type, &basic);
    if (r < 0)
        return r;

    if (type == 's' || type == 'o')
        *ret_value = json_object_new_string(basic.text);
    else if (type == 'b')
        *ret_value = json_object_new_boolean(basic.i32);
    else if (type == 'i' || type == 'x')
        *ret_value = json_object_new_int64(type == 'i' ? basic.i32 : basic.i64);
    else
        *ret_value = json_object_new_uint64(type == 'u' ? basic.u32 : basic.u64);
    return 0;
}

static int read_fields(sd_bus_message *message, json_object *record) {
    int r;
    while ((r = sd_bus_message_enter_container(message, SD_BUS_TYPE_DICT_ENTRY, "sv")) > 0) {
        const char *key;
        json_object *value = NULL;
        if ((r = sd_bus_message_read(message, "s", &key)) < 0 || (r = record_read(message, &value)) < 0)
            return r;
        g_autofree char *field = g_strdelimit(g_strdup(key), "-", '_');
        json_object_object_add(record, field, value);
        if ((r = sd_bus_message_exit_container(message)) < 0)
            return r;
    }
    return r;
}

static int read_items(sd_bus_message *message, json_object *array) {
    int r;
    while ((r = sd_bus_message_at_end(message, false)) == 0) {
        json_object *item = NULL;
        if ((r = record_read(message, &item)) < 0)
            return r;
        json_object_array_add(array, item);
    }
    return r;
}

int record_read(sd_bus_message *message, json_object **ret_value) {
    char type;
    const char *contents;
    int r = sd_bus_message_peek_type(message, &type, &contents);
    if (r <= 0)
        return r < 0 ? r : -ENXIO;
    if (!contents)
        return read_basic(message, type, ret_value);

    bool is_dictionary = type == SD_BUS_TYPE_ARRAY && contents[0] == SD_BUS_TYPE_DICT_ENTRY_BEGIN;
    if ((r = sd_bus_message_enter_container(message, type, contents)) < 0)
        return r;
    g_autoptr(json_object) value = NULL;
    if (type == SD_BUS_TYPE_VARIANT) {
        r = record_read(message, &value);
    } else {
        value = is_dictionary ? json_object_new_object() : json_object_new_array();
        r = is_dictionary ? read_fields(message, value) : read_items(message, value);
    }
    if (r < 0 || (r = sd_bus_message_exit_container(message)) < 0)
        return r;
    *ret_value = g_steal_pointer(&value);
    return 0;
}

const char *record_text(json_object *record, const char *field) {
    const char *text = json_object_get_string(json_object_object_get(record, field));
    return text ? text : "";
}

uint64_t record_number(json_object *record, const char *field) {
    return json_object_get_uint64(json_object_object_get(record, field));
}

bool record_flag(json_object *record, const char *field) {
    return json_object_get_boolean(json_object_object_get(record, field));
}

void record_set_text(json_object *record, const char *field, const char *text) {
    json_object_object_add(record, field, json_object_new_string(text));
}

void record_set_number(json_object *record, const char *field, uint64_t number) {
    json_object_object_add(record, field, json_object_new_uint64(number));
}

void record_set_signed(json_object *record, const char *field, int64_t number) {
    json_object_object_add(record, field, json_object_new_int64(number));
}

void record_set_flag(json_object *record, const char *field, bool flag) {
    json_object_object_add(record, field, json_object_new_boolean(flag));
}

void record_set_value(json_object *record, const void *bytes, size_t size) {
    if (text_is_utf8(bytes, size)) {
        json_object_object_add(record, "value", json_object_new_string_len(size ? bytes : "", (int)size));
        return;
    }
    g_autofree char *encoded = g_base64_encode(bytes, size);
    record_set_text(record, "value_base64", encoded);
}
