/* The replicated state. The same commands give the same state on every host: nothing here may depend on a
 * clock, a setting or an address in memory, except the fields that are marked as not replicated. */
#pragma once

#include "daemon/core/util.h"

/* The commands that this build can apply. Give a new op the next level in op_level(). */
#define STATE_LEVEL 2
#define N_KINDS (PB__KIND__MEMBER + 1)

typedef struct StateHooks {
    void *userdata;
    /* Takes over the event's object and host name. */
    void (*event)(void *userdata, Event *event);
    /* The hold is about to end, or has just begun or changed. */
    void (*hold_touched)(void *userdata, const Hold *hold);
} StateHooks;

struct State {
    uint64_t cluster;
    uint64_t origin; /* the cluster's first ID, which outlasts recover and restore */
    Rotation rotation;
    uint64_t revision, last_id;
    HostId successor;                          /* to whom /Leader is being transferred */
    GArray *removed, *replaced;                /* of HostId: the latest former members */
    GTree *members, *holds;                    /* by ID */
    GTree *objects[N_KINDS], *queues[N_KINDS]; /* by name */

    /* Derived. */
    GTree *grants, *revoked; /* of Hold, by token and by ID */
    GTree *guarding_keys;    /* of Object, by name: the keys that have a password */
    Object *root;
    uint64_t size_bytes, objects_digest, holds_digest;

    /* Not replicated. */
    StateHooks hooks;
    GPtrArray *cursors;
    uint64_t index, now_usec, wall_usec; /* of the command being applied */
    uint64_t work;                       /* grows by about one for each microsecond spent */
    bool members_changed;                /* or /Leader; for the owner to reset */
};

State *state_new(void);
void state_free(State *state);

/* Returns -EAGAIN if `work` passed `work_limit` before the command was through: apply it again later, and
 * what is done is skipped. Returns -EPROTONOSUPPORT for a command that this build does not know. */
int state_apply(State *state, GBytes *command, uint64_t index, uint64_t now_usec, uint64_t work_limit);
/* Starts all timers from now, for a state that was loaded rather than followed. */
void state_restart_clocks(State *state, uint64_t now_usec);

/* The hold behind /Leader, revoked or not. */
const Hold *state_leader(const State *state);
/* Why a host may not come back under this ID, or UNKNOWN if it may. */
Pb__Refusal__Reason state_former_member(const State *state, HostId host);
bool member_may_lead(const Member *member);
/* How long a silent host keeps the hold (lease rule 4). */
uint64_t hold_span_usec(const Hold *hold);

/* Checks what can be checked without the state. On false, the caller frees result->message. */
bool request_check(const Pb__Request *request, Pb__Result *result);
/* Likewise, that every member's build can apply the request. */
bool request_check_level(const State *state, const Pb__Request *request, Pb__Result *result);
/* Returns false, so that a check can end with it. */
bool result_fail(Pb__Result *result, Pb__Result__Status status, const char *format, ...) G_GNUC_PRINTF(3, 4);

void object_unref(Object *object);
uint64_t object_size_bytes(const Object *object);
