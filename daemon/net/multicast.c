#include "daemon/net/multicast.h"

#include "common/clock.h"
#include "daemon/log.h"
#include "daemon/net/beacon.h"
#include "daemon/net/endpoint.h"

#include <errno.h>

/* In 10 ms, for each socket. */
#define BEACON_BURST 40

typedef struct Channel {
    Multicast *multicast;
    OwnAddress source;
    sd_event_source *io;
    int send_error; /* the last one logged */
} Channel;

struct Multicast {
    sd_event *event;
    Node *node;
    const NetConfig *config;
    const Keyring *keyring;
    const Interfaces *interfaces;
    Troubles *troubles;
    GPtrArray *channels;
    uint64_t heard_usec;
    LogLimit log_limit;
};

static const Address *group_for(const Multicast *multicast, const OwnAddress *source) {
    return address_is_ipv4(&source->address) ? &multicast->config->multicast4
                                             : &multicast->config->multicast6;
}

static bool is_own(const Multicast *multicast, const Address *address) {
    for (size_t i = 0; i < multicast->interfaces->n_own; i++) {
        const OwnAddress *own = &multicast->interfaces->own[i];
        if (address_compare(&own->address, address) == 0 &&
            (address->scope == 0 || address->scope == (uint32_t)own->interface))
            return true;
    }
    return false;
}

static int on_packet(sd_event_source *io, int fd, uint32_t events, void *userdata) {
    Multicast *multicast = ((Channel *)userdata)->multicast;
    /* One byte more, so that a packet which was cut short shows as too long. */
    uint8_t packet[BEACON_PACKET_MAX_BYTES + 1];
    Endpoint from = ENDPOINT_EMPTY;
    ssize_t size = recvfrom(fd, packet, sizeof packet, 0, &from.any, &from.size);
    if (size < 0)
        return 0;

    Address source = endpoint_to_address(&from);
    Beacon beacon;
    BeaconVerdict verdict = beacon_decode(multicast->keyring, &source, packet, size, &beacon);
    if (verdict == BEACON_NOISE || is_own(multicast, &beacon.sender))
        return 0;
    if (verdict == BEACON_AUTHENTIC) {
        multicast->heard_usec = boottime_usec();
        node_beacon(multicast->node, &beacon.sender, beacon.payload, beacon.size, multicast->heard_usec);
    } else {
        troubles_note(multicast->troubles,
                      verdict == BEACON_WRONG_KEY ? NET_TROUBLE_WRONG_KEY : NET_TROUBLE_VERSION,
                      &beacon.sender, "seen in its beacon");
    }
    return 0;
}

static int socket_join(int fd, const Endpoint *group, int interface, int hops) {
    bool ipv4 = group->any.sa_family == AF_INET;
    int level = ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    /* Bound to the interface and the group, it neither hears nor reaches anything else. */
    int r = socket_set(fd, SOL_SOCKET, SO_BINDTOIFINDEX, interface);
    if (r >= 0)
        r = socket_set(fd, SOL_SOCKET, SO_REUSEADDR, true);
    if (r >= 0)
        r = socket_set(fd, level, ipv4 ? IP_MULTICAST_TTL : IPV6_MULTICAST_HOPS, hops);
    if (r < 0)
        return r;
    struct group_req request = {.gr_interface = interface};
    memcpy(&request.gr_group, &group->in6, group->size);
    if (bind(fd, &group->any, group->size) < 0 ||
        setsockopt(fd, level, MCAST_JOIN_GROUP, &request, sizeof request) < 0)
        return -errno;
    return 0;
}

static int channel_open(Channel *channel) {
    const Multicast *multicast = channel->multicast;
    Endpoint group = endpoint_from_address(group_for(multicast, &channel->source));
    AUTO_CLOSE int fd = socket_open(group.any.sa_family, SOCK_DGRAM);
    if (fd < 0)
        return fd;
    int r = socket_join(fd, &group, channel->source.interface, multicast->config->local ? 0 : 1);
    if (r < 0)
        return r;
    return socket_watch(multicast->event, g_steal_fd(&fd), BEACON_BURST, on_packet, channel, &channel->io);
}

static void channel_free(void *data) {
    Channel *channel = data;
    sd_event_source_disable_unref(channel->io);
    g_free(channel);
}

