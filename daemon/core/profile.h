/* Profiles on the wire, and the rank that they give. */
#pragma once

#include "daemon/core/util.h"

/* A view of addresses or a profile as a message. It must not be moved, nor outlive its source. */
typedef struct ProfileMessage {
    Pb__Profile message;
    Pb__Address addresses[ADDRESSES_MAX], *pointers[ADDRESSES_MAX];
} ProfileMessage;

Pb__Profile *profile_encode(const Profile *profile, ProfileMessage *storage);
/* False if it is missing or malformed. */
bool profile_decode(const Pb__Profile *message, Profile *ret_profile);
bool address_decode(const Pb__Address *message, Address *ret_address);
bool profile_equal(const Profile *a, const Profile *b);
bool profile_has_address(const Profile *profile, const Address *address);

/* The higher priority, then the smaller address and port; witnesses and unknown (NULL) hosts last. */
bool profile_outranks(const Profile *a, HostId a_id, const Profile *b, HostId b_id);
