#include "daemon/net/links.h"

#include "daemon/log.h"
#include "daemon/net/endpoint.h"
#include "daemon/net/link.h"

#include <errno.h>
#include <netinet/tcp.h>

#define DIALS_MAX (2 * LIMIT_HOSTS)
#define LISTEN_BACKLOG 1024
/* In 10 ms. Turning a stranger away takes some tens of microseconds, and a full backlog still drains well
 * within the time that a real peer allows for its handshake. */
#define ACCEPT_BURST 40

/* Since Linux 6.15. */
#ifndef TCP_RTO_MIN_US
#define TCP_RTO_MAX_MS 44
#define TCP_RTO_MIN_US 45
#endif

struct Links {
    LinkPool pool;
    const NetConfig *config;
    const Interfaces *interfaces;
    Address bound; /* the only local address to use, with no port; or unset */
    sd_event_source *listeners[2];
    LogLimit callers_log_limit; /* apart from the pool's, so that strangers hide nothing about peers */
};

/* Accepted sockets inherit all this from the listener. A link works without any of it, only worse. */
static void socket_tune(int fd) {
    socket_set(fd, IPPROTO_TCP, TCP_NODELAY, true);
    /* An urgent frame cannot overtake what the kernel holds, at either end. */
    socket_set(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 32 * KIB);
    socket_set(fd, SOL_SOCKET, SO_RCVBUF, 192 * KIB);
    /* By default a lost packet is sent again after 200 ms, which is longer than the election timeout. Older
     * kernels rely on the next heartbeat to reveal the loss. */
    socket_set(fd, IPPROTO_TCP, TCP_RTO_MIN_US, 12 * MSEC);
    socket_set(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, 1000);
    socket_set(fd, IPPROTO_TCP, TCP_THIN_LINEAR_TIMEOUTS, true);
}

static int socket_bind(int fd, const Address *address) {
    Endpoint endpoint = endpoint_from_address(address);
    return bind(fd, &endpoint.any, endpoint.size) < 0 ? -errno : 0;
}

static Address socket_local_address(int fd) {
    Endpoint endpoint = ENDPOINT_EMPTY;
    return getsockname(fd, &endpoint.any, &endpoint.size) < 0 ? (Address){0} : endpoint_to_address(&endpoint);
}

/* ---- Callers ---- */

/* The oldest of those that have said nothing or, if all have spoken, of the address that has the most. A real
 * peer speaks at once, so neither kind of crowd pushes it out. */
static Link *least_deserving_caller(const Links *links) {
    Link *worst = NULL;
    unsigned worst_count = 0;
    for (const GList *entry = links->pool.callers.head; entry; entry = entry->next) {
        Link *link = entry->data;
        if (!link->tls && entry != links->pool.callers.tail)
            return link;
        unsigned count = 0;
        for (const GList *later = entry; later; later = later->next)
            count += address_same_ip(&link->remote, &((const Link *)later->data)->remote);
        if (count > worst_count) {
            worst = link;
            worst_count = count;
        }
    }
    return worst;
}

