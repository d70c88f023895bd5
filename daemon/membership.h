/* The state directory's file "key": the cluster key in force, and how this host came by it. */
#pragma once

#include "common/cluster-key.h"

#include <glib.h>
#include <stdbool.h>

#define MEMBERSHIP_FILE "key"
#define MEMBERSHIP_PEERS_MAX 8

typedef enum KeyOrigin {
    KEY_NONE,
    KEY_INIT, /* made here: only such a key may found a cluster on its own */
    KEY_JOIN,
    KEY_SEED,
} KeyOrigin;

/* Stands for a key, and does not give it away. Empty for none. */
typedef struct KeyFingerprint {
    char text[33];
} KeyFingerprint;

typedef struct Membership {
    KeyOrigin origin;
    ClusterKey key;
    ClusterKey accepted; /* a second one, during a rotation */
    bool has_accepted;
    bool lost_data;                        /* so its cluster exists, and it must never found another */
    char peers[MEMBERSHIP_PEERS_MAX][272]; /* from `join --peer`, the latest first */
    KeyFingerprint left[2];                /* the key and the seed that it had when it left */
} Membership;

KeyFingerprint key_fingerprint(const ClusterKey *key);
/* Whether it founds a cluster on its own, should its store hold none yet. */
bool membership_is_founder(const Membership *membership);
/* Takes NULL. */
void membership_add_peers(Membership *membership, char *const *peers);

/* May return -ENOENT, FILE_DAMAGED or FILE_TOO_NEW. With `repair` it also mends a damaged slot. */
int membership_read(const char *state_directory, bool repair, Membership *ret_membership);
/* Durably and atomically. It waits for the disk. */
int membership_write(const char *state_directory, const Membership *membership);
