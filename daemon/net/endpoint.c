#include "daemon/net/endpoint.h"

#include "common/limits.h"

#include <errno.h>

Endpoint endpoint_from_address(const Address *address) {
    Endpoint endpoint = {0};
    if (address_is_ipv4(address)) {
        endpoint.in = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address->port)};
        memcpy(&endpoint.in.sin_addr, address->ip + 12, 4);
        endpoint.size = sizeof endpoint.in;
    } else {
        endpoint.in6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(address->port), .sin6_scope_id = address->scope};
        memcpy(&endpoint.in6.sin6_addr, address->ip, 16);
        endpoint.size = sizeof endpoint.in6;
    }
    return endpoint;
}

Address endpoint_to_address(const Endpoint *endpoint) {
    if (endpoint->any.sa_family == AF_INET)
        return address_from_ip(AF_INET, &endpoint->in.sin_addr, ntohs(endpoint->in.sin_port));
    Address address = address_from_ip(AF_INET6, &endpoint->in6.sin6_addr, ntohs(endpoint->in6.sin6_port));
    if (address_needs_scope(&address))
        address.scope = endpoint->in6.sin6_scope_id;
    return address;
}

Address address_from_ip(int family, const void *ip, uint16_t port) {
    Address address = {.ip = {[10] = 0xff, [11] = 0xff}, .port = port};
    if (family == AF_INET)
        memcpy(address.ip + 12, ip, 4);
    else
        memcpy(address.ip, ip, 16);
    return address;
}

bool address_same_ip(const Address *a, const Address *b) {
    return memcmp(a->ip, b->ip, sizeof a->ip) == 0;
}

bool address_equal(const Address *a, const Address *b) {
    return address_compare(a, b) == 0 && a->scope == b->scope;
}

bool address_is_unset(const Address *address) {
    return address_same_ip(address, &(Address){0});
}

bool address_is_loopback(const Address *address) {
    return address_is_ipv4(address) && address->ip[12] == 127;
}

bool address_needs_scope(const Address *address) {
    return address->ip[0] == 0xfe && (address->ip[1] & 0xc0) == 0x80;
}

bool address_is_link_local(const Address *address) {
    if (address_is_ipv4(address))
        return address->ip[12] == 169 && address->ip[13] == 254;
    return address_needs_scope(address);
}

int socket_open(int family, int type) {
    int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd < 0 ? -errno : fd;
}

int socket_set(int fd, int level, int option, int value) {
    return setsockopt(fd, level, option, &value, sizeof value) < 0 ? -errno : 0;
}

int socket_watch(sd_event *event, int fd, unsigned burst, sd_event_io_handler_t handler, void *userdata,
                 sd_event_source **ret_source) {
    __attribute__((cleanup(sd_event_source_unrefp))) sd_event_source *source = NULL;
    int r = sd_event_add_io(event, &source, fd, EPOLLIN, handler, userdata);
    if (r < 0) {
        close(fd);
        return r;
    }
    sd_event_source_set_io_fd_own(source, true);
    r = sd_event_source_set_ratelimit(source, 10 * MSEC, burst);
    if (r < 0)
        return r;
    *ret_source = g_steal_pointer(&source);
    return 0;
}
