#include "daemon/net/interfaces.h"

#include "common/floating.h"
#include "daemon/net/endpoint.h"

#include <fnmatch.h>
#include <linux/if_addr.h>

void interfaces_init(Interfaces *interfaces) {
    *interfaces = (Interfaces){
        .interfaces = g_array_new(false, false, sizeof(KernelInterface)),
        .addresses = g_array_new(false, false, sizeof(KernelAddress)),
    };
}

void interfaces_clear(Interfaces *interfaces) {
    g_clear_pointer(&interfaces->interfaces, g_array_unref);
    g_clear_pointer(&interfaces->addresses, g_array_unref);
}

static const KernelInterface *interface_at(const Interfaces *interfaces, size_t i) {
    return &g_array_index(interfaces->interfaces, KernelInterface, i);
}

static const KernelAddress *address_at(const Interfaces *interfaces, size_t i) {
    return &g_array_index(interfaces->addresses, KernelAddress, i);
}

/* The interface of an address, if it is up. */
static const KernelInterface *interface_of(const Interfaces *interfaces, const KernelAddress *address) {
    for (size_t i = 0; i < interfaces->interfaces->len; i++) {
        const KernelInterface *interface = interface_at(interfaces, i);
        if (interface->index == address->interface)
            return interface->flags & IFF_UP ? interface : NULL;
    }
    return NULL;
}

static bool interface_matches(const KernelInterface *interface, char *const *patterns) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, interface->name, 0) == 0)
            return true;
    return false;
}

/* Such as docker0 and virbr0: no port leads off this machine, and every host has the same address there. */
static bool interface_is_guest_bridge(const Interfaces *interfaces, const KernelInterface *bridge) {
    if (!g_str_equal(bridge->kind, "bridge"))
        return false;
    for (size_t i = 0; i < interfaces->interfaces->len; i++) {
        const KernelInterface *port = interface_at(interfaces, i);
        if (port->master == bridge->index &&
            !g_strv_contains((const char *[]){"veth", "tun", "dummy", NULL}, port->kind))
            return false;
    }
    return true;
}

/* The MAC addresses of virtual routers (RFC 5798, 7.3) move between hosts. */
static bool interface_is_vrrp(const KernelInterface *interface) {
    return memcmp(interface->mac, (uint8_t[]){0x00, 0x00, 0x5e, 0x00}, 4) == 0 &&
           (interface->mac[4] == 1 || interface->mac[4] == 2);
}

static bool interface_is_suitable(const Interfaces *interfaces, const KernelInterface *interface,
                                  const NetConfig *config) {
    if (interface->flags & IFF_LOOPBACK)
        return false;
    if (config->interfaces)
        return interface_matches(interface, config->interfaces);
    return interface->master == 0 && !g_str_equal(interface->kind, "dummy") &&
           !interface_is_vrrp(interface) && !interface_is_guest_bridge(interfaces, interface);
}

/* A /32 or /128 that was added by hand or by a program. Those that DHCP gives have a lifetime. */
static bool address_is_lone(const KernelAddress *address) {
    return address->prefix_bits == (address_is_ipv4(&address->address) ? 32 : 128) &&
           (address->flags & IFA_F_PERMANENT);
}

static bool address_is_marked(const KernelAddress *address) {
    /* For IPv6 the secondary flag means a temporary address. */
    return (address->flags & (IFA_F_SECONDARY | IFA_F_DEPRECATED)) ||
           g_str_has_suffix(address->label, FLOATING_LABEL_SUFFIX);
}

/* A lone address is how keepalived adds a floating one, but also all that some clouds and tunnels give a
 * host. So it counts as the host's own only if it is the first, and the interface has nothing better. */
static bool address_floats(const Interfaces *interfaces, const KernelAddress *address) {
    if (address_is_marked(address))
        return true;
    if (!address_is_lone(address))
        return false;
    bool ipv4 = address_is_ipv4(&address->address);
    for (size_t i = 0; i < interfaces->addresses->len; i++) {
        const KernelAddress *other = address_at(interfaces, i);
        if (other->interface != address->interface || address_is_ipv4(&other->address) != ipv4 ||
            address_is_marked(other) || (ipv4 && address_is_link_local(&other->address)))
            continue;
        /* The kernel lists IPv4 addresses oldest first, and IPv6 ones newest first. */
        if (!address_is_lone(other) || (ipv4 ? other < address : other > address))
            return true;
    }
    return false;
}

static int own_class(const OwnAddress *own) {
    return 2 * address_is_link_local(&own->address) + !address_is_ipv4(&own->address);
}

/* By interface before number, so that a tunnel which comes and goes does not change the host's rank. */
static int own_compare(const void *left, const void *right) {
    const OwnAddress *a = left, *b = right;
    if (own_class(a) != own_class(b))
        return own_class(a) - own_class(b);
    if (a->interface != b->interface)
        return a->interface - b->interface;
    return address_compare(&a->address, &b->address);
}

void interfaces_choose(Interfaces *interfaces, const NetConfig *config) {
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(OwnAddress));
    for (size_t i = 0; i < interfaces->addresses->len; i++) {
        const KernelAddress *address = address_at(interfaces, i);
        const KernelInterface *interface = interface_of(interfaces, address);
        if (!interface || !(interface->flags & IFF_RUNNING) ||
            (address->flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)))
            continue;
        if (address_is_unset(&config->address)
                ? !interface_is_suitable(interfaces, interface, config) || address_floats(interfaces, address)
                : !address_same_ip(&address->address, &config->address))
            continue;
        OwnAddress own = {address->address, interface->index, interface->flags & IFF_MULTICAST};
        own.address.port = config->port;
        g_array_append_val(chosen, own);
    }
    g_array_sort(chosen, own_compare);
    interfaces->n_own = MIN(chosen->len, OWN_ADDRESSES_MAX);
    for (size_t i = 0; i < interfaces->n_own; i++)
        interfaces->own[i] = g_array_index(chosen, OwnAddress, i);
}

static bool interfaces_find(const Interfaces *interfaces, const Address *local, char *const *patterns) {
    for (size_t i = 0; i < interfaces->addresses->len; i++) {
        const KernelAddress *address = address_at(interfaces, i);
        if (!address_same_ip(&address->address, local) ||
            (local->scope != 0 && local->scope != (uint32_t)address->interface))
            continue;
        const KernelInterface *interface = interface_of(interfaces, address);
        if (interface && (!patterns || interface_matches(interface, patterns)))
            return true;
    }
    return false;
}

bool interfaces_have(const Interfaces *interfaces, const Address *local) {
    return address_is_loopback(local) || interfaces_find(interfaces, local, NULL);
}

bool interfaces_admit(const Interfaces *interfaces, const NetConfig *config, const Address *local) {
    if (!address_is_unset(&config->address))
        return address_same_ip(&config->address, local);
    return !config->interfaces || address_is_loopback(local) ||
           interfaces_find(interfaces, local, config->interfaces);
}
