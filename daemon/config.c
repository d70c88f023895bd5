#include "daemon/config.h"

#include "common/names.h"
#include "daemon/config-file.h"
#include "daemon/config-values.h"
#include "daemon/net/endpoint.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#define FIELD(member) offsetof(Config, member)

/* The shipped coord.conf and coord.conf(5) list the same, and a test compares them. */
static const Setting settings[] = {
    {"Name", &value_name, FIELD(name), ""},
    {"Priority", &value_int32, FIELD(node.profile.priority), "0", INT32_MIN, INT32_MAX},
    {"Role", &value_role, FIELD(node.profile.role), "auto"},
    {"Scope", &value_scope, FIELD(net.local), "lan"},
    {"Interfaces", &value_words, FIELD(net.interfaces), "", 0, 256},
    {"Address", &value_address, FIELD(net.address), ""},
    {"Port", &value_uint16, FIELD(net.port), "23790", 1, UINT16_MAX},
    {"Multicast", &value_multicast, FIELD(net), "239.255.92.238:23790 [ff12::8000:5cee]:23790"},
    {"Peers", &value_words, FIELD(net.peers), "", 0, LIMIT_HOSTS},
    {"ExpectHosts", &value_int32, FIELD(node.expect_hosts), "0", 0, LIMIT_HOSTS},
    {"Lease", &value_timespan, FIELD(node.lease_usec), "1s", LIMIT_LEASE_MIN_USEC, LIMIT_LEASE_MAX_USEC},
    {"ElectionTimeout", &value_timespan, FIELD(node.election_timeout_usec), "100ms", 10 * MSEC, 10 * SEC},
    {"MaxStoreSize", &value_size, FIELD(node.max_store_bytes), "256M", 64 * KIB, MIB * 1024 * 64},
};

typedef struct Parse {
    Config config;
    /* Scope= may come later, so whether it allows the other settings is known only at the end. */
    char *problem_if_local, *address_where;
} Parse;

static const Setting *find_setting(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        if (g_ascii_strcasecmp(settings[i].name, name) == 0)
            return &settings[i];
    return NULL;
}

static char *unknown_setting(const char *name) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "there is no setting \"%.60s\"; there are", name);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        g_string_append_printf(text, "%s %s=", i > 0 ? "," : "", settings[i].name);
    return g_string_free(text, FALSE);
}

static char *parse_value(const Setting *setting, const char *value, Config *config) {
    g_autofree char *text = g_strdup(value);
    size_t length = strlen(text);
    if (!setting->kind->is_list && (*text == '"' || *text == '\'')) {
        if (length < 2 || text[length - 1] != *text)
            return g_strdup("the quote is not closed; note that # or ; after a space begins a comment");
        text[0] = text[length - 1] = ' ';
        g_strstrip(text);
    }
    return setting->kind->parse(setting, *text ? text : setting->fallback, (char *)config + setting->offset);
}

static char *peers_problem(char **peers, bool local) {
    for (; peers && *peers; peers++) {
        const char *problem = net_peer_problem(*peers, local);
        if (problem)
            return g_strdup_printf("peer \"%.100s\": %s", *peers, problem);
    }
    return NULL;
}

static char *assign(void *userdata, const char *where, const char *name, const char *value) {
    Parse *parse = userdata;
    const Setting *setting = find_setting(name);
    if (!setting)
        return unknown_setting(name);

    g_autofree char *problem = parse_value(setting, value, &parse->config);
    if (!problem && setting->offset == FIELD(net.peers)) {
        problem = peers_problem(parse->config.net.peers, false);
        g_autofree char *if_local = peers_problem(parse->config.net.peers, true);
        if (!if_local)
            g_clear_pointer(&parse->problem_if_local, g_free);
        else if (!parse->problem_if_local)
            parse->problem_if_local = g_strdup_printf("%s: Peers=: %s", where, if_local);
    }
    if (setting->offset == FIELD(net.address)) {
        g_free(parse->address_where);
        parse->address_where = g_strdup(where);
    }
    return problem ? g_strdup_printf("%s=%.100s: %s", setting->name, value, problem) : NULL;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int read_folder(const char *folder, Parse *parse, char **ret_problem) {
    g_autofree char *drop_ins = g_build_filename(folder, "coord.conf.d", NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) entries = g_dir_open(drop_ins, 0, &error);
    if (!entries && !g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT)) {
        *ret_problem = g_strdup(error->message);
        return -EIO;
    }

    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (*name != '.' && g_str_has_suffix(name, ".conf"))
            g_ptr_array_add(paths, g_build_filename(drop_ins, name, NULL));
    g_ptr_array_sort(paths, compare_paths);
    g_ptr_array_insert(paths, 0, g_build_filename(folder, "coord.conf", NULL));

    for (size_t i = 0; i < paths->len; i++) {
        int r = config_file_read(paths->pdata[i], assign, parse, ret_problem);
        if (r < 0 && r != -ENOENT)
            return r;
    }
    return 0;
}

static int finish(Parse *parse, char **ret_problem) {
    Config *config = &parse->config;
    if (config->net.local && parse->problem_if_local) {
        *ret_problem = g_steal_pointer(&parse->problem_if_local);
        return -EINVAL;
    }

    if (!address_is_unset(&config->net.address) &&
        address_is_loopback(&config->net.address) != config->net.local) {
        *ret_problem = g_strdup_printf(
            "%s: Address=: %s", parse->address_where,
            config->net.local ? "Scope=local needs one in 127.0.0.0/8"
                              : "other hosts cannot reach a loopback address; remove it, or set Scope=local");
        return -EINVAL;
    }

    const char *name = config->name ?: g_get_host_name(), *problem = name_problem(name);
    if (problem) {
        *ret_problem =
            g_strdup_printf("The host name \"%s\" will not do: %s. Set Name= in coord.conf", name, problem);
        return -EINVAL;
    }
    g_strlcpy(config->node.profile.name, name, sizeof config->node.profile.name);
    return 0;
}

int config_load(const char *path, Config *ret_config, char **ret_problem) {
    Parse parse = {.config.node = NODE_CONFIG_DEFAULT};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autofree char *problem = parse_value(&settings[i], "", &parse.config);
        g_assert(!problem);
    }

    int r = g_file_test(path, G_FILE_TEST_IS_DIR) ? read_folder(path, &parse, ret_problem)
                                                  : config_file_read(path, assign, &parse, ret_problem);
    if (r >= 0 || r == -ENOENT)
        r = finish(&parse, ret_problem);
    g_free(parse.problem_if_local);
    g_free(parse.address_where);
    if (r < 0)
        config_clear(&parse.config);
    else
        *ret_config = parse.config;
    return r;
}

void config_clear(Config *config) {
    g_clear_pointer(&config->name, g_free);
    g_clear_pointer(&config->net.interfaces, g_strfreev);
    g_clear_pointer(&config->net.peers, g_strfreev);
}

void config_print(const Config *config, FILE *stream) {
    fputs("[Coord]\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const Setting *setting = &settings[i];
        g_autofree char *value = setting->kind->format(setting, (const char *)config + setting->offset);
        fprintf(stream, "%s=%s\n", setting->name, value);
    }
}
