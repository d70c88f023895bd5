/* One TCP connection, from the handshake to its end. Private to links.c and link.c.
 *
 * Only the link's own event handlers call the node. Anything else that ends a link shuts its socket down,
 * which wakes the handler. */
#pragma once

#include "daemon/net/chunk.h"
#include "daemon/net/tls.h"
#include "daemon/net/trouble.h"

/* What all links share. Each link enters and removes itself. */
typedef struct LinkPool {
    sd_event *event;
    Node *node;
    TlsContext *tls;
    Troubles *troubles;
    LogLimit log_limit;
    GQueue dials, callers; /* not yet authenticated, the oldest first */
    GHashTable *up;        /* by LinkId */
    GQueue unflushed;
    LinkId last_id;
    uint64_t proved_usec;
} LinkPool;

typedef enum LinkState {
    LINK_CONNECTING,
    LINK_HANDSHAKING,
    LINK_UP,
    LINK_DRAINING, /* it cannot be written, but what the peer sent before it went still counts */
    LINK_FAILED,   /* the node is about to be told */
    LINK_CLOSED,   /* by the node, from within the handler that will free it */
} LinkState;

typedef struct Link {
    LinkPool *pool;
    LinkId id; /* 0 until it is authenticated */
    LinkState state;
    bool dialled;
    bool to_self; /* Peers= usually names this host too */
    bool in_handler;
    Address local, remote;
    int fd;
    uint32_t events;
    sd_event_source *io, *timeout;
    unsigned handshake_reads;
    Tls *tls; /* NULL until there is something to say or to read */
    Inbox inbox;
    Outbox outbox;
    uint64_t received_usec;
    GList pending_entry, unflushed_entry; /* their data is NULL while they are in no queue */
} Link;

/* Takes over `fd`, which is connecting if `dialled`, and else accepted. */
int link_new(LinkPool *pool, int fd, const Address *local, const Address *remote, bool dialled);
/* The node is not told. */
void link_free(Link *link);
void link_send(Link *link, Lane lane, const uint8_t *frame, size_t size);
void link_flush(Link *link);
/* Flushes, then frees it as soon as that is safe. The node is not told. */
void link_close(Link *link);
/* For an authenticated link. Logs the cause; the node is told from the event loop. */
void link_fail(Link *link, const char *cause);
/* Notes why a dial led to no link. */
void link_note_dial_error(LinkPool *pool, const Address *remote, int error);
