#include "daemon/net/link.h"

#include "common/clock.h"
#include "daemon/log.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* TCP would wait ever longer between tries, whereas a new dial finds a healed network at once. */
#define HANDSHAKE_USEC SEC
/* A handshake takes two reads of a few hundred bytes. These bound what a stranger can make us parse. */
#define HANDSHAKE_READS_MAX 8
#define HANDSHAKE_READ_BYTES (2 * KIB)
/* The work of one wake-up. */
#define READ_BYTES (64 * KIB)
#define RECORDS_PER_SEND 3
#define SENDS_PER_FLUSH 4

static void queue_leave(GQueue *queue, GList *entry) {
    if (entry->data)
        g_queue_unlink(queue, entry);
    entry->data = NULL;
}

static void queue_enter(GQueue *queue, GList *entry, Link *link) {
    if (!entry->data) {
        entry->data = link;
        g_queue_push_tail_link(queue, entry);
    }
}

static GQueue *link_pending_queue(Link *link) {
    return link->dialled ? &link->pool->dials : &link->pool->callers;
}

void link_free(Link *link) {
    queue_leave(link_pending_queue(link), &link->pending_entry);
    queue_leave(&link->pool->unflushed, &link->unflushed_entry);
    g_hash_table_remove(link->pool->up, &link->id);
    sd_event_source_disable_unref(link->timeout);
    sd_event_source_disable_unref(link->io);
    close(link->fd);
    tls_free(link->tls);
    inbox_clear(&link->inbox);
    outbox_clear(&link->outbox);
    g_free(link);
}

/* ---- Writing ---- */

static int link_watch(Link *link, bool writable) {
    uint32_t events = EPOLLIN | (writable ? EPOLLOUT : 0);
    if (events == link->events)
        return 0;
    link->events = events;
    return sd_event_source_set_io_events(link->io, events);
}

/* Frames are encrypted as late as can be, since nothing overtakes a record. */
static int link_seal(Link *link) {
    uint8_t record[TLS_RECORD_BYTES];
    for (int i = 0; i < RECORDS_PER_SEND && !outbox_is_empty(&link->outbox); i++) {
        int r = tls_write(link->tls, record, outbox_take(&link->outbox, record, sizeof record));
        if (r < 0)
            return r;
    }
    return 0;
}

static int link_write(Link *link) {
    for (int i = 0; i < SENDS_PER_FLUSH; i++) {
        int r = tls_output(link->tls, NULL) == 0 ? link_seal(link) : 0;
        if (r < 0)
            return r;
        const uint8_t *bytes;
        size_t size = tls_output(link->tls, &bytes);
        if (size == 0)
            break;
        ssize_t sent = send(link->fd, bytes, size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN)
            return -errno;
        if (sent > 0)
            tls_output_sent(link->tls, sent);
        if (sent != (ssize_t)size)
            break;
    }
    return link_watch(link, tls_output(link->tls, NULL) > 0 || !outbox_is_empty(&link->outbox));
}

static void link_shut_down(Link *link, LinkState state) {
    link->state = state;
    outbox_clear(&link->outbox);
    shutdown(link->fd, SHUT_RDWR);
}

void link_fail(Link *link, const char *cause) {
    if (link->state != LINK_UP)
        return;
    log_limited(&link->pool->log_limit, LOG_WARNING, "Closing the link to %s: %s.",
                address_format(&link->remote).text, cause);
    link_shut_down(link, LINK_FAILED);
}

void link_flush(Link *link) {
    queue_leave(&link->pool->unflushed, &link->unflushed_entry);
    if (link->state == LINK_UP && link_write(link) < 0)
        link_shut_down(link, LINK_DRAINING);
}

void link_send(Link *link, Lane lane, const uint8_t *frame, size_t size) {
    if (link->state != LINK_UP)
        return;
    int r = outbox_put(&link->outbox, lane, frame, size);
    if (r < 0)
        link_fail(link, r == -EMSGSIZE ? "a frame for it is too large"
                                       : "it reads too slowly, and the queue for it is full");
    else if (!(link->events & EPOLLOUT))
        queue_enter(&link->pool->unflushed, &link->unflushed_entry, link);
}

void link_close(Link *link) {
    link_flush(link);
    if (link->in_handler)
        link->state = LINK_CLOSED;
    else
        link_free(link);
}

/* ---- The handshake ---- */

/* Where the peer listens, if it has said so. */
static Address link_peer_address(const Link *link) {
    Address address = link->remote;
    if (link->tls && tls_client_port(link->tls) != 0)
        address.port = tls_client_port(link->tls);
    return address;
}

void link_note_dial_error(LinkPool *pool, const Address *remote, int error) {
    bool refused = error == -ECONNREFUSED || error == -ECONNRESET || error == -EPIPE;
    troubles_note(pool->troubles, refused ? NET_TROUBLE_REFUSED : NET_TROUBLE_UNREACHABLE, remote,
                  g_strerror(-error));
}

static void link_note_handshake_error(Link *link, int error) {
    Address address = link_peer_address(link);
    Troubles *troubles = link->pool->troubles;
    if (error == -EKEYREJECTED)
        troubles_note(troubles, NET_TROUBLE_WRONG_KEY, &address, "seen in a handshake");
    else if (error == -EPROTONOSUPPORT)
        troubles_note(troubles, NET_TROUBLE_VERSION, &address, "seen in a handshake");
    else if (error == -EBADMSG || error == -EALREADY)
        troubles_note(troubles, NET_TROUBLE_MALFORMED, &link->remote,
                      error == -EBADMSG ? "not a handshake of coord's" : "a replayed handshake");
    else if (link->dialled)
        link_note_dial_error(link->pool, &address, error);
}

