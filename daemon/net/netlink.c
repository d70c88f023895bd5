/* A notification only prompts us to read everything again. That stays right when notifications are lost to
 * an overrun, and avoids libnl's cache manager, which files one interface under several families. */
#include "daemon/net/netlink.h"

#include "daemon/log.h"
#include "daemon/net/endpoint.h"

#include <errno.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

/* Changes come in bursts, and one reading serves a whole burst. */
#define SETTLE_USEC (5 * MSEC)
#define NOTIFICATION_BURST 100

typedef struct nl_cache NlCache;
typedef struct nl_sock NlSocket;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NlCache, nl_cache_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NlSocket, nl_socket_free)

struct Netlink {
    Interfaces *interfaces;
    void (*changed)(void *userdata);
    void *userdata;
    sd_event_source *notifications, *timer;
};

static void copy_name(char name[static IFNAMSIZ], const char *text) {
    g_strlcpy(name, text ? text : "", IFNAMSIZ);
}

static void add_interface(struct nl_object *object, void *userdata) {
    struct rtnl_link *link = (struct rtnl_link *)object;
    KernelInterface interface = {
        .index = rtnl_link_get_ifindex(link),
        .master = rtnl_link_get_master(link),
        .flags = rtnl_link_get_flags(link),
    };
    copy_name(interface.name, rtnl_link_get_name(link));
    copy_name(interface.kind, rtnl_link_get_type(link));
    struct nl_addr *mac = rtnl_link_get_addr(link);
    if (mac && nl_addr_get_len(mac) == sizeof interface.mac)
        memcpy(interface.mac, nl_addr_get_binary_addr(mac), sizeof interface.mac);
    g_array_append_val(userdata, interface);
}

static void add_address(struct nl_object *object, void *userdata) {
    struct rtnl_addr *entry = (struct rtnl_addr *)object;
    struct nl_addr *local = rtnl_addr_get_local(entry);
    int family = rtnl_addr_get_family(entry);
    if (!local || (family != AF_INET && family != AF_INET6))
        return;
    KernelAddress address = {
        .address = address_from_ip(family, nl_addr_get_binary_addr(local), 0),
        .interface = rtnl_addr_get_ifindex(entry),
        .prefix_bits = rtnl_addr_get_prefixlen(entry),
        .flags = rtnl_addr_get_flags(entry),
    };
    copy_name(address.label, rtnl_addr_get_label(entry));
    g_array_append_val(userdata, address);
}

static int interfaces_read(Interfaces *interfaces) {
    g_autoptr(NlSocket) socket = nl_socket_alloc();
    g_autoptr(NlCache) links = NULL;
    g_autoptr(NlCache) addresses = NULL;
    int r = socket ? nl_connect(socket, NETLINK_ROUTE) : -NLE_NOMEM;
    if (r >= 0)
        r = rtnl_link_alloc_cache(socket, AF_UNSPEC, &links);
    if (r >= 0)
        r = rtnl_addr_alloc_cache(socket, &addresses);
    if (r < 0) {
        log_topic(LOG_WARNING, "network", "Cannot read the interfaces and addresses: %s.", nl_geterror(r));
        return -EIO;
    }
    nl_cache_foreach(links, add_interface, g_array_set_size(interfaces->interfaces, 0));
    nl_cache_foreach(addresses, add_address, g_array_set_size(interfaces->addresses, 0));
    return 0;
}

static void netlink_read_after(Netlink *netlink, uint64_t delay_usec) {
    if (sd_event_source_get_enabled(netlink->timer, NULL) > 0)
        return;
    sd_event_source_set_time_relative(netlink->timer, delay_usec);
    sd_event_source_set_enabled(netlink->timer, SD_EVENT_ONESHOT);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Netlink *netlink = userdata;
    if (interfaces_read(netlink->interfaces) < 0)
        netlink_read_after(netlink, 5 * SEC);
    else
        netlink->changed(netlink->userdata);
    return 0;
}

static int on_notification(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    uint8_t ignored;
    if (recv(fd, &ignored, sizeof ignored, 0) >= 0 || errno == ENOBUFS)
        netlink_read_after(userdata, SETTLE_USEC);
    return 0;
}

static int netlink_subscribe(Netlink *netlink, sd_event *event) {
    int r = sd_event_add_time(event, &netlink->timer, CLOCK_MONOTONIC, NEVER, MSEC, on_timer, netlink);
    if (r < 0)
        return r;
    sd_event_source_set_enabled(netlink->timer, SD_EVENT_OFF);

    G_STATIC_ASSERT(NETLINK_ROUTE == 0);
    AUTO_CLOSE int fd = socket_open(AF_NETLINK, SOCK_RAW);
    if (fd < 0)
        return fd;
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK,
                                 .nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    if (bind(fd, (struct sockaddr *)&groups, sizeof groups) < 0)
        return -errno;
    return socket_watch(event, g_steal_fd(&fd), NOTIFICATION_BURST, on_notification, netlink,
                        &netlink->notifications);
}

int netlink_new(sd_event *event, Interfaces *interfaces, void (*changed)(void *userdata), void *userdata,
                Netlink **ret_netlink) {
    Netlink *netlink = g_new(Netlink, 1);
    *netlink = (Netlink){.interfaces = interfaces, .changed = changed, .userdata = userdata};
    int r = netlink_subscribe(netlink, event);
    if (r >= 0)
        r = interfaces_read(interfaces);
    if (r < 0) {
        netlink_free(netlink);
        return r;
    }
    *ret_netlink = netlink;
    return 0;
}

void netlink_free(Netlink *netlink) {
    if (!netlink)
        return;
    sd_event_source_disable_unref(netlink->notifications);
    sd_event_source_disable_unref(netlink->timer);
    g_free(netlink);
}
