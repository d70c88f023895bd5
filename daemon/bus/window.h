/* Flow control towards one client. */
#pragma once

#include "daemon/bus/writer.h"

typedef struct Client Client;

/* dbus-daemon stops reading a sender of which it keeps 64 fds, so they weigh much. */
#define FD_BYTES MIB
/* For an answer that may be large, and whose size is not known until it is made. */
#define PAGE_BYTES MIB

/* Something that waits for room. */
typedef struct Sender {
    GList link;
    GQueue *queue; /* NULL unless it waits */
    size_t bytes;  /* of its next message */
    void (*send)(void *userdata);
    void *userdata;
} Sender;

typedef struct Window {
    size_t backlog_bytes;  /* not known to have been read */
    size_t probed_bytes;   /* the part of the backlog that the probe under way asks about */
    size_t measured_bytes; /* what the last probe left of it */
    size_t forced_bytes;   /* the part that could not wait for room: errors, properties, introspection */
    size_t last_forced_bytes;
    bool deaf; /* too much of that lay unread at the last probe */
    sd_bus_slot *probe;
    sd_event_source *probe_timer;
    uint64_t probe_interval_usec;
    GQueue replies, streams; /* of Sender */
    Sender turn;             /* the client's place among the draining, or among its user's starved */
} Window;

typedef enum Traffic {
    TRAFFIC_REPLY, /* also the signals of holds */
    TRAFFIC_EVENT, /* stops sooner, so that a flooded watcher still gets its replies */
} Traffic;

bool window_has_room(const Client *client, Traffic traffic, size_t bytes);
/* Whether the client's further calls and answers must wait for a later turn of the loop, room or not. */
bool window_must_yield(const Client *client);
/* Sends at once, room or not. */
int window_send(Client *client, Traffic traffic, Writer *writer);
/* For a message that sd-bus sends, or has sent, by itself. */
void window_charge_forced(Client *client, size_t bytes);
/* The call that was just charged for is ours to answer after all. */
void window_refund_forced(Client *client);
/* Whether a call that sd-bus would answer by itself must be refused for now. */
bool window_is_flooded(const Client *client);

/* Runs the sender now or, in order, when there is room or the client has gone. */
void window_queue_reply(Client *client, Sender *sender);
/* Runs the sender soon, in turn with the others, for one message. Does nothing if it already waits. */
void window_queue_stream(Client *client, Sender *sender);
void sender_cancel(Sender *sender);

/* The client has gone, and its streams have been cancelled. */
void window_close(Client *client);
