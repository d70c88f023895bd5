/* The peer seam on real sockets: this host's addresses, multicast beacons and TLS links. */
#pragma once

#include "daemon/core/node.h"

#include <systemd/sd-event.h>

typedef struct Net Net;

#define NET_KEY_BYTES 32

typedef struct NetKey {
    uint8_t bytes[NET_KEY_BYTES];
} NetKey;

typedef struct NetConfig {
    bool local;        /* Scope=local: loopback only */
    char **interfaces; /* glob patterns; NULL for every suitable one */
    Address address;   /* Address=; all zero if it is not set. Its port is unused. */
    uint16_t port;
    /* The groups and their UDP ports; a port of 0 turns that family off. */
    Address multicast4, multicast6;
    char **peers; /* "host", "host:port" or "[ipv6]:port"; may be NULL */
} NetConfig;

/* What has gone wrong lately with one remote address, for `join` and `doctor` to explain. */
typedef enum NetTroubleKind {
    NET_TROUBLE_WRONG_KEY,   /* its beacon or handshake was made with another key */
    NET_TROUBLE_REFUSED,     /* nothing listens there */
    NET_TROUBLE_UNREACHABLE, /* no answer, or no route */
    NET_TROUBLE_VERSION,
    NET_TROUBLE_MALFORMED,
} NetTroubleKind;

typedef struct NetTrouble {
    NetTroubleKind kind;
    Address address;
    uint64_t when_usec; /* CLOCK_BOOTTIME */
} NetTrouble;

typedef struct NetReport {
    const NetTrouble *troubles; /* bounded; a link that comes up clears its address */
    size_t n_troubles;
    uint64_t beacon_usec; /* when another host's authentic beacon last came, or 0 */
    uint64_t link_usec;   /* when another host last proved the key in a handshake, or 0 */
} NetReport;

/* Opens the sockets, calls node_set_net() and keeps the node's addresses and peers current. The
 * configuration must outlive it. Logs the cause of a failure. */
int net_new(sd_event *event, Node *node, const NetConfig *config, const NetKey *key, Net **ret_net);
/* Sends what it can of the queued frames first. Takes NULL. */
void net_free(Net *net);
/* Call it after each node_flush(): writes the frames that were queued. */
void net_flush(Net *net);
/* New links and beacons use `key`; others may also use `accepted`, unless it is NULL. Links stay up. */
void net_set_keys(Net *net, const NetKey *key, const NetKey *accepted);
NetReport net_report(const Net *net);

/* Whether `text` will do as one of Peers=, without resolving it. Returns NULL if so, or else a fixed
 * phrase that names the fault and the remedy. With `local`, only loopback addresses and "localhost" do. */
const char *net_peer_problem(const char *text, bool local);
/* Adds to Peers= until the daemon stops. Copies the strings, and skips those that it has already or that
 * net_peer_problem() refuses. Takes NULL. */
void net_add_peers(Net *net, char *const *peers);
