#include "cli/unit/manager.h"

#include "cli/report.h"

#include <stdlib.h>

char *manager_unit_path(const char *unit) {
    char *path = NULL;
    if (sd_bus_path_encode(SYSTEMD_PATH "/unit", unit, &path) < 0)
        abort();
    return path;
}

int manager_object(const char *path, json_object **ret_properties) {
    __attribute__((cleanup(sd_bus_close_unrefp))) sd_bus *bus = NULL;
    __attribute__((cleanup(sd_bus_message_unrefp))) sd_bus_message *reply = NULL;
    __attribute__((cleanup(sd_bus_error_free))) sd_bus_error error = SD_BUS_ERROR_NULL;
    int r;
    if ((r = sd_bus_open_system(&bus)) < 0 ||
        (r = sd_bus_call_method(bus, SYSTEMD_BUS_NAME, path, "org.freedesktop.DBus.Properties", "GetAll",
                                &error, &reply, "s", "")) < 0 ||
        (r = record_read(reply, ret_properties)) < 0)
        return fail(STATUS_UNAVAILABLE, "Cannot ask systemd: %s", error.message ?: strerror(-r));
    return STATUS_OK;
}

int manager_unit(const char *unit, json_object **ret_properties) {
    g_autofree char *path = manager_unit_path(unit);
    return manager_object(path, ret_properties);
}

bool manager_is_inactive(const char *active_state) {
    return g_str_equal(active_state, "inactive") || g_str_equal(active_state, "failed");
}

json_object *manager_array(json_object *properties, const char *name) {
    if (!json_object_is_type(json_object_object_get(properties, name), json_type_array))
        json_object_object_add(properties, name, json_object_new_array());
    return json_object_object_get(properties, name);
}

const char *manager_field(json_object *structure, size_t index) {
    return json_object_get_string(json_object_array_get_idx(structure, index)) ?: "";
}

int manager_systemctl(const char *words, GPtrArray *units) {
    if (units && units->len == 0)
        return STATUS_OK;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) split = g_strsplit(words, " ", -1);
    g_strv_builder_add_many(builder, "systemctl", "--quiet", NULL);
    g_strv_builder_addv(builder, (const char **)split);
    g_strv_builder_add(builder, "--");
    for (guint i = 0; units && i < units->len; i++)
        g_strv_builder_add(builder, units->pdata[i]);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GError) error = NULL;
    int wait_status;
    if (!g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &wait_status, &error))
        return fail(STATUS_IO, "%s.", error->message);
    return wait_status == 0
               ? STATUS_OK
               : fail(STATUS_NO, "systemctl %s has failed. Mend that, and repeat this command.", split[0]);
}
