#include "daemon/config-values.h"

#include "common/names.h"
#include "common/timespan.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

/* Not Port=, so that daemons on one host, which need different ports, still hear each other. */
#define MULTICAST_PORT 23790

static char *parse_name(const Setting *setting, const char *text, void *field) {
    const char *problem = strlen(text) > LIMIT_NAME_BYTES ? "it is longer than 255 bytes"
                          : *text                         ? name_problem(text)
                                                          : NULL;
    if (problem)
        return g_strdup_printf("this cannot name a host: %s", problem);
    g_free(*(char **)field);
    *(char **)field = *text ? g_strdup(text) : NULL;
    return NULL;
}

static char *format_name(const Setting *setting, const void *field) {
    return g_strdup(*(char *const *)field ?: g_get_host_name());
}

const ValueKind value_name = {parse_name, format_name};

static char *parse_number(const Setting *setting, const char *text, int64_t *ret_number) {
    if (g_ascii_string_to_signed(text, 10, setting->min, setting->max, ret_number, NULL))
        return NULL;
    return g_strdup_printf("expected a whole number from %" PRId64 " to %" PRId64, setting->min,
                           setting->max);
}

static char *parse_int32(const Setting *setting, const char *text, void *field) {
    int64_t number = 0;
    char *problem = parse_number(setting, text, &number);
    *(int32_t *)field = (int32_t)number;
    return problem;
}

static char *format_int32(const Setting *setting, const void *field) {
    return g_strdup_printf("%" PRId32, *(const int32_t *)field);
}

const ValueKind value_int32 = {parse_int32, format_int32};

static char *parse_uint16(const Setting *setting, const char *text, void *field) {
    int64_t number = 0;
    char *problem = parse_number(setting, text, &number);
    *(uint16_t *)field = (uint16_t)number;
    return problem;
}

static char *format_uint16(const Setting *setting, const void *field) {
    return g_strdup_printf("%" PRIu16, *(const uint16_t *)field);
}

const ValueKind value_uint16 = {parse_uint16, format_uint16};

static const char *const roles[] = {
    [ROLE_AUTO] = "auto", [ROLE_OBSERVER] = "observer", [ROLE_WITNESS] = "witness"};

static char *parse_role(const Setting *setting, const char *text, void *field) {
    for (Role role = 0; role < G_N_ELEMENTS(roles); role++)
        if (g_ascii_strcasecmp(text, roles[role]) == 0) {
            *(Role *)field = role;
            return NULL;
        }
    return g_strdup("expected auto, observer or witness");
}

static char *format_role(const Setting *setting, const void *field) {
    return g_strdup(roles[*(const Role *)field]);
}

const ValueKind value_role = {parse_role, format_role};

static char *parse_scope(const Setting *setting, const char *text, void *field) {
    *(bool *)field = g_ascii_strcasecmp(text, "local") == 0;
    return *(bool *)field || g_ascii_strcasecmp(text, "lan") == 0 ? NULL : g_strdup("expected lan or local");
}

static char *format_scope(const Setting *setting, const void *field) {
    return g_strdup(*(const bool *)field ? "local" : "lan");
}

const ValueKind value_scope = {parse_scope, format_scope};

static char **split_words(const char *text) {
    char **words = g_strsplit_set(text, " \t,\"'", -1);
    size_t n_words = 0;
    for (size_t i = 0; words[i]; i++)
        if (*words[i])
            words[n_words++] = words[i];
        else
            g_free(words[i]);
    words[n_words] = NULL;
    return words;
}

/* As in systemd's files, each assignment adds to the list and an empty one clears it. */
static char *parse_words(const Setting *setting, const char *text, void *field) {
    g_auto(GStrv) words = split_words(text);
    g_auto(GStrv) before = g_steal_pointer((char ***)field);
    for (char **word = words; *word; word++)
        if (!g_str_is_ascii(*word) || strpbrk(*word, "#;=\\"))
            return g_strdup_printf(
                "\"%s\" is not a plain name; put the items on one line, with spaces between", *word);
    if (!words[0])
        return NULL;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (before)
        g_strv_builder_addv(builder, (const char **)before);
    g_strv_builder_addv(builder, (const char **)words);
    *(char ***)field = g_strv_builder_end(builder);
    return g_strv_length(*(char ***)field) > setting->max
               ? g_strdup_printf("the list has more than %" PRId64 " items", setting->max)
               : NULL;
}

static char *format_words(const Setting *setting, const void *field) {
    char **words = *(char **const *)field;
    return words ? g_strjoinv(" ", words) : g_strdup("");
}

const ValueKind value_words = {parse_words, format_words, .is_list = true};

static bool parse_ip(const char *text, Address *ret_address) {
    Address address = {.ip = {[10] = 0xff, [11] = 0xff}};
    if (inet_pton(AF_INET, text, address.ip + 12) != 1 && inet_pton(AF_INET6, text, address.ip) != 1)
        return false;
    *ret_address = address;
    return true;
}

static bool is_multicast(const Address *address) {
    return address_is_ipv4(address) ? address->ip[12] >> 4 == 0xe : address->ip[0] == 0xff;
}

static bool is_unspecified(const Address *address) {
    static const uint8_t zeros[sizeof address->ip];
    size_t start = address_is_ipv4(address) ? 12 : 0;
    return memcmp(address->ip + start, zeros, sizeof zeros - start) == 0;
}

