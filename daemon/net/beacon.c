#include "daemon/net/beacon.h"

#include <gnutls/gnutls.h>

#define BEACON_VERSION 1

enum {
    AT_VERSION = 4,
    AT_IP = 5,
    AT_PORT = 21,
};

static const uint8_t magic[AT_VERSION] = {'c', 'o', 'r', 'd'};

size_t beacon_encode(const Keyring *keyring, const Beacon *beacon,
                     uint8_t ret_packet[static BEACON_PACKET_MAX_BYTES]) {
    g_assert(beacon->size <= BEACON_MAX_BYTES);
    memcpy(ret_packet, magic, sizeof magic);
    ret_packet[AT_VERSION] = BEACON_VERSION;
    memcpy(ret_packet + AT_IP, beacon->sender.ip, sizeof beacon->sender.ip);
    ret_packet[AT_PORT] = beacon->sender.port >> 8;
    ret_packet[AT_PORT + 1] = beacon->sender.port & 0xff;
    if (beacon->size > 0)
        memcpy(ret_packet + BEACON_HEADER_BYTES, beacon->payload, beacon->size);

    size_t signed_size = BEACON_HEADER_BYTES + beacon->size;
    NetKey mac = key_digest(&keyring->entries[0].beacon, ret_packet, signed_size);
    memcpy(ret_packet + signed_size, mac.bytes, BEACON_MAC_BYTES);
    return signed_size + BEACON_MAC_BYTES;
}

BeaconVerdict beacon_decode(const Keyring *keyring, const Address *source, const uint8_t *packet, size_t size,
                            Beacon *ret_beacon) {
    if (size < BEACON_HEADER_BYTES || memcmp(packet, magic, sizeof magic) != 0 ||
        memcmp(packet + AT_IP, source->ip, sizeof source->ip) != 0)
        return BEACON_NOISE;
    Address sender = *source;
    sender.port = packet[AT_PORT] << 8 | packet[AT_PORT + 1];
    if (sender.port == 0)
        return BEACON_NOISE;

    *ret_beacon = (Beacon){.sender = sender};
    if (packet[AT_VERSION] != BEACON_VERSION)
        return BEACON_WRONG_VERSION;
    if (size < BEACON_HEADER_BYTES + BEACON_MAC_BYTES || size > BEACON_PACKET_MAX_BYTES)
        return BEACON_NOISE;

    size_t signed_size = size - BEACON_MAC_BYTES;
    for (size_t i = 0; i < keyring->n_entries; i++) {
        NetKey mac = key_digest(&keyring->entries[i].beacon, packet, signed_size);
        if (gnutls_memcmp(mac.bytes, packet + signed_size, BEACON_MAC_BYTES) == 0) {
            ret_beacon->payload = packet + BEACON_HEADER_BYTES;
            ret_beacon->size = signed_size - BEACON_HEADER_BYTES;
            return BEACON_AUTHENTIC;
        }
    }
    return BEACON_WRONG_KEY;
}
