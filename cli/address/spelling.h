/* The address in the name of coord-address@.service, as both its program and "unit enable" read it. */
#pragma once

#include <netinet/in.h>

#define ADDRESS_UNIT_PREFIX "coord-address@"

/* Returns a status. An IPv4 address takes the first four bytes. */
int address_parse(const char *text, int *ret_family, struct in6_addr *ret_bytes);
/* Returns a status, which is STATUS_OK for any other unit. ".service" may be left out. */
int address_check_unit(const char *unit);
