#include "cli/address/announce.h"

#include "common/fd.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netpacket/packet.h>

/* Receivers know by it that the packet has crossed no router. */
#define NEIGHBOUR_HOP_LIMIT 255

static int send_arp(const Floating *floating, const uint8_t hardware_address[ETH_ALEN]) {
    struct ether_arp packet = {
        .ea_hdr = {htons(ARPHRD_ETHER), htons(ETHERTYPE_IP), ETH_ALEN, sizeof(struct in_addr),
                   htons(ARPOP_REQUEST)},
    };
    memcpy(packet.arp_sha, hardware_address, ETH_ALEN);
    memcpy(packet.arp_spa, nl_addr_get_binary_addr(floating->address), sizeof(packet.arp_spa));
    memcpy(packet.arp_tpa, packet.arp_spa, sizeof(packet.arp_tpa));
    struct sockaddr_ll everyone = {.sll_family = AF_PACKET,
                                   .sll_protocol = htons(ETHERTYPE_ARP),
                                   .sll_ifindex = floating->interface,
                                   .sll_halen = ETH_ALEN};
    memset(everyone.sll_addr, 0xff, ETH_ALEN);

    AUTO_CLOSE int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || sendto(fd, &packet, sizeof(packet), 0, (struct sockaddr *)&everyone, sizeof(everyone)) < 0)
        return -errno;
    return 0;
}

/* Neighbours stop routing through an address whose advertisement does not say that it is a router's. */
static bool is_router(const Floating *floating) {
    g_autofree char *path =
        g_strdup_printf("/proc/sys/net/ipv6/conf/%s/forwarding", floating->interface_name);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && text[0] != '0';
}

static int send_advertisement(const Floating *floating, const uint8_t hardware_address[ETH_ALEN]) {
    struct {
        struct nd_neighbor_advert advert;
        struct nd_opt_hdr option;
        uint8_t hardware_address[ETH_ALEN];
    } packet = {.advert.nd_na_type = ND_NEIGHBOR_ADVERT, .option = {ND_OPT_TARGET_LINKADDR, 1}};
    packet.advert.nd_na_flags_reserved = ND_NA_FLAG_OVERRIDE | (is_router(floating) ? ND_NA_FLAG_ROUTER : 0);
    memcpy(&packet.advert.nd_na_target, nl_addr_get_binary_addr(floating->address), sizeof(struct in6_addr));
    memcpy(packet.hardware_address, hardware_address, ETH_ALEN);
    struct sockaddr_in6 source = {AF_INET6, .sin6_addr = packet.advert.nd_na_target,
                                  .sin6_scope_id = floating->interface};
    struct sockaddr_in6 everyone = {AF_INET6, .sin6_scope_id = floating->interface};
    inet_pton(AF_INET6, "ff02::1", &everyone.sin6_addr);

    AUTO_CLOSE int fd = socket(AF_INET6, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_ICMPV6);
    if (fd < 0 ||
        setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &(int){NEIGHBOUR_HOP_LIMIT}, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, &(int){0}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&source, sizeof(source)) < 0 ||
        sendto(fd, &packet, sizeof(packet), 0, (struct sockaddr *)&everyone, sizeof(everyone)) < 0)
        return -errno;
    return 0;
}

int floating_announce(const Floating *floating, const uint8_t hardware_address[ETH_ALEN]) {
    return nl_addr_get_family(floating->address) == AF_INET ? send_arp(floating, hardware_address)
                                                            : send_advertisement(floating, hardware_address);
}
