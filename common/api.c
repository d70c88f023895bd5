#include "common/api.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <systemd/sd-bus.h>

static bool name_is_plain(const char *name) {
    for (const char *p = name; *p; p++)
        if (!g_ascii_isalnum(*p) && *p != '_')
            return false;
    return *name;
}

static const char *path_below(const char *prefix, const char *path) {
    size_t length = strlen(prefix);
    return strncmp(path, prefix, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

char *api_object_path(const char *prefix, const char *name) {
    if (name_is_plain(name))
        return g_strconcat(prefix, "/", name, NULL);
    g_autofree char *folder = g_strconcat(prefix, "/escaped", NULL);
    char *path = NULL;
    if (sd_bus_path_encode(folder, name, &path) < 0)
        g_error("Out of memory");
    return path;
}

char *api_object_name(const char *prefix, const char *path) {
    const char *rest = path_below(prefix, path);
    if (!rest)
        return NULL;
    if (name_is_plain(rest))
        return g_strdup(rest);

    g_autofree char *folder = g_strconcat(prefix, "/escaped", NULL);
    g_autofree char *name = NULL;
    if (sd_bus_path_decode(path, folder, &name) <= 0)
        return NULL;
    /* Decoding accepts many spellings of one name. */
    g_autofree char *canonical = api_object_path(prefix, name);
    return g_str_equal(canonical, path) ? g_steal_pointer(&name) : NULL;
}

NumberedPath api_numbered_path(const char *prefix, uint64_t number) {
    NumberedPath path;
    snprintf(path.text, sizeof path.text, "%s/%" PRIu64, prefix, number);
    return path;
}

uint64_t api_path_number(const char *prefix, const char *path) {
    const char *rest = path_below(prefix, path);
    guint64 number;
    if (!rest || *rest == '0' || !g_ascii_string_to_unsigned(rest, 10, 1, UINT64_MAX, &number, NULL))
        return 0;
    return number;
}