static char *parse_address(const Setting *setting, const char *text, void *field) {
    *(Address *)field = (Address){0};
    if (!*text || (parse_ip(text, field) && !is_multicast(field) && !is_unspecified(field)))
        return NULL;
    return g_strdup("expected one IPv4 or IPv6 address of this host, without a port or a prefix length");
}

static char *format_ip(const Setting *setting, const void *field) {
    const Address *address = field;
    char text[INET6_ADDRSTRLEN] = "";
    if (address_is_ipv4(address))
        inet_ntop(AF_INET, address->ip + 12, text, sizeof text);
    else if (!is_unspecified(address))
        inet_ntop(AF_INET6, address->ip, text, sizeof text);
    return g_strdup(text);
}

const ValueKind value_address = {parse_address, format_ip};

/* "GROUP", "IPV4:PORT", "[IPV6]" or "[IPV6]:PORT". */
static bool parse_group(const char *text, Address *ret_group) {
    guint64 port = MULTICAST_PORT;
    if (!parse_ip(text, ret_group)) {
        bool bracketed = *text == '[';
        const char *end = strchr(text, bracketed ? ']' : ':');
        if (!end)
            return false;
        g_autofree char *ip = g_strndup(text + bracketed, end - text - bracketed);
        const char *rest = end + bracketed;
        if (!parse_ip(ip, ret_group) ||
            (*rest &&
             (*rest != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 1, UINT16_MAX, &port, NULL))))
            return false;
    }
    ret_group->port = (uint16_t)port;
    return is_multicast(ret_group);
}

static bool is_one_of(const char *text, const char *const *words) {
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return g_strv_contains(words, lower);
}

/* The field is the whole NetConfig. */
static char *parse_multicast(const Setting *setting, const char *text, void *field) {
    NetConfig *net = field;
    net->multicast4 = net->multicast6 = (Address){0};
    g_auto(GStrv) words = split_words(text);
    bool alone = words[0] && !words[1];
    if (alone && is_one_of(words[0], (const char *[]){"no", "false", "off", "0", NULL}))
        return NULL;
    if (!words[0] || (alone && is_one_of(words[0], (const char *[]){"yes", "true", "on", "1", NULL}))) {
        g_strfreev(words);
        words = split_words(setting->fallback);
    }

    for (char **word = words; *word; word++) {
        Address group;
        if (!parse_group(*word, &group))
            return g_strdup(
                "expected multicast groups, such as 239.255.92.238 or [ff12::8000:5cee]:23790, or no");
        Address *slot = address_is_ipv4(&group) ? &net->multicast4 : &net->multicast6;
        if (slot->port != 0)
            return g_strdup("expected at most one IPv4 group and one IPv6 group");
        *slot = group;
    }
    return NULL;
}

static char *format_multicast(const Setting *setting, const void *field) {
    const NetConfig *net = field;
    if (net->multicast4.port == 0 && net->multicast6.port == 0)
        return g_strdup("no");
    return g_strstrip(
        g_strjoin(" ", address_format(&net->multicast4).text, address_format(&net->multicast6).text, NULL));
}

const ValueKind value_multicast = {parse_multicast, format_multicast, .is_list = true};

static char *parse_timespan(const Setting *setting, const char *text, void *field) {
    /* No setting reaches a month, so capitals cannot mean anything else. */
    g_autofree char *lower = g_ascii_strdown(text, -1);
    uint64_t *usec = field;
    if (timespan_parse(lower, usec) >= 0 && *usec >= (uint64_t)setting->min &&
        *usec <= (uint64_t)setting->max)
        return NULL;
    return g_strdup_printf("expected a time span from %s to %s, such as %s; a bare number is seconds",
                           timespan_format(setting->min, 1).text, timespan_format(setting->max, 1).text,
                           setting->fallback);
}

static char *format_timespan(const Setting *setting, const void *field) {
    return g_strdup(timespan_format(*(const uint64_t *)field, 1).text);
}

const ValueKind value_timespan = {parse_timespan, format_timespan};

static const char size_units[] = "BKMGT";

static char *size_text(uint64_t bytes) {
    size_t unit = 0;
    for (; bytes % KIB == 0 && size_units[unit + 1]; bytes /= KIB)
        unit++;
    return g_strdup_printf("%" PRIu64 "%c", bytes, size_units[unit]);
}

/* "256M", "1.5 GiB" or "4096". Every unit is a power of 1024, as in systemd's files. */
static char *parse_size(const Setting *setting, const char *text, void *field) {
    char *rest;
    double bytes = g_ascii_strtod(text, &rest);
    bool decimal = rest == text + strspn(text, "0123456789.");
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(size_units + 1, g_ascii_toupper(*rest)) : NULL;
    for (const char *u = size_units; unit && u < unit; u++)
        bytes *= KIB;
    if (decimal && is_one_of(rest + (unit != NULL), (const char *[]){"", "b", "ib", NULL}) &&
        bytes >= (double)setting->min && bytes <= (double)setting->max) {
        *(uint64_t *)field = (uint64_t)bytes;
        return NULL;
    }
    g_autofree char *min = size_text(setting->min), *max = size_text(setting->max);
    return g_strdup_printf("expected a size from %s to %s, such as %s", min, max, setting->fallback);
}

static char *format_size(const Setting *setting, const void *field) {
    return size_text(*(const uint64_t *)field);
}

const ValueKind value_size = {parse_size, format_size};
