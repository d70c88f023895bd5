#include "common/names.h"

#include <glib.h>

const char *name_problem(const char *name) {
    if (!*name)
        return "it is empty";
    if (!g_utf8_validate(name, -1, NULL))
        return "it is not UTF-8";
    for (const char *p = name; *p; p = g_utf8_next_char(p))
        if (g_unichar_iscntrl(g_utf8_get_char(p)))
            return "it has a control character";
    return NULL;
}

const char *path_problem(const char *path) {
    const char *problem = name_problem(path);
    if (problem)
        return problem;
    if (path[0] != '/')
        return "it does not start with a slash";
    if (!path[1])
        return NULL;
    for (const char *p = path; *p;) {
        size_t length = strcspn(++p, "/");
        if (length == 0)
            return "it has an empty component";
        if (length <= 2 && strspn(p, ".") == length)
            return "it has a '.' or '..' component";
        p += length;
    }
    return NULL;
}

char *path_canonical(const char *path) {
    if (!*path)
        return g_strdup("");
    GString *canonical = g_string_new("/");
    for (const char *p = path; *p; p++)
        if (*p != '/' || canonical->str[canonical->len - 1] != '/')
            g_string_append_c(canonical, *p);
    if (canonical->len > 1 && canonical->str[canonical->len - 1] == '/')
        g_string_truncate(canonical, canonical->len - 1);
    return g_string_free(canonical, FALSE);
}
