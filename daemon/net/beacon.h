/* The bytes of a beacon. No I/O.
 *
 *     "cord" | version (1) | sender's IP (16) | TCP port (2, big-endian) | payload | HMAC of all that (16)
 *
 * Later versions keep everything up to the port. A beacon has no time or counter: it only says where a host
 * listens, and a replay says the same. */
#pragma once

#include "daemon/net/keyring.h"

#define BEACON_HEADER_BYTES 23
#define BEACON_MAC_BYTES 16
#define BEACON_PACKET_MAX_BYTES (BEACON_HEADER_BYTES + BEACON_MAX_BYTES + BEACON_MAC_BYTES)

typedef struct Beacon {
    Address sender; /* where it listens */
    const uint8_t *payload;
    size_t size;
} Beacon;

typedef enum BeaconVerdict {
    BEACON_AUTHENTIC,
    BEACON_NOISE,         /* not a beacon, or not from the address that it names */
    BEACON_WRONG_KEY,     /* only the sender is set */
    BEACON_WRONG_VERSION, /* likewise */
} BeaconVerdict;

/* Returns the size of the packet. */
size_t beacon_encode(const Keyring *keyring, const Beacon *beacon,
                     uint8_t ret_packet[static BEACON_PACKET_MAX_BYTES]);
/* `source` is where the packet came from. The payload points into the packet. */
BeaconVerdict beacon_decode(const Keyring *keyring, const Address *source, const uint8_t *packet, size_t size,
                            Beacon *ret_beacon);
