#include "daemon/net/keyring.h"

#include <gnutls/crypto.h>

NetKey key_digest(const NetKey *key, const void *bytes, size_t size) {
    NetKey digest;
    int r = gnutls_hmac_fast(GNUTLS_MAC_SHA256, key->bytes, sizeof key->bytes, bytes, size, digest.bytes);
    g_assert(r == 0);
    return digest;
}

static NetKey derive(const NetKey *key, const char *label) {
    return key_digest(key, label, strlen(label));
}

static void keyring_add(Keyring *keyring, const NetKey *key) {
    DerivedKeys *entry = &keyring->entries[keyring->n_entries++];
    entry->beacon = derive(key, "coord beacon");
    entry->link = derive(key, "coord link");
    NetKey name = derive(key, "coord key name");
    for (size_t i = 0; i < KEY_NAME_CHARS / 2; i++)
        g_snprintf(entry->name + 2 * i, 3, "%02x", name.bytes[i]);
}

void keyring_set(Keyring *keyring, const NetKey *key, const NetKey *accepted) {
    explicit_bzero(keyring, sizeof *keyring);
    keyring_add(keyring, key);
    if (accepted)
        keyring_add(keyring, accepted);
}
