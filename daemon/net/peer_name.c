#include "daemon/net/peer_name.h"

#include "daemon/net/endpoint.h"

#include <arpa/inet.h>
#include <net/if.h>

#define FORMS "write HOST, HOST:PORT or [IPV6]:PORT"
#define DIGITS "0123456789"
#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_." DIGITS

static bool consists_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

static const char *split(const char *text, PeerName *name) {
    const char *end, *rest;
    if (text[0] == '[') {
        end = strchr(++text, ']');
        if (!end || !memchr(text, ':', end - text) || (end[1] != '\0' && end[1] != ':'))
            return "brackets must enclose an IPv6 address; " FORMS;
        rest = end + 1;
    } else {
        /* Several colons make an IPv6 address with no port. */
        bool one_colon = strchr(text, ':') == strrchr(text, ':');
        rest = end = strchrnul(text, one_colon ? ':' : '\0');
    }
    if (end == text)
        return "the host is missing; " FORMS;
    if ((size_t)(end - text) >= sizeof name->host)
        return "the host name is too long; use at most 255 characters";
    memcpy(name->host, text, end - text);

    guint64 port = 0;
    if (*rest && !g_ascii_string_to_unsigned(rest + 1, 10, 1, UINT16_MAX, &port, NULL))
        return "the port is not a number from 1 to 65535; " FORMS;
    name->address.port = port;
    return NULL;
}

static const char *parse_ip(int family, PeerName *name) {
    g_auto(GStrv) parts = g_strsplit(name->host, "%", 2);
    struct in6_addr ip;
    if (inet_pton(family, parts[0], &ip) != 1)
        return family == AF_INET
                   ? "it is not an IPv4 address; write four numbers up to 255, with no leading zeros"
                   : "it is not an IPv6 address; " FORMS;
    Address address = address_from_ip(family, &ip, name->address.port);
    if (address_is_ipv4(&address) ? address.ip[12] == 0 || address.ip[12] >= 224
                                  : address.ip[0] == 0xff || address_is_unset(&address))
        return "no host can have that address; give the peer's own";
    if (!parts[1])
        name->address = address;
    else if (!address_needs_scope(&address) || !*parts[1] || strlen(parts[1]) >= IFNAMSIZ ||
             !consists_of(parts[1], NAME_CHARS))
        return "% must stand between a link-local address and an interface, as in fe80::1%eth0";
    return NULL;
}

static const char *parse_host(PeerName *name) {
    if (strchr(name->host, ':'))
        return parse_ip(AF_INET6, name);
    if (consists_of(name->host, DIGITS "."))
        return parse_ip(AF_INET, name);
    if (!consists_of(name->host, NAME_CHARS) || name->host[0] == '.' || strstr(name->host, ".."))
        return "it is neither a host name nor an address; " FORMS;
    return NULL;
}

const char *peer_name_parse(const char *text, bool local, PeerName *ret_name) {
    PeerName name = {0};
    const char *problem = split(text, &name);
    if (problem)
        return problem;
    /* Even asking a name server would leave loopback. */
    if (local && g_ascii_strcasecmp(name.host, "localhost") == 0)
        g_strlcpy(name.host, "127.0.0.1", sizeof name.host);
    problem = parse_host(&name);
    if (problem)
        return problem;
    if (local && !address_is_loopback(&name.address))
        return "Scope=local stays on loopback; use localhost or 127.0.0.1, or set Scope=lan";
    *ret_name = name;
    return NULL;
}

const char *net_peer_problem(const char *text, bool local) {
    PeerName name;
    return peer_name_parse(text, local, &name);
}
