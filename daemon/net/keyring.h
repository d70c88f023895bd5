/* The keys that are derived from the cluster key, one for each use. */
#pragma once

#include "daemon/net/net.h"

#define KEY_NAME_CHARS 16

typedef struct DerivedKeys {
    NetKey beacon, link;
    /* Public. It tells the other end of a link which of its keys to try. */
    char name[KEY_NAME_CHARS + 1];
} DerivedKeys;

/* The first entry is in use. The second, during a rotation, is only accepted. */
typedef struct Keyring {
    DerivedKeys entries[2];
    size_t n_entries;
} Keyring;

/* `accepted` may be NULL. */
void keyring_set(Keyring *keyring, const NetKey *key, const NetKey *accepted);
/* HMAC-SHA-256. */
NetKey key_digest(const NetKey *key, const void *bytes, size_t size);
