/* Where a host listens. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ADDRESSES_MAX 8

typedef struct Address {
    uint8_t ip[16]; /* IPv4 as ::ffff:a.b.c.d */
    uint16_t port;  /* in host byte order */
    /* The interface on which a link-local address was heard. It means nothing to other hosts, so
     * addresses learnt from them have 0. */
    uint32_t scope;
} Address;

bool address_is_ipv4(const Address *address);

/* The order of rank: IPv4 first, then by address and port as numbers. Ignores the scope. */
int address_compare(const Address *a, const Address *b);

typedef struct AddressText {
    char text[56];
} AddressText;

/* "192.0.2.1:23790" or "[2001:db8::1]:23790"; empty if the port is 0. */
AddressText address_format(const Address *address);
