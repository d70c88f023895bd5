/* How an address that moves between hosts is marked, so that no daemon takes it for its host's own.
 *
 * An IPv4 address gets a label that ends in this suffix. Labels have 15 bytes, so the interface's name before
 * it may be cut short. IPv6 has no labels: such an address is added with a preferred lifetime of 0, which
 * also keeps the kernel from choosing it as a source. */
#pragma once

#define FLOATING_LABEL_SUFFIX ":coord"
