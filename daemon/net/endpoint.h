/* Addresses as the socket calls want them. */
#pragma once

#include "common/fd.h"
#include "daemon/core/address.h"

#include <glib.h>
#include <netinet/in.h>
#include <systemd/sd-event.h>

typedef struct Endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in in;
        struct sockaddr_in6 in6;
    };
    socklen_t size;
} Endpoint;

/* For accept(), getsockname() and recvfrom() to fill in. */
#define ENDPOINT_EMPTY ((Endpoint){.size = sizeof(struct sockaddr_in6)})

Endpoint endpoint_from_address(const Address *address);
Address endpoint_to_address(const Endpoint *endpoint);

/* `ip` is a struct in_addr or in6_addr, as `family` says. */
Address address_from_ip(int family, const void *ip, uint16_t port);
bool address_same_ip(const Address *a, const Address *b);
/* Unlike address_compare(), it minds the scope. */
bool address_equal(const Address *a, const Address *b);
bool address_is_unset(const Address *address);
/* 127.0.0.0/8 only, for Scope=local does not use IPv6. */
bool address_is_loopback(const Address *address);
bool address_is_link_local(const Address *address);
/* Whether it means nothing without an interface. */
bool address_needs_scope(const Address *address);

/* Both return a negative errno on failure. The socket is non-blocking. */
int socket_open(int family, int type);
int socket_set(int fd, int level, int option, int value);

/* Like sd_event_add_io() for EPOLLIN, on a socket that others can flood: the handler runs at most `burst`
 * times in 10 ms. The source takes over `fd`, which is closed on failure too. */
int socket_watch(sd_event *event, int fd, unsigned burst, sd_event_io_handler_t handler, void *userdata,
                 sd_event_source **ret_source);
