/* The secret that makes a host a member, and the one line of text in which people pass it around:
 * "coord1-", 64 hexadecimal digits of key and 8 of checksum. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CLUSTER_KEY_BYTES 32

typedef struct ClusterKey {
    uint8_t bytes[CLUSTER_KEY_BYTES];
} ClusterKey;

typedef struct ClusterKeyText {
    char text[80];
} ClusterKeyText;

/* Waits for the kernel's randomness, if that is not yet seeded. */
int cluster_key_generate(ClusterKey *ret_key);
ClusterKeyText cluster_key_format(const ClusterKey *key);
/* Ignores a byte order mark, white space anywhere, surrounding quotes and letter case. Returns NULL, or a
 * phrase that completes "the key ..." and never repeats the text. */
const char *cluster_key_parse(const char *text, ClusterKey *ret_key);
