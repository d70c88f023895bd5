/* One method call, from its decoding to its answer. */
#pragma once

#include "daemon/bus/client.h"
#include "daemon/bus/options.h"

typedef struct Call Call;
typedef struct HashJob HashJob;

/* How far authorisation has come. */
typedef struct Access {
    bool waiting;         /* for the node, polkit or a hash; the call must not be freed meanwhile */
    bool fresh;           /* the replica has caught up since the call came */
    sd_bus_error refusal; /* what the wait ended in */
    GateTicket ticket;

    GPtrArray *permits; /* polkit's yeses */
    char *question;     /* the permit that is being asked for */
    sd_bus_slot *polkit_slot;
    uint64_t polkit_check, polkit_generation;
    bool challenged; /* polkit would allow it after a prompt */

    HashJob *hash_job;
    char *new_hash;

    /* For the request. */
    bool may_write, sets_password;
    GArray *proofs;
    uint64_t guards_digest;
    unsigned retries;
} Access;

struct Call {
    Bus *bus;
    Client *client;
    sd_bus_message *message;

    /* What the decoder fills in. Each function is optional. */
    Pb__Kind kind; /* kind and name: the object that is addressed */
    char *name;
    bool ends_in_slash; /* as it was given */
    Options options;
    Turn turn;
    Pb__Op *ops;
    size_t n_ops;
    Pb__HoldSpec hold_spec; /* of each hold that it makes */
    bool wants_fd;
    bool manages;             /* needs org.coord.manage */
    const char *new_password; /* of SetPassword */
    const char *text;         /* a string argument */
    uint64_t number;          /* a number argument, or a hold's ID */
    uint64_t token;
    char **peers;        /* its strings are in the message */
    size_t answer_bytes; /* if the answer is large */
    /* Looks things up in the replica, in turn and with the caller known. If it fails, it runs once more
     * after the replica has caught up. */
    int (*prepare)(Call *call, sd_bus_error *error);
    /* Instead of submitting `ops` or, if there are none, confirming a read. Leads to call_done(). */
    void (*start)(Call *call);
    /* After success. It must end or park the call. A read has no result. The default is an empty reply. */
    void (*answer)(Call *call, const Pb__Result *result);
    /* The client of a parked call has gone. It must end the call. */
    void (*abort)(Call *call);

    /* What an answer keeps while it waits. */
    char *created_path;
    uint64_t revision;
    bool acquires; /* the caller learns of the hold only by this call's answer */
    bool wants_path, repeated;
    uint64_t timeout_at_usec;
    GList wait_link;

    GList bus_link, client_link;
    GQueue *client_queue;
    bool running;
    uint64_t start_number;
    size_t bytes, n_holds; /* charged to its user */
    Sender sender;
    Access access;
};

typedef int (*CallDecoder)(Call *call, sd_bus_message *message, sd_bus_error *error);
int call_accept(Bus *bus, sd_bus_message *message, CallDecoder decode, sd_bus_error *error);

/* Defines the sd-bus handler `name`. The body that follows is its CallDecoder. */
#define CALL_HANDLER(name)                                                                                   \
    int name(sd_bus_message *message, void *userdata, sd_bus_error *error);                                  \
    static int name##_decode(Call *call, sd_bus_message *message, sd_bus_error *error);                      \
    int name(sd_bus_message *message, void *userdata, sd_bus_error *error) {                                 \
        return call_accept(userdata, message, name##_decode, error);                                         \
    }                                                                                                        \
    static int name##_decode(Call *call, sd_bus_message *message, sd_bus_error *error)

/* Without the flag, sd-bus would ask the bus for the caller's capabilities, and block. */
#define METHOD(member, arguments, results, handler)                                                          \
    SD_BUS_METHOD_WITH_ARGS(member, SD_BUS_ARGS(arguments), SD_BUS_RESULT(results), handler,                 \
                            SD_BUS_VTABLE_UNPRIVILEGED)

/* ---- For decoders ---- */

/* Makes the call a write. The op has the call's kind and name, and the conditions among `options`. The
 * pointer lasts until the next op is added. */
Pb__Op *call_add_op(Call *call, Pb__Op__Type type, const Options *options);
/* Makes the call a read, which `answer` serves from the replica. */
int call_read(Call *call, void (*answer)(Call *call, const Pb__Result *result));
/* Reads a key's path into the call's kind and name. */
int call_read_path(Call *call, sd_bus_error *error);
int call_set_name(Call *call, Pb__Kind kind, const char *name, sd_bus_error *error);
/* Reads a string argument of at most `max_bytes`. `what` names it in the error. */
int call_read_text(Call *call, const char *what, size_t max_bytes, const char **ret_text,
                   sd_bus_error *error);
int call_read_options(Call *call, unsigned allowed, sd_bus_error *error);

/* ---- While it runs ---- */

/* A NodeReply. */
void call_done(void *userdata, const Pb__Result *result);
/* Lets the client's later calls go on. */
void call_park(Call *call, void (*abort)(Call *call));
/* Runs call->answer, with no result, once the client has room for call->answer_bytes. */
void call_answer_when_room(Call *call);
/* Authorisation has stopped waiting. */
void call_resume(void *userdata);

/* ---- Ending it; these free the call ---- */

void call_send(Call *call, Writer *reply);
/* For numbers and object paths. */
#define call_reply(call, ...)                                                                                \
    do {                                                                                                     \
        Writer reply_ = writer_for_reply((call)->message);                                                   \
        writer_append(&reply_, __VA_ARGS__);                                                                 \
        call_send((call), &reply_);                                                                          \
    } while (0)
void call_fail(Call *call, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);
void call_free(Call *call);

/* ---- For client.c ---- */

/* The client's user is now known. */
void calls_admit(Client *client);
/* The client has gone. Calls that the node has are left to finish. */
void calls_abort(Client *client);

const char *status_error_name(Pb__Result__Status status);
