#include "daemon/net/peers.h"

#include "daemon/log.h"
#include "daemon/net/endpoint.h"
#include "daemon/net/peer_name.h"

#include <errno.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>

#define PEERS_MAX (4 * LIMIT_HOSTS)
/* Several, so that a name whose server does not answer holds up few others. */
#define LOOKUPS_MAX 4
#define REFRESH_USEC (30 * SEC)
#define RETRY_USEC (2 * SEC)

/* A thread gets its question and gives its answer as one packet each on a socket pair. It shares no memory
 * with the loop, which can therefore abandon it. */
typedef struct Answer {
    int error; /* EAI_* */
    size_t n_addresses;
    Address addresses[LIMIT_HOSTS];
} Answer;

typedef struct Peer {
    Peers *peers;
    PeerName name;
    GArray *addresses;       /* the last good answer */
    int error;               /* of the last lookup */
    bool due;                /* for a lookup */
    sd_event_source *lookup; /* while one is under way */
} Peer;

struct Peers {
    sd_event *event;
    Node *node;
    const NetConfig *config;
    GPtrArray *all;
    unsigned n_lookups;
    sd_event_source *timer;
};

static void *lookup_thread(void *argument) {
    AUTO_CLOSE int fd = GPOINTER_TO_INT(argument);
    PeerName name;
    if (recv(fd, &name, sizeof name, 0) != sizeof name)
        return NULL;

    struct addrinfo *found = NULL;
    Answer answer = {
        .error = getaddrinfo(name.host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found)};
    for (const struct addrinfo *info = found; info && answer.n_addresses < LIMIT_HOSTS;
         info = info->ai_next) {
        Endpoint endpoint = ENDPOINT_EMPTY;
        memcpy(&endpoint.in6, info->ai_addr, MIN(info->ai_addrlen, endpoint.size));
        Address address = endpoint_to_address(&endpoint);
        address.port = name.address.port;
        answer.addresses[answer.n_addresses++] = address;
    }
    g_clear_pointer(&found, freeaddrinfo);
    send(fd, &answer, sizeof answer, MSG_NOSIGNAL);
    return NULL;
}

static int order_addresses(const void *a, const void *b) {
    return address_compare(a, b);
}

static void peers_publish(Peers *peers) {
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(Address));
    for (size_t i = 0; i < peers->all->len; i++) {
        const Peer *peer = peers->all->pdata[i];
        g_array_append_vals(all, peer->addresses->data, peer->addresses->len);
    }
    g_array_sort(all, order_addresses);
    Address *addresses = (Address *)all->data;
    size_t n_addresses = 0;
    for (size_t i = 0; i < all->len; i++)
        if (n_addresses == 0 || !address_equal(&addresses[n_addresses - 1], &addresses[i]))
            addresses[n_addresses++] = addresses[i];
    node_set_peers(peers->node, addresses, n_addresses);
}

/* A failure keeps the old addresses: the name server may be down while the peer is up. */
static void peer_take_answer(Peer *peer, const Answer *answer) {
    if (answer->error != 0 && answer->error != peer->error)
        log_topic(LOG_WARNING, "network", "Cannot look up the peer %s: %s. Trying again; check Peers=.",
                  peer->name.host, gai_strerror(answer->error));
    peer->error = answer->error;
    if (answer->error == 0) {
        g_array_append_vals(g_array_set_size(peer->addresses, 0), answer->addresses, answer->n_addresses);
        peers_publish(peer->peers);
    }
}

static void peers_advance(Peers *peers);

