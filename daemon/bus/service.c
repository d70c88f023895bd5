#include "daemon/bus/service.h"

#include <errno.h>

void timer_set(Bus *bus, sd_event_source **source, uint64_t usec, sd_event_time_handler_t handler,
               void *userdata) {
    int r = *source ? sd_event_source_set_time(*source, usec)
                    : sd_event_add_time(bus->event, source, CLOCK_BOOTTIME, usec, MSEC, handler, userdata);
    if (r >= 0)
        r = sd_event_source_set_enabled(*source, SD_EVENT_ONESHOT);
    /* -ESTALE: the loop has finished, and nothing is waited for any more. */
    if (r < 0 && r != -ESTALE)
        g_error("Cannot set a timer: %s", g_strerror(-r));
}

bool timer_is_set(sd_event_source *source) {
    return source && sd_event_source_get_enabled(source, NULL) > 0;
}

uint64_t bus_now_usec(const Bus *bus) {
    uint64_t now_usec = 0;
    sd_event_now(bus->event, CLOCK_BOOTTIME, &now_usec);
    return now_usec;
}

int bus_ask_about(Bus *bus, const char *interface, const char *method, const char *name,
                  sd_bus_message_handler_t handler, void *userdata, sd_bus_slot **ret_slot) {
    g_autoptr(sd_bus_message) message = NULL;
    int r = sd_bus_message_new_method_call(bus->system, &message, DBUS_NAME, DBUS_PATH, interface, method);
    if (r >= 0)
        r = sd_bus_message_append(message, "s", name);
    return r < 0 ? r : sd_bus_call_async(bus->system, ret_slot, message, handler, userdata, NEVER);
}

int dictionary_number(sd_bus_message *message, const char *key, uint32_t *ret_number) {
    if (sd_bus_message_rewind(message, true) < 0 || !sd_bus_message_has_signature(message, "a{sv}") ||
        sd_bus_message_enter_container(message, 'a', "{sv}") < 0)
        return -ENOENT;
    while (sd_bus_message_enter_container(message, 'e', "sv") > 0) {
        const char *name;
        if (sd_bus_message_read(message, "s", &name) < 0)
            break;
        if (g_str_equal(name, key))
            return sd_bus_message_read(message, "v", "u", ret_number) > 0 ? 0 : -ENOENT;
        if (sd_bus_message_skip(message, "v") < 0 || sd_bus_message_exit_container(message) < 0)
            break;
    }
    return -ENOENT;
}
