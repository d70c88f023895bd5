/* A connection that has called us, and the user behind it. */
#pragma once

#include "daemon/bus/window.h"

#include <sys/types.h>

/* What one uid uses on this host, over all its connections. */
typedef struct User {
    uid_t uid;
    size_t n_calls, call_bytes; /* unanswered */
    size_t n_holds, n_watches;
    size_t backlog_bytes;
    GQueue starved; /* of Window.turn: clients that wait for room */
    unsigned polkit_checks, hashes;
    uint64_t guesses_forgiven_usec; /* when its wrong passwords will all have been forgiven */
} User;

typedef enum Turn {
    TURN_READ,
    TURN_WRITE,
} Turn;

struct Client {
    Bus *bus;
    unsigned references;
    sd_bus *connection; /* on which it calls and hears */
    char *name;         /* its unique name on the system bus: polkit's subject, and the end of its life */
    bool gone;

    /* Until the bus has said who it is, `user` is `stranger` and its calls wait. */
    User *user;
    User stranger;
    sd_bus_slot *identify_slot;
    bool trusted; /* skips polkit */
    uint32_t pid;
    char *command;

    GQueue queued; /* of Call: not started yet, in order */
    GQueue parked; /* of Call: waiting for a grant, and in nobody's way */
    size_t n_running;
    Turn turn;           /* of those that run */
    uint64_t last_start; /* counts the calls started */
    bool exclusive;      /* the one that runs allows no other beside it */
    bool advancing;
    Sender advance; /* waits for room to start the next call */

    GTree *permits; /* polkit.c */
    uint64_t permits_generation;
    GArray *proofs; /* password.c */

    GQueue holdings, watchers;
    Window window;
};

User *user_get(Bus *bus, uid_t uid);

/* The client with this unique name, which is made if it is new. NULL if the bus is going away. */
Client *client_get(Bus *bus, const char *name);
Client *client_of(Bus *bus, sd_bus_message *message);
Client *client_ref(Client *client);
void client_unref(Client *client);
/* Ends all that lives by its connection. */
void client_drop(Client *client);

static inline bool client_is_identified(const Client *client) {
    return client->user != &client->stranger;
}

/* The name of its process, or "". */
const char *client_command(Client *client);
Writer client_signal(const Client *client, const char *path, const char *interface, const char *member);
/* Sees each message before sd-bus dispatches it. */
int client_filter(sd_bus_message *message, void *userdata, sd_bus_error *error);