static int on_answer(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Peer *peer = userdata;
    Answer answer;
    if (recv(fd, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer)
        answer.error = EAI_AGAIN;
    peer->lookup = sd_event_source_disable_unref(peer->lookup);
    peer->peers->n_lookups--;
    peer_take_answer(peer, &answer);
    peers_advance(peer->peers);
    return 0;
}

static int thread_start(int fd) {
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setsigmask_np(&attributes, &all);
    int r = pthread_create(&thread, &attributes, lookup_thread, GINT_TO_POINTER(fd));
    pthread_attr_destroy(&attributes);
    return -r;
}

static int peer_look_up(Peer *peer) {
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
        return -errno;
    AUTO_CLOSE int ours = fds[0];
    int r = send(ours, &peer->name, sizeof peer->name, MSG_NOSIGNAL) < 0 ? -errno : thread_start(fds[1]);
    if (r < 0) {
        close(fds[1]);
        return r;
    }
    return socket_watch(peer->peers->event, g_steal_fd(&ours), 1, on_answer, peer, &peer->lookup);
}

static bool peer_is_named(const Peer *peer) {
    return address_is_unset(&peer->name.address);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    peers_refresh(userdata);
    return 0;
}

/* Starts the lookups that are due and, once there are none left, waits for the next round. */
static void peers_advance(Peers *peers) {
    uint64_t wait_usec = NEVER;
    for (size_t i = 0; i < peers->all->len; i++) {
        Peer *peer = peers->all->pdata[i];
        if (peer->due && !peer->lookup && peers->n_lookups < LOOKUPS_MAX) {
            peer->due = false;
            if (peer_look_up(peer) >= 0)
                peers->n_lookups++;
            else
                peer_take_answer(peer, &(Answer){.error = EAI_AGAIN});
        }
        if (peer_is_named(peer))
            wait_usec = MIN(wait_usec, peer->error != 0 ? RETRY_USEC : REFRESH_USEC);
    }
    peers->timer = sd_event_source_disable_unref(peers->timer);
    if (peers->n_lookups > 0 || wait_usec == NEVER)
        return;
    int r = sd_event_add_time_relative(peers->event, &peers->timer, CLOCK_MONOTONIC, wait_usec, 0, on_timer,
                                       peers);
    if (r < 0)
        log_topic(LOG_WARNING, "network", "Cannot schedule the next lookup of Peers=: %s.", g_strerror(-r));
}

void peers_refresh(Peers *peers) {
    for (size_t i = 0; i < peers->all->len; i++) {
        Peer *peer = peers->all->pdata[i];
        peer->due = peer_is_named(peer);
    }
    peers_advance(peers);
}

static gboolean peer_has_name(const void *data, const void *wanted) {
    const PeerName *a = &((const Peer *)data)->name, *b = wanted;
    return g_str_equal(a->host, b->host) && a->address.port == b->address.port;
}

static const char *peers_add_one(Peers *peers, const char *text) {
    PeerName name;
    const char *problem = peer_name_parse(text, peers->config->local, &name);
    if (problem)
        return problem;
    if (name.address.port == 0)
        name.address.port = peers->config->port;
    if (g_ptr_array_find_with_equal_func(peers->all, &name, peer_has_name, NULL))
        return NULL;
    if (peers->all->len == PEERS_MAX)
        return "there are too many peers; a few members are enough to find the rest";

    Peer *peer = g_new(Peer, 1);
    *peer = (Peer){.peers = peers, .name = name, .addresses = g_array_new(false, false, sizeof(Address))};
    peer->due = peer_is_named(peer);
    if (!peer->due)
        g_array_append_val(peer->addresses, name.address);
    g_ptr_array_add(peers->all, peer);
    return NULL;
}

void peers_add(Peers *peers, char *const *texts) {
    if (!texts)
        return;
    for (; *texts; texts++) {
        const char *problem = peers_add_one(peers, *texts);
        if (problem)
            log_topic(LOG_WARNING, "network", "Ignoring the peer '%s': %s.", *texts, problem);
    }
    peers_publish(peers);
    peers_advance(peers);
}

static void peer_free(void *data) {
    Peer *peer = data;
    sd_event_source_disable_unref(peer->lookup);
    g_array_unref(peer->addresses);
    g_free(peer);
}

Peers *peers_new(sd_event *event, Node *node, const NetConfig *config) {
    Peers *peers = g_new(Peers, 1);
    *peers = (Peers){event, node, config, .all = g_ptr_array_new_with_free_func(peer_free)};
    return peers;
}

void peers_free(Peers *peers) {
    if (!peers)
        return;
    sd_event_source_disable_unref(peers->timer);
    g_ptr_array_unref(peers->all);
    g_free(peers);
}
