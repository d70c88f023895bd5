#include "cli/address/kernel.h"

#include "common/floating.h"

#include <errno.h>
#include <glib.h>
#include <linux/if_arp.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

typedef struct nl_cache Cache;
typedef struct rtnl_addr RouteAddress;
typedef struct rtnl_link RouteLink;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cache, nl_cache_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RouteAddress, rtnl_addr_put)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RouteLink, rtnl_link_put)

/* libnl has codes of its own. */
static int to_errno(int r) {
    switch (-MIN(r, 0)) {
    case NLE_SUCCESS:
        return 0;
    case NLE_PERM:
        return -EPERM;
    case NLE_NOACCESS:
        return -EACCES;
    case NLE_NODEV:
    case NLE_OBJ_NOTFOUND:
        return -ENODEV;
    case NLE_NOADDR:
        return -EADDRNOTAVAIL;
    case NLE_INVAL:
        return -EINVAL;
    default:
        return -EIO;
    }
}

int floating_connect(Floating *floating) {
    floating->socket = nl_socket_alloc();
    return floating->socket ? to_errno(nl_connect(floating->socket, NETLINK_ROUTE)) : -ENOMEM;
}

void floating_clear(Floating *floating) {
    nl_socket_free(floating->socket);
    nl_addr_put(floating->address);
}

static bool is_marked(RouteAddress *entry) {
    if (rtnl_addr_get_family(entry) == AF_INET)
        return g_str_has_suffix(rtnl_addr_get_label(entry) ?: "", FLOATING_LABEL_SUFFIX);
    return rtnl_addr_get_preferred_lifetime(entry) == 0 &&
           rtnl_addr_get_valid_lifetime(entry) != UINT32_MAX && (rtnl_addr_get_flags(entry) & IFA_F_NODAD);
}

int floating_choose_interface(Floating *floating, const char *name) {
    g_autoptr(Cache) cache = NULL;
    int r = rtnl_addr_alloc_cache(floating->socket, &cache);
    if (r < 0)
        return to_errno(r);

    int best = 0, best_bits = -1;
    bool tied = false;
    for (struct nl_object *object = nl_cache_get_first(cache); object; object = nl_cache_get_next(object)) {
        RouteAddress *entry = (RouteAddress *)object;
        struct nl_addr *local = rtnl_addr_get_local(entry);
        if (!local || is_marked(entry) || nl_addr_get_family(local) != nl_addr_get_family(floating->address))
            continue;
        if (memcmp(nl_addr_get_binary_addr(local), nl_addr_get_binary_addr(floating->address),
                   nl_addr_get_len(local)) == 0)
            return -EEXIST;
        int bits = rtnl_addr_get_prefixlen(entry), interface = rtnl_addr_get_ifindex(entry);
        if (bits < best_bits || nl_addr_cmp_prefix(local, floating->address) != 0)
            continue;
        tied = bits == best_bits && (tied || interface != best);
        best = interface;
        best_bits = bits;
    }
    if (!name && tied)
        return -ENOTUNIQ;
    floating->interface = name ? (int)if_nametoindex(name) : best;
    return if_indextoname(floating->interface, floating->interface_name) ? 0 : -ENODEV;
}

int floating_read_interface(const Floating *floating, InterfaceState *ret_state) {
    g_autoptr(RouteLink) link = NULL;
    int r = rtnl_link_get_kernel(floating->socket, floating->interface, NULL, &link);
    if (r < 0)
        return to_errno(r);
    struct nl_addr *hardware = rtnl_link_get_addr(link);
    *ret_state = (InterfaceState){
        .running = rtnl_link_get_flags(link) & IFF_RUNNING,
        .is_ethernet =
            rtnl_link_get_arptype(link) == ARPHRD_ETHER && hardware && nl_addr_get_len(hardware) == ETH_ALEN,
    };
    if (ret_state->is_ethernet)
        memcpy(ret_state->hardware_address, nl_addr_get_binary_addr(hardware), ETH_ALEN);
    return 0;
}

static RouteAddress *describe(const Floating *floating) {
    RouteAddress *entry = rtnl_addr_alloc();
    rtnl_addr_set_ifindex(entry, floating->interface);
    rtnl_addr_set_local(entry, floating->address);
    return entry;
}

int floating_put(const Floating *floating, uint32_t lifetime_sec) {
    g_autoptr(RouteAddress) entry = describe(floating);
    rtnl_addr_set_valid_lifetime(entry, lifetime_sec);
    if (nl_addr_get_family(floating->address) == AF_INET) {
        g_autofree char *label =
            g_strdup_printf("%.*s" FLOATING_LABEL_SUFFIX, (int)(IFNAMSIZ - sizeof(FLOATING_LABEL_SUFFIX)),
                            floating->interface_name);
        rtnl_addr_set_label(entry, label);
        rtnl_addr_set_preferred_lifetime(entry, lifetime_sec);
    } else {
        /* The hold rules out a duplicate, and looking for one would keep the address unusable for a second.
         */
        rtnl_addr_set_flags(entry, IFA_F_NODAD);
        rtnl_addr_set_preferred_lifetime(entry, 0);
    }
    /* A route to the address alone would be of no use, and for IPv6 can outlast it. */
    if (nl_addr_get_prefixlen(floating->address) == 8 * nl_addr_get_len(floating->address))
        rtnl_addr_set_flags(entry, IFA_F_NOPREFIXROUTE);
    return to_errno(rtnl_addr_add(floating->socket, entry, NLM_F_REPLACE));
}

int floating_remove(const Floating *floating) {
    g_autoptr(RouteAddress) entry = describe(floating);
    int r = to_errno(rtnl_addr_delete(floating->socket, entry, 0));
    return r == -EADDRNOTAVAIL || r == -ENODEV ? 0 : r;
}
