/* The one ledger that all replicas must report, written down by whichever reports it first. */
#pragma once

#include "tests/sim/call.h"

/* An event, with all that its object says. */
typedef struct Change Change;
struct Change {
    uint64_t revision;
    EventType type;
    Pb__Kind kind;
    const char *name;
    uint64_t value_hash;
    int64_t number; /* the value, read as a number */
    uint64_t version, created_revision, password_revision;
    uint64_t wall_usec; /* so the call that last changed the object */
    bool ephemeral;
    HostId host;
    uint64_t hold, token;

    const Change *previous; /* of the same key, counter or password */
    bool ephemeral_ended,
        job_was_running; /* an ephemeral key is deleted; and its owner still counted on it */
    bool may_have_cause;
    const Call *cause; /* once the model has found it */
};

/* The life of a hold. A revision is 0 until that has happened. */
typedef struct HoldRecord {
    uint64_t id, token;
    Pb__Kind kind;
    const char *name;
    HostId host;
    const Call *call; /* call and op are NULL for /Leader */
    const Pb__Op *op;
    uint64_t queued_revision, granted_revision, revoked_revision, ended_revision;
} HoldRecord;

Ledger *ledger_new(void);
void ledger_free(Ledger *ledger);

/* Each of these checks what a host has just said. */
void ledger_add(Host *host, const Event *event);
void ledger_add_digest(Host *host);
void ledger_add_sequencer(Host *host);
void ledger_add_leader(Host *host, uint64_t token);
void ledger_add_ids(const Call *call, uint64_t first, uint64_t count);

uint64_t ledger_revision(const Ledger *ledger);
uint64_t ledger_term(const Ledger *ledger);
/* Above every ID that a caller has been given. */
uint64_t ledger_id_floor(const Ledger *ledger);
bool ledger_has_cluster(const Ledger *ledger);
Change *ledger_change(const Ledger *ledger, uint64_t revision); /* or NULL */
/* What an object was at a revision, or NULL if it did not exist. */
const Change *ledger_object(const Ledger *ledger, Pb__Kind kind, const char *name, uint64_t revision);
/* The names that objects of a kind have ever had. */
const GPtrArray *ledger_names(const Ledger *ledger, Pb__Kind kind);
/* The revision of a password that the object once had, or 0. */
uint64_t ledger_old_password(const Ledger *ledger, Pb__Kind kind, const char *name);
const HoldRecord *ledger_hold(const Ledger *ledger, uint64_t id); /* or NULL */
const GPtrArray *ledger_holds(const Ledger *ledger);

bool change_equals(const Change *change, const Event *event);
bool change_describes(const Change *change, const Object *object);
bool hold_exists_at(const HoldRecord *hold, uint64_t revision);
bool hold_is_granted_at(const HoldRecord *hold, uint64_t revision);
bool hold_is_in_queue(const HoldRecord *hold, Pb__Kind kind, const char *name);
/* Whether a hold fits beside the holders of its queue. */
bool ledger_has_room(const Ledger *ledger, const Pb__Op *op, uint64_t revision);
bool path_is_below(const char *path, const char *ancestor);
