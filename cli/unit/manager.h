/* systemd, for callers that may block. Functions that return int return a status. */
#pragma once

#include "cli/record.h"

#define SYSTEMD_BUS_NAME "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER SYSTEMD_BUS_NAME ".Manager"

/* Free it with free(). */
char *manager_unit_path(const char *unit);
/* The properties of all the object's interfaces. */
int manager_object(const char *path, json_object **ret_properties);
int manager_unit(const char *unit, json_object **ret_properties);

bool manager_is_inactive(const char *active_state);
/* A property that is an array, or an empty one. */
json_object *manager_array(json_object *properties, const char *name);
/* A field of a structure. */
const char *manager_field(json_object *structure, size_t index);

/* Runs systemctl with this verb and its options, on `units`, which may be NULL. With none it does nothing. */
int manager_systemctl(const char *words, GPtrArray *units);
