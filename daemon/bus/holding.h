/* A hold of this host as its owner has it: its lifetime, and what the owner has been told. Leases and
 * deadlines are the node's. */
#pragma once

#include "daemon/bus/call.h"
#include "daemon/bus/ledger.h"

typedef struct Holding {
    Bus *bus;
    User *user;
    Lifetime lifetime;
    HoldStatus status;
    const char *lost_reason;

    Client *client; /* which gets its signals, or NULL */
    GList client_link;
    bool announced; /* its owner knows its path */
    bool deadlines;
    HoldStatus told; /* by signals */
    GQueue waiters;  /* of Call */

    uint64_t ttl_usec;
    uint64_t expiry_usec; /* the end of its ttl or, while it waits, its timeout; or NEVER */
    sd_event_source *timer;
    sd_event_source *socket; /* our end of its fd */
    size_t slot;             /* in the ledger */
} Holding;

Holding *holding_find(const Bus *bus, uint64_t id);
Holding *holding_new(Bus *bus, User *user, Lifetime lifetime, const HoldStatus *status);
/* For one of the holds that the call's request made. NULL if it has already ended. */
Holding *holding_take(Call *call, uint64_t id);
/* Tells neither the node nor the owner, and leaves the ledger as it is. */
void holding_free(Holding *holding);

void holding_attach(Holding *holding, Client *client);
void holding_lose_client(Holding *holding);
/* Takes our end of its fd. */
int holding_watch_socket(Holding *holding, int fd);
/* Gives it an fd, and returns the owner's end. */
int holding_open_socket(Holding *holding);
/* The owner is about to be told its path. From then on it outlasts a restart of the daemon. */
void holding_record(Holding *holding);
/* The owner has been told its path, and `told_grant` if also its token. Signals follow. */
void holding_announce(Holding *holding, bool told_grant);
void holding_set_expiry(Holding *holding, uint64_t usec);
void holding_restart_ttl(Holding *holding);

/* Held, with its deadline still ahead. */
bool holding_is_held(const Holding *holding);
/* Forgets it, after telling any owner why. The caller tells the node. */
void holding_end(Holding *holding, const char *reason);
void holding_release(Holding *holding);

/* From the node. */
void holdings_update(Bus *bus, const HoldStatus *status);
void holdings_see_event(Bus *bus, const Event *event);
void holdings_see_leader(Bus *bus);

const char *hold_state_name(HoldState state);

/* ---- restore.c ---- */

/* Takes back the holds in the ledger whose owners may still live. The bus must be connected. */
void holdings_restore(Bus *bus);

/* ---- acquire.c: the calls that make holds, and those that wait for a grant ---- */

/* Gives the op the hold that the call's options describe. */
int acquire_decode(Call *call, Pb__Op *op, sd_bus_error *error);
/* Answers for a request that made one hold: with its path, and an fd if wanted, once it is queued; */
void acquire_answer_queued(Call *call, const Pb__Result *result);
/* likewise with its token too, once it is granted; */
void acquire_answer_granted(Call *call, const Pb__Result *result);
/* and with only its token. */
void acquire_answer_token(Call *call, const Pb__Result *result);
/* Parks the call until hold call->number is granted or lost, and answers with the token. */
void acquire_wait(Call *call);
