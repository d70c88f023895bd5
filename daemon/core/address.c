#include "daemon/core/address.h"

#include <arpa/inet.h>
#include <glib.h>

bool address_is_ipv4(const Address *address) {
    static const uint8_t prefix[12] = {[10] = 0xff, [11] = 0xff};
    return memcmp(address->ip, prefix, sizeof prefix) == 0;
}

int address_compare(const Address *a, const Address *b) {
    if (address_is_ipv4(a) != address_is_ipv4(b))
        return address_is_ipv4(a) ? -1 : 1;
    int order = memcmp(a->ip, b->ip, sizeof a->ip);
    return order != 0 ? order : a->port - b->port;
}

AddressText address_format(const Address *address) {
    AddressText result = {""};
    char ip[INET6_ADDRSTRLEN];
    if (address->port == 0)
        return result;
    if (address_is_ipv4(address))
        g_snprintf(result.text, sizeof result.text, "%s:%u",
                   inet_ntop(AF_INET, address->ip + 12, ip, sizeof ip), address->port);
    else
        g_snprintf(result.text, sizeof result.text, "[%s]:%u",
                   inet_ntop(AF_INET6, address->ip, ip, sizeof ip), address->port);
    return result;
}