static int links_accept(Links *links, int listener) {
    Endpoint from = ENDPOINT_EMPTY;
    AUTO_CLOSE int fd = accept4(listener, &from.any, &from.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED ? 0 : -errno;
    Address local = socket_local_address(fd), remote = endpoint_to_address(&from);
    if (!interfaces_admit(links->interfaces, links->config, &local)) {
        log_limited(&links->callers_log_limit, LOG_NOTICE,
                    "Turned away %s, which called at %s: Interfaces= or Address= rules that address out.",
                    address_format(&remote).text, address_format(&local).text);
        return 0;
    }
    if (links->pool.callers.length >= LINKS_CALLERS_MAX)
        link_free(least_deserving_caller(links));
    return link_new(&links->pool, g_steal_fd(&fd), &local, &remote, false);
}

static int on_caller(sd_event_source *source, int listener, uint32_t events, void *userdata) {
    Links *links = userdata;
    int r = links_accept(links, listener);
    if (r < 0)
        log_limited(&links->callers_log_limit, LOG_WARNING, "Cannot accept a connection: %s.",
                    g_strerror(-r));
    return 0;
}

static int links_listen_at(Links *links, Address address) {
    bool ipv4 = address_is_ipv4(&address);
    AUTO_CLOSE int fd = socket_open(ipv4 ? AF_INET : AF_INET6, SOCK_STREAM);
    if (fd < 0)
        return fd;
    socket_tune(fd);
    socket_set(fd, SOL_SOCKET, SO_REUSEADDR, true);
    /* Address= may name one that the host gets only later. */
    socket_set(fd, IPPROTO_IP, IP_FREEBIND, true);
    /* The kernel holds on to callers that say nothing, which is cheaper. */
    socket_set(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
    if (!ipv4)
        socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, true);

    address.port = links->config->port;
    int r = socket_bind(fd, &address);
    if (r < 0)
        return r;
    if (listen(fd, LISTEN_BACKLOG) < 0)
        return -errno;
    return socket_watch(links->pool.event, g_steal_fd(&fd), ACCEPT_BURST, on_caller, links,
                        &links->listeners[ipv4]);
}

static int links_listen(Links *links) {
    if (!address_is_unset(&links->bound))
        return links_listen_at(links, links->bound);
    int r = links_listen_at(links, address_from_ip(AF_INET, &(struct in_addr){INADDR_ANY}, 0));
    if (r < 0)
        return r;
    r = links_listen_at(links, (Address){0});
    return r == -EAFNOSUPPORT ? 0 : r;
}

/* ---- Dialling ---- */

static int links_connect(Links *links, const Address *address) {
    Endpoint to = endpoint_from_address(address);
    AUTO_CLOSE int fd = socket_open(to.any.sa_family, SOCK_STREAM);
    if (fd < 0)
        return fd;
    socket_tune(fd);
    if (!address_is_unset(&links->bound) && address_is_ipv4(&links->bound) == address_is_ipv4(address)) {
        socket_set(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, true);
        int r = socket_bind(fd, &links->bound);
        if (r < 0)
            return r;
    }
    if (connect(fd, &to.any, to.size) < 0 && errno != EINPROGRESS)
        return -errno;
    Address local = socket_local_address(fd);
    return link_new(&links->pool, g_steal_fd(&fd), &local, address, true);
}

static void links_dial_once(Links *links, const Address *address) {
    if (links->pool.dials.length >= DIALS_MAX)
        return;
    for (const GList *entry = links->pool.dials.head; entry; entry = entry->next)
        if (address_equal(&((const Link *)entry->data)->remote, address))
            return;
    int r = links_connect(links, address);
    if (r < 0)
        link_note_dial_error(&links->pool, address, r);
}

void links_dial(Links *links, const Address *address) {
    if (links->config->local && !address_is_loopback(address)) {
        troubles_note(links->pool.troubles, NET_TROUBLE_UNREACHABLE, address,
                      "Scope=local stays on loopback");
        return;
    }
    if (!address_needs_scope(address) || address->scope != 0) {
        links_dial_once(links, address);
        return;
    }
    for (size_t i = 0; i < links->interfaces->n_own; i++) {
        const OwnAddress *own = &links->interfaces->own[i];
        if (address_needs_scope(&own->address)) {
            Address scoped = *address;
            scoped.scope = own->interface;
            links_dial_once(links, &scoped);
        }
    }
}

/* ---- Links that are up ---- */

void links_send(Links *links, LinkId id, Lane lane, const uint8_t *frame, size_t size) {
    Link *link = g_hash_table_lookup(links->pool.up, &id);
    if (link)
        link_send(link, lane, frame, size);
}

void links_close(Links *links, LinkId id) {
    Link *link = g_hash_table_lookup(links->pool.up, &id);
    if (link)
        link_close(link);
}

void links_flush(Links *links) {
    while (links->pool.unflushed.head)
        link_flush(links->pool.unflushed.head->data);
}

uint64_t links_proved_usec(const Links *links) {
    return links->pool.proved_usec;
}

void links_interfaces_changed(Links *links) {
    g_autoptr(GList) up = g_hash_table_get_values(links->pool.up);
    for (const GList *entry = up; entry; entry = entry->next) {
        Link *link = entry->data;
        if (!interfaces_have(links->interfaces, &link->local))
            link_fail(link, "this host no longer has the address that it used");
    }
    /* Such a dial cannot succeed, and would hold up the next one. */
    for (GList *entry = links->pool.dials.head, *next; entry; entry = next) {
        Link *link = entry->data;
        next = entry->next;
        if (!interfaces_have(links->interfaces, &link->local))
            link_free(link);
    }
}

int links_new(sd_event *event, Node *node, const NetConfig *config, const Keyring *keyring,
              const Interfaces *interfaces, Troubles *troubles, Links **ret_links) {
    Links *links = g_new(Links, 1);
    *links = (Links){
        .pool = {.event = event, .node = node, .troubles = troubles},
        .config = config,
        .interfaces = interfaces,
    };
    links->pool.up = g_hash_table_new(g_int64_hash, g_int64_equal);
    /* A link-local address cannot be bound before its interface is known. */
    if (!address_needs_scope(&config->address))
        links->bound = config->local ? interfaces->own[0].address : config->address;
    links->bound.port = 0;

    int r = tls_context_new(keyring, config->port, &links->pool.tls);
    if (r < 0)
        log_topic(LOG_ERR, "network",
                  "GnuTLS does not offer TLS 1.3 with ECDHE-PSK and X25519. Check /etc/gnutls/config.");
    else if ((r = links_listen(links)) < 0)
        log_topic(LOG_ERR, "network",
                  "Cannot listen on TCP port %u: %s. Free that port, or set another Port=.", config->port,
                  g_strerror(-r));
    if (r < 0) {
        links_free(links);
        return r;
    }
    *ret_links = links;
    return 0;
}

void links_free(Links *links) {
    if (!links)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(links->listeners); i++)
        sd_event_source_disable_unref(links->listeners[i]);
    g_list_free_full(g_hash_table_get_values(links->pool.up), (GDestroyNotify)link_close);
    g_list_free_full(g_list_copy(links->pool.dials.head), (GDestroyNotify)link_free);
    g_list_free_full(g_list_copy(links->pool.callers.head), (GDestroyNotify)link_free);
    g_hash_table_unref(links->pool.up);
    tls_context_free(links->pool.tls);
    g_free(links);
}
