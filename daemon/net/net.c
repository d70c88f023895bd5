/* Wires the parts of the network to each other and to the node. */
#include "daemon/net/net.h"

#include "daemon/log.h"
#include "daemon/net/endpoint.h"
#include "daemon/net/links.h"
#include "daemon/net/multicast.h"
#include "daemon/net/netlink.h"
#include "daemon/net/peers.h"

#include <errno.h>

/* Linux gives it this index in every network namespace. */
#define LOOPBACK_INTERFACE 1

struct Net {
    Node *node;
    const NetConfig *config;
    NodeNet seam;
    Keyring keyring;
    Troubles troubles;
    Interfaces interfaces;
    Netlink *netlink; /* NULL with Scope=local */
    Links *links;
    Multicast *multicast;
    Peers *peers;
    char *published; /* the addresses that the node was last given, as text */
};

static void on_dial(void *userdata, const Address *address) {
    links_dial(((Net *)userdata)->links, address);
}

static void on_send(void *userdata, LinkId link, Lane lane, const uint8_t *frame, size_t size) {
    links_send(((Net *)userdata)->links, link, lane, frame, size);
}

static void on_close(void *userdata, LinkId link) {
    links_close(((Net *)userdata)->links, link);
}

static void on_announce(void *userdata, const uint8_t *beacon, size_t size) {
    multicast_announce(((Net *)userdata)->multicast, beacon, size);
}

static void net_publish_addresses(Net *net) {
    Address addresses[ADDRESSES_MAX];
    size_t n_addresses = MIN(net->interfaces.n_own, ADDRESSES_MAX);
    g_autoptr(GString) text = g_string_new("");
    for (size_t i = 0; i < n_addresses; i++) {
        addresses[i] = net->interfaces.own[i].address;
        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", address_format(&addresses[i]).text);
    }
    if (g_strcmp0(text->str, net->published) == 0)
        return;
    g_free(net->published);
    net->published = g_strdup(text->str);

    if (n_addresses > 0)
        log_topic(LOG_INFO, "network", "This host is at %s.", text->str);
    else if (!address_is_unset(&net->config->address))
        log_topic(LOG_NOTICE, "network", "No running interface has the address in Address=. Waiting for it.");
    else
        log_topic(LOG_NOTICE, "network",
                  "No suitable interface has an address. Waiting for one; Interfaces= chooses which count.");
    node_set_addresses(net->node, addresses, n_addresses);
    peers_refresh(net->peers);
}

static void on_interfaces_changed(void *userdata) {
    Net *net = userdata;
    if (!net->config->local)
        interfaces_choose(&net->interfaces, net->config);
    links_interfaces_changed(net->links);
    multicast_interfaces_changed(net->multicast);
    net_publish_addresses(net);
}

static int config_check(const NetConfig *config) {
    if (!address_is_unset(&config->address) && address_is_loopback(&config->address) != config->local) {
        log_topic(LOG_ERR, "network", "%s",
                  config->local
                      ? "Scope=local needs an Address= in 127.0.0.0/8. Remove one of the two."
                      : "Other hosts cannot reach a loopback Address=. Remove it, or set Scope=local.");
        return -EINVAL;
    }
    for (char **peer = config->peers; peer && *peer; peer++) {
        const char *problem = net_peer_problem(*peer, config->local);
        if (problem) {
            log_topic(LOG_ERR, "network", "Cannot use '%s' in Peers=: %s.", *peer, problem);
            return -EINVAL;
        }
    }
    return 0;
}

static int net_find_interfaces(Net *net, sd_event *event) {
    const NetConfig *config = net->config;
    if (config->local) {
        Address address = address_is_unset(&config->address)
                              ? address_from_ip(AF_INET, (uint8_t[]){127, 0, 0, 1}, 0)
                              : config->address;
        address.port = config->port;
        net->interfaces.own[net->interfaces.n_own++] = (OwnAddress){address, LOOPBACK_INTERFACE, true};
        return 0;
    }
    int r = netlink_new(event, &net->interfaces, on_interfaces_changed, net, &net->netlink);
    if (r < 0)
        log_topic(LOG_ERR, "network",
                  "Cannot follow this host's addresses: %s. coordd needs AF_NETLINK sockets.",
                  g_strerror(-r));
    return r;
}

int net_new(sd_event *event, Node *node, const NetConfig *config, const NetKey *key, Net **ret_net) {
    int r = config_check(config);
    if (r < 0)
        return r;

    Net *net = g_new(Net, 1);
    *net = (Net){.node = node, .config = config, .seam = {net, on_dial, on_send, on_close, on_announce}};
    keyring_set(&net->keyring, key, NULL);
    interfaces_init(&net->interfaces);
    r = net_find_interfaces(net, event);
    if (r >= 0)
        r = links_new(event, node, config, &net->keyring, &net->interfaces, &net->troubles, &net->links);
    if (r < 0) {
        net_free(net);
        return r;
    }
    net->multicast = multicast_new(event, node, config, &net->keyring, &net->interfaces, &net->troubles);
    net->peers = peers_new(event, node, config);

    node_set_net(node, &net->seam);
    on_interfaces_changed(net);
    peers_add(net->peers, config->peers);
    *ret_net = net;
    return 0;
}

void net_free(Net *net) {
    if (!net)
        return;
    peers_free(net->peers);
    multicast_free(net->multicast);
    links_free(net->links);
    netlink_free(net->netlink);
    interfaces_clear(&net->interfaces);
    explicit_bzero(&net->keyring, sizeof net->keyring);
    g_free(net->published);
    g_free(net);
}

void net_flush(Net *net) {
    links_flush(net->links);
}

void net_set_keys(Net *net, const NetKey *key, const NetKey *accepted) {
    keyring_set(&net->keyring, key, accepted);
}

NetReport net_report(const Net *net) {
    return (NetReport){net->troubles.entries, net->troubles.n_entries, multicast_heard_usec(net->multicast),
                       links_proved_usec(net->links)};
}

void net_add_peers(Net *net, char *const *peers) {
    peers_add(net->peers, peers);
}
