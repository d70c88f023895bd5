#include "daemon/core/profile.h"

#include "common/names.h"

Pb__Profile *profile_encode(const Profile *profile, ProfileMessage *storage) {
    Pb__Profile *message = &storage->message;
    pb__profile__init(message);
    message->name = (char *)profile->name;
    message->version = (char *)profile->version;
    message->priority = profile->priority;
    message->role = profile->role;
    message->machine = profile->machine;
    message->level = profile->level;
    message->addresses = storage->pointers;
    message->n_addresses = profile->n_addresses;
    for (size_t i = 0; i < profile->n_addresses; i++) {
        const Address *address = &profile->addresses[i];
        storage->pointers[i] = &storage->addresses[i];
        pb__address__init(storage->pointers[i]);
        storage->addresses[i].ip = (ProtobufCBinaryData){sizeof address->ip, (uint8_t *)address->ip};
        storage->addresses[i].port = address->port;
    }
    return message;
}

bool address_decode(const Pb__Address *message, Address *ret_address) {
    if (message->ip.len != sizeof ret_address->ip || message->port == 0 || message->port > UINT16_MAX)
        return false;
    *ret_address = (Address){.port = message->port};
    memcpy(ret_address->ip, message->ip.data, sizeof ret_address->ip);
    return true;
}

bool profile_decode(const Pb__Profile *message, Profile *ret_profile) {
    if (!message || strlen(message->name) > LIMIT_NAME_BYTES || name_problem(message->name) ||
        message->n_addresses > ADDRESSES_MAX || message->role > ROLE_WITNESS)
        return false;
    Profile profile = {
        .n_addresses = message->n_addresses,
        .priority = message->priority,
        .role = message->role,
        .machine = message->machine,
        .level = message->level,
    };
    g_strlcpy(profile.name, message->name, sizeof profile.name);
    g_strlcpy(profile.version, message->version, sizeof profile.version);
    for (size_t i = 0; i < profile.n_addresses; i++)
        if (!address_decode(message->addresses[i], &profile.addresses[i]))
            return false;
    *ret_profile = profile;
    return true;
}

bool profile_equal(const Profile *a, const Profile *b) {
    if (!g_str_equal(a->name, b->name) || !g_str_equal(a->version, b->version) ||
        a->priority != b->priority || a->role != b->role || a->machine != b->machine ||
        a->level != b->level || a->n_addresses != b->n_addresses)
        return false;
    for (size_t i = 0; i < a->n_addresses; i++)
        if (address_compare(&a->addresses[i], &b->addresses[i]) != 0)
            return false;
    return true;
}

bool profile_has_address(const Profile *profile, const Address *address) {
    for (size_t i = 0; i < profile->n_addresses; i++)
        if (address_compare(&profile->addresses[i], address) == 0)
            return true;
    return false;
}

bool profile_outranks(const Profile *a, HostId a_id, const Profile *b, HostId b_id) {
    if (!a || !b)
        return a || (!b && a_id < b_id);
    if ((a->role == ROLE_WITNESS) != (b->role == ROLE_WITNESS))
        return b->role == ROLE_WITNESS;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    if (a->n_addresses == 0 || b->n_addresses == 0)
        return a->n_addresses > 0 || (b->n_addresses == 0 && a_id < b_id);
    int order = address_compare(&a->addresses[0], &b->addresses[0]);
    return order != 0 ? order < 0 : a_id < b_id;
}
