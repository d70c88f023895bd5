/* The replicated state as its readers see it. Pointers last until the node is next flushed. */
#pragma once

#include "common/limits.h"
#include "daemon/core/address.h"
#include "daemon/core/request.pb-c.h"

#include <glib.h>

/* Random, and never 0. */
typedef uint64_t HostId;

typedef struct State State;

typedef struct Password {
    uint64_t revision; /* at which it was set; no two passwords share one */
    char hash[];       /* as crypt(3) writes it */
} Password;

/* One version of a key, a counter, or the record of a lock's or election's password. It never
 * changes: a write replaces it, so events and snapshots can share it. */
typedef struct Object {
    uint64_t version; /* 1 when created */
    uint64_t created_revision, changed_revision;
    uint64_t created_wall_usec, changed_wall_usec;
    HostId host; /* host and uid: who created it */
    Password *password;
    uint32_t uid;
    uint32_t value_size;
    uint32_t references;
    uint16_t name_size;
    uint8_t kind;   /* Pb__Kind */
    bool ephemeral; /* then the hold whose ID is created_revision keeps it */
    char name[];    /* followed by the value */
} Object;

/* A NUL follows the value. A counter's is its number in decimal. */
const uint8_t *object_value(const Object *object);
int64_t object_number(const Object *object); /* 0 for NULL */

typedef struct Queue Queue;

typedef struct Hold {
    uint64_t id; /* never reused */
    Queue *queue;
    HostId host;
    uint32_t uid, pid;
    char *command;
    GBytes *value;
    uint64_t token;           /* 0 while it waits */
    uint64_t since_wall_usec; /* when it was asked for or, once granted, when it was */
    uint64_t lease_usec, stop_allowance_usec;
    int32_t priority;
    bool persistent, shared;
    bool revoked; /* its token is stale, but it keeps its slot until its owner has had time to stop */
    bool asked;   /* to step down in its own time, by a move or a drain */

    /* Not replicated. */
    GList link;
    uint64_t seen_usec, revoked_usec; /* when this replica applied its creation and its revocation */
    uint64_t expired_in_term;
} Hold;

/* A lock or an election, for as long as it has holds. An ephemeral key's hold has a queue to itself. */
struct Queue {
    Pb__Kind kind;
    char *name;
    uint32_t slots;
    GQueue holders, waiters; /* of Hold */
};

typedef enum Role {
    ROLE_AUTO,
    ROLE_OBSERVER,
    ROLE_WITNESS,
} Role;

/* What a host says of itself. */
typedef struct Profile {
    char name[LIMIT_NAME_BYTES + 1];
    Address addresses[ADDRESSES_MAX]; /* the first is the one that ranks it and is shown */
    size_t n_addresses;
    int32_t priority;
    Role role;
    uint64_t machine; /* a hash of the machine ID */
    uint32_t level;   /* the newest commands that its build can apply */
    char version[32];
} Profile;

typedef enum Presence {
    PRESENCE_ONLINE,
    PRESENCE_SILENT, /* a holder that a new sequencer has not heard yet; shown as online */
    PRESENCE_OFFLINE,
} Presence;

typedef struct Member {
    HostId id;
    Profile profile;
    Presence presence;
    bool drained;
    bool leaving;  /* removed, and listed only until its vote and its holds are gone */
    bool replaced; /* leaving because the same machine came back under a new ID */
    bool stopping; /* its daemon is on its way down */

    uint64_t joined_revision;
    uint64_t key_step; /* the last of Rotation.step that it has carried out */
    uint64_t incarnation, nonce, profile_serial;
    uint64_t last_sequence; /* of its requests */
    GQueue results;         /* of GBytes: the packed results up to last_sequence that it may still need */
    GTree *holds;           /* of Hold, the soonest to expire first */

    /* Not replicated. */
    uint64_t silent_usec;   /* when this replica saw it stop being online */
    uint64_t revoked_index; /* the last entry that revoked one of its holds, or made it leave */
} Member;

typedef enum KeyPhase {
    KEY_PHASE_SETTLED, /* only the new key counts */
    KEY_PHASE_ACCEPT,  /* the old key is in use, and the new one is accepted */
    KEY_PHASE_USE,     /* the other way round */
    N_KEY_PHASES,
} KeyPhase;

/* The latest rotation of the cluster key. */
typedef struct Rotation {
    uint64_t step; /* counts the phases; 0 if there has been none */
    uint8_t key[32];
    bool forced; /* it does not wait for offline hosts */
} Rotation;

KeyPhase rotation_phase(const Rotation *rotation);

typedef enum EventType {
    EVENT_CREATED, /* keys and counters; for locks and elections, the record of a password */
    EVENT_CHANGED, /* also a hold's value, and a member's profile or drain */
    EVENT_DELETED,
    EVENT_QUEUED, /* holds */
    EVENT_GRANTED,
    EVENT_ASKED,
    EVENT_REVOKED,
    EVENT_RELEASED,  /* a granted hold ended, however that came about */
    EVENT_WITHDRAWN, /* a waiting one did */
    EVENT_JOINED,    /* members */
    EVENT_LEFT,
    EVENT_ONLINE,
    EVENT_OFFLINE,
} EventType;

/* Every revision is exactly one event. */
typedef struct Event {
    uint64_t revision;
    EventType type;
    /* Kind, name and value. A deleted object has no value; for a hold, its queue's name and its own
     * value; for a member, its name and address. */
    Object *object;
    /* Holds and members only. */
    HostId host;
    char *host_name;
    uint64_t hold, token;
} Event;

const char *event_type_name(EventType type);

uint64_t state_revision(const State *state);
const Rotation *state_rotation(const State *state);
uint64_t state_size_bytes(const State *state);
/* Equal on all replicas that have applied the same entries. */
uint64_t state_digest(const State *state);

/* The key "/" always exists, and cannot be changed. */
const Object *state_object(const State *state, Pb__Kind kind, const char *name);
/* The next object of a kind in name order. `after` is "" for the first. */
const Object *state_object_after(const State *state, Pb__Kind kind, const char *after);
/* The next child of `parent` or, if `recursive`, descendant: parents first, siblings in name order.
 * `after` is the path of the previous one, which need no longer exist, or NULL. */
const Object *state_key_below(const State *state, const char *parent, const char *after, bool recursive);

/* The password that guards an object, which need not exist: its own or, for a key, that of its nearest
 * ancestor with one. A recursive delete also needs the proof of each password in the subtree. */
const Password *state_guard(const State *state, Pb__Kind kind, const char *name);

const Queue *state_queue(const State *state, Pb__Kind kind, const char *name);
const Queue *state_queue_after(const State *state, Pb__Kind kind, const char *after);
const Hold *state_hold(const State *state, uint64_t id);
/* Also finds a revoked hold, whose token is stale. */
const Hold *state_hold_by_token(const State *state, uint64_t token);

const Member *state_member(const State *state, HostId id);
/* The next member in ID order. `after` is 0 for the first. */
const Member *state_member_after(const State *state, HostId after);
