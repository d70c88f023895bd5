/* Tells the neighbours where an address now is, so that they do not go on sending to its last host. */
#pragma once

#include "cli/address/kernel.h"

/* A gratuitous ARP request (RFC 5227), or an unsolicited neighbour advertisement (RFC 4861, 7.2.6). The
 * address must be on the interface. Returns a negative errno. */
int floating_announce(const Floating *floating, const uint8_t hardware_address[ETH_ALEN]);