/* The dialling end finishes first, so the other end, if it is ours, is still among the callers. */
static void link_detect_self(Link *link) {
    for (const GList *entry = link->pool->callers.head; entry; entry = entry->next) {
        Link *caller = entry->data;
        if (caller->tls && tls_nonce(caller->tls) == tls_nonce(link->tls))
            link->to_self = caller->to_self = true;
    }
}

static int link_handshake(Link *link) {
    int r = tls_handshake(link->tls);
    int written = link_write(link);
    if (r < 0 && r != -EAGAIN)
        return r;
    if (written < 0 || r == -EAGAIN)
        return written;

    LinkPool *pool = link->pool;
    queue_leave(link_pending_queue(link), &link->pending_entry);
    link->timeout = sd_event_source_disable_unref(link->timeout);
    link->state = LINK_UP;
    link->id = ++pool->last_id;
    g_hash_table_insert(pool->up, &link->id, link);
    Address address = link_peer_address(link);
    troubles_clear(pool->troubles, &address);
    uint64_t now_usec = boottime_usec();
    if (link->dialled)
        link_detect_self(link);
    if (!link->to_self)
        pool->proved_usec = now_usec;
    node_link_up(pool->node, link->id, &link->remote, link->dialled, now_usec);
    return 0;
}

static int link_connected(Link *link) {
    int error = 0;
    if (getsockopt(link->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) < 0)
        return -errno;
    if (error != 0)
        return -error;
    link->state = LINK_HANDSHAKING;
    int r = tls_new(link->pool->tls, true, &link->tls);
    return r < 0 ? r : link_handshake(link);
}

/* ---- Reading ---- */

static bool link_delivers(const Link *link) {
    return link->state == LINK_UP || link->state == LINK_DRAINING;
}

static bool on_frame(void *userdata, const uint8_t *frame, size_t size) {
    Link *link = userdata;
    node_receive(link->pool->node, link->id, frame, size, link->received_usec);
    return link_delivers(link);
}

static int link_deliver(Link *link) {
    uint8_t record[TLS_RECORD_BYTES];
    link->received_usec = boottime_usec();
    while (link_delivers(link)) {
        ssize_t size = tls_read(link->tls, record);
        if (size < 0 && size != -EBADMSG)
            return size == -EAGAIN ? 0 : (int)size;
        const char *problem =
            size < 0 ? "a damaged TLS record" : inbox_feed(&link->inbox, record, size, on_frame, link);
        if (problem) {
            Address address = link_peer_address(link);
            troubles_note(link->pool->troubles, NET_TROUBLE_MALFORMED, &address, NULL);
            log_limited(&link->pool->log_limit, LOG_WARNING,
                        "Closing the link to %s: it has the key, but sent %s. Check its version of coord.",
                        address_format(&address).text, problem);
            return -EBADMSG;
        }
    }
    return 0;
}

static int link_read(Link *link) {
    uint8_t bytes[READ_BYTES];
    bool handshaking = link->state == LINK_HANDSHAKING;
    ssize_t size = recv(link->fd, bytes, handshaking ? HANDSHAKE_READ_BYTES : sizeof bytes, 0);
    if (size < 0)
        return errno == EAGAIN ? 0 : -errno;
    if (size == 0)
        return -ECONNRESET;
    if (handshaking && ++link->handshake_reads > HANDSHAKE_READS_MAX)
        return -EBADMSG;

    int r = link->tls ? 0 : tls_new(link->pool->tls, false, &link->tls);
    if (r < 0)
        return r;
    tls_feed(link->tls, bytes, size);
    r = handshaking ? link_handshake(link) : 0;
    return r < 0 ? r : link_deliver(link);
}

/* ---- Events ---- */

static void link_end(Link *link, int error) {
    Node *node = link->pool->node;
    LinkId id = link->id;
    bool tell = id != 0 && link->state != LINK_CLOSED;
    if (id == 0)
        link_note_handshake_error(link, error);
    link_free(link);
    if (tell)
        node_link_down(node, id, boottime_usec());
}

static int link_handle(Link *link, uint32_t events) {
    if (link->state == LINK_CONNECTING)
        return link_connected(link);
    if (link->state == LINK_FAILED)
        return -ECONNABORTED;
    int r = events & ~EPOLLOUT ? link_read(link) : 0;
    if (r < 0 || !(events & EPOLLOUT))
        return r;
    if (link->state == LINK_HANDSHAKING)
        return link_write(link);
    link_flush(link);
    return 0;
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Link *link = userdata;
    link->in_handler = true;
    int r = link_handle(link, events);
    link->in_handler = false;
    if (r < 0 || link->state == LINK_CLOSED)
        link_end(link, r);
    return 0;
}

static int on_timeout(sd_event_source *source, uint64_t usec, void *userdata) {
    link_end(userdata, -ETIMEDOUT);
    return 0;
}

int link_new(LinkPool *pool, int fd, const Address *local, const Address *remote, bool dialled) {
    Link *link = g_new(Link, 1);
    *link = (Link){
        .pool = pool,
        .state = dialled ? LINK_CONNECTING : LINK_HANDSHAKING,
        .dialled = dialled,
        .local = *local,
        .remote = *remote,
        .fd = fd,
        .events = dialled ? EPOLLOUT : EPOLLIN,
    };
    queue_enter(link_pending_queue(link), &link->pending_entry, link);
    int r = sd_event_add_io(pool->event, &link->io, fd, link->events, on_io, link);
    if (r >= 0)
        r = sd_event_add_time_relative(pool->event, &link->timeout, CLOCK_MONOTONIC, HANDSHAKE_USEC,
                                       20 * MSEC, on_timeout, link);
    if (r < 0)
        link_free(link);
    return r;
}
