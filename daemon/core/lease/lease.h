/* Leases: this host's own holds (holds.c), the sequencer's ending of silent hosts' holds (expiry.c), and
 * its filling of /Leader (appoint.c). The numbered rules are in docs/architecture.md. */
#pragma once

#include "daemon/core/request/request.h"

typedef struct Holds {
    GTree *own;            /* by ID */
    GArray *touched;       /* IDs of holds that the state has changed */
    GArray *confirmations; /* those that count once their index is applied */
    GQueue releases;       /* those under way */
    bool reconciled;       /* `own` has been compared with the whole state */
    uint64_t check_usec;   /* no hold changes with time before this */
    uint64_t renew_usec, epoch;
} Holds;

void holds_init(Holds *holds);
void holds_done(Holds *holds);
void holds_touch(Node *node, uint64_t id);
/* A request that was first sent at `sent_usec` has made this hold, and its caller is still there. */
void holds_adopt(Node *node, uint64_t id, uint64_t sent_usec);
void holds_confirm(Node *node, uint64_t sent_usec, uint64_t index);
/* The IDs of all that this host keeps. */
GArray *holds_list(const Node *node);
void holds_flush(Node *node);
void holds_lose_all(Node *node);

/* What a confirmation of the host's renewal must name, or 0 if none may be given yet. */
uint64_t expiry_renewal_index(Node *node, const Client *client);
void expiry_run(Node *node);

void appoint_run(Node *node);
