#include "cli/address/spelling.h"

#include "cli/report.h"

#include <arpa/inet.h>
#include <stdbool.h>

static bool is_unicast(int family, const struct in6_addr *bytes) {
    if (family == AF_INET)
        return bytes->s6_addr[0] != 0 && bytes->s6_addr[0] != IN_LOOPBACKNET && bytes->s6_addr[0] < 224;
    return !IN6_IS_ADDR_UNSPECIFIED(bytes) && !IN6_IS_ADDR_LOOPBACK(bytes) && !IN6_IS_ADDR_MULTICAST(bytes) &&
           !IN6_IS_ADDR_V4MAPPED(bytes);
}

int address_parse(const char *text, int *ret_family, struct in6_addr *ret_bytes) {
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    struct in6_addr bytes = {0};
    if (inet_pton(family, text, &bytes) != 1 || !is_unicast(family, &bytes))
        return fail(STATUS_USAGE,
                    "\"%s\" is no unicast IP address. Name the unit after the address alone, with no prefix "
                    "length, as in coord-address@192.0.2.100.service.",
                    text);
    /* Hosts that spelt it differently would stand in different elections. */
    char usual[INET6_ADDRSTRLEN];
    if (!g_str_equal(inet_ntop(family, &bytes, usual, sizeof(usual)), text))
        return fail(STATUS_USAGE, "Write the address as %s, not as %s.", usual, text);
    *ret_family = family;
    *ret_bytes = bytes;
    return STATUS_OK;
}

int address_check_unit(const char *unit) {
    if (!g_str_has_prefix(unit, ADDRESS_UNIT_PREFIX))
        return STATUS_OK;
    g_autofree char *text = g_strdup(unit + strlen(ADDRESS_UNIT_PREFIX));
    if (g_str_has_suffix(text, ".service"))
        *strrchr(text, '.') = 0;
    int family;
    struct in6_addr bytes;
    return address_parse(text, &family, &bytes);
}