/* The source is spelt out, because the beacon names it and the kernel might choose a floating address. */
static int channel_send(const Channel *channel, const uint8_t *packet, size_t size) {
    Endpoint group = endpoint_from_address(group_for(channel->multicast, &channel->source));
    Endpoint source = endpoint_from_address(&channel->source.address);
    struct in_pktinfo info4 = {.ipi_ifindex = channel->source.interface, .ipi_spec_dst = source.in.sin_addr};
    struct in6_pktinfo info6 = {.ipi6_ifindex = channel->source.interface, .ipi6_addr = source.in6.sin6_addr};
    bool ipv4 = group.any.sa_family == AF_INET;
    size_t info_size = ipv4 ? sizeof info4 : sizeof info6;

    union {
        uint8_t bytes[CMSG_SPACE(sizeof info6)];
        struct cmsghdr header;
    } control = {0};
    control.header.cmsg_len = CMSG_LEN(info_size);
    control.header.cmsg_level = ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    control.header.cmsg_type = ipv4 ? IP_PKTINFO : IPV6_PKTINFO;
    memcpy(control.bytes + CMSG_LEN(0), ipv4 ? (void *)&info4 : (void *)&info6, info_size);

    struct msghdr message = {
        .msg_name = &group.any,
        .msg_namelen = group.size,
        .msg_iov = &(struct iovec){(void *)packet, size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_SPACE(info_size),
    };
    return sendmsg(sd_event_source_get_io_fd(channel->io), &message, 0) < 0 ? -errno : 0;
}

static void channel_log(const Channel *channel, const char *verb, int error) {
    log_limited(&channel->multicast->log_limit, LOG_WARNING,
                "Cannot %s multicast group %s from %s: %s. Where multicast is not allowed, set Peers=.", verb,
                address_format(group_for(channel->multicast, &channel->source)).text,
                address_format(&channel->source.address).text, g_strerror(-error));
}

void multicast_announce(Multicast *multicast, const uint8_t *payload, size_t size) {
    for (size_t i = 0; i < multicast->channels->len; i++) {
        Channel *channel = multicast->channels->pdata[i];
        uint8_t packet[BEACON_PACKET_MAX_BYTES];
        Beacon beacon = {channel->source.address, payload, size};
        int r = channel_send(channel, packet, beacon_encode(multicast->keyring, &beacon, packet));
        if (r < 0 && r != channel->send_error)
            channel_log(channel, "send to", r);
        channel->send_error = r;
    }
}

static gboolean channel_serves(const void *data, const void *address) {
    const OwnAddress *source = &((const Channel *)data)->source, *own = address;
    return source->interface == own->interface &&
           address_is_ipv4(&source->address) == address_is_ipv4(&own->address);
}

static Channel *channel_reuse_or_open(Multicast *multicast, GPtrArray *old, const OwnAddress *source) {
    unsigned at;
    if (g_ptr_array_find_with_equal_func(old, source, channel_serves, &at)) {
        Channel *channel = g_ptr_array_steal_index(old, at);
        channel->source = *source;
        return channel;
    }
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){.multicast = multicast, .source = *source};
    int r = channel_open(channel);
    if (r < 0) {
        channel_log(channel, "join", r);
        g_clear_pointer(&channel, channel_free);
    }
    return channel;
}

void multicast_interfaces_changed(Multicast *multicast) {
    g_autoptr(GPtrArray) old = multicast->channels;
    multicast->channels = g_ptr_array_new_with_free_func(channel_free);
    for (size_t i = 0; i < multicast->interfaces->n_own; i++) {
        const OwnAddress *own = &multicast->interfaces->own[i];
        if (!own->multicast || group_for(multicast, own)->port == 0)
            continue;
        unsigned at;
        if (!g_ptr_array_find_with_equal_func(multicast->channels, own, channel_serves, &at)) {
            Channel *channel = channel_reuse_or_open(multicast, old, own);
            if (channel)
                g_ptr_array_add(multicast->channels, channel);
        } else if (address_needs_scope(&own->address)) {
            /* Whoever hears the beacon can reach this one, whatever the prefixes and routes. */
            ((Channel *)multicast->channels->pdata[at])->source = *own;
        }
    }
}

uint64_t multicast_heard_usec(const Multicast *multicast) {
    return multicast->heard_usec;
}

Multicast *multicast_new(sd_event *event, Node *node, const NetConfig *config, const Keyring *keyring,
                         const Interfaces *interfaces, Troubles *troubles) {
    Multicast *multicast = g_new(Multicast, 1);
    *multicast = (Multicast){event,
                             node,
                             config,
                             keyring,
                             interfaces,
                             troubles,
                             .channels = g_ptr_array_new_with_free_func(channel_free)};
    return multicast;
}

void multicast_free(Multicast *multicast) {
    if (!multicast)
        return;
    g_ptr_array_unref(multicast->channels);
    g_free(multicast);
}
