/* Serving clients from any host: writes (forward.c), reads and renewals (reads.c), and the sequencer's
 * end of both (sequencer.c). */
#pragma once

#include "daemon/core/raft/raft.h"

/* A call that awaits its reply. */
typedef struct Pending {
    NodeReply reply;
    void *userdata;
    uint64_t since_usec; /* 0 until the first flush after it was made */
    uint64_t number;     /* of the request or the Ask; 0 until it is sent */
    GBytes *bytes;       /* a write's request, or a ready result */
    uint64_t sent_usec;  /* when a write was first sent */
    uint64_t index;      /* a read waits until this is applied */
} Pending;

Pending *pending_add(Node *node, GQueue *queue, NodeReply reply, void *userdata);
void pending_free(void *pending);
/* Fails the calls at the head of a queue that have waited too long. Returns the bytes that they held. */
uint64_t pending_expire(Node *node, GQueue *queue, bool writes);
/* Replies at the next flush. */
void reply_later(Node *node, NodeReply reply, void *userdata, const Pb__Result *result);
void replies_flush(Node *node);

typedef struct Requests {
    GQueue unsent, sent, ready; /* of Pending */
    uint64_t unsent_bytes, sent_bytes;
    uint64_t last_sequence;
    uint64_t resend_usec, patience_usec;
    uint64_t epoch; /* Identity.epoch when they were last sent */
} Requests;

void requests_done(Requests *requests);
/* Replies to the requests that have been applied. */
void requests_deliver(Node *node);
void requests_flush(Node *node);

typedef struct Reads {
    GQueue reads, confirmed; /* of Pending, before and after the sequencer's answer */
    GQueue renewals;         /* of Pending, either way */
    uint64_t last_ask;
    uint64_t resend_usec, epoch;
} Reads;

void reads_done(Reads *reads);
/* Sends a renewal now. */
void reads_renew(Node *node);
void reads_confirm(Node *node, const Pb__Confirm *confirm);
void reads_deliver(Node *node);
void reads_flush(Node *node);

/* What the sequencer knows of a host in this term. */
typedef struct Client {
    HostId host;
    uint64_t incarnation, appended; /* the last of its requests in the log */
    uint64_t renewed_usec;          /* 0 if not in this term */
    uint64_t expired_index;         /* the last entry that ends holds of its */
    uint64_t member_index;          /* the last entry that concerns its membership or presence */
    uint64_t silenced_index;        /* the last entry that calls it silent or offline */
    uint64_t silenced_usec;
    uint64_t registered_index, arrived_usec; /* of its last registration */
    bool turned_away;
    uint64_t leaving_index; /* it must have applied this to know that it is leaving */
    /* The latest renewal that has had its round, but that must wait until the host is on record as online. */
    bool held_back;
    Pb__Ask renewal;
} Client;

typedef struct Sequencer {
    uint64_t term;
    GTree *clients;        /* of Client */
    GArray *asks;          /* those that await a round, oldest first */
    uint64_t serving_usec; /* since when; 0 if not yet */
    uint64_t duties_usec, duties_index;
    uint64_t vacancy_usec, vacancy_index, appointed_index;
    HostId asked;         /* to show that it can fill the vacancy */
    uint64_t joined_usec; /* when the last registration came */
    uint64_t handed_over_usec;
    bool eager; /* a duty waits for an answer, so they run at every flush */
} Sequencer;

void sequencer_init(Sequencer *sequencer);
void sequencer_done(Sequencer *sequencer);
Client *sequencer_client(Node *node, HostId host);
/* Returns the entry's index, or 0 if the log takes none now. */
uint64_t sequencer_propose(Node *node, Pb__Command command);
/* Sees to it that the sequencer's periodic duties run again by then. True if that time has come. */
bool sequencer_due(Node *node, uint64_t when_usec);
void sequencer_receive(Node *node, HostId from, const Pb__Message *message);
void sequencer_flush(Node *node);
