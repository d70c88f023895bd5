/* Clients' calls, from when they are made to their one answer (P3 and P4). */
#pragma once

#include "tests/sim/world.h"

typedef struct Owner Owner;
typedef struct Call Call;

typedef enum CallType {
    CALL_SUBMIT,
    CALL_READ,
    CALL_RENEW,
    CALL_RELEASE,
} CallType;

struct Call {
    /* From 1. A request carries it as its wall time and as a hold's value, so that events name their cause.
     */
    uint64_t number;
    CallType type;
    Pb__Request *request;
    uint64_t hold; /* that it releases */
    Host *host;
    HostId host_id;
    uint64_t life;
    uint64_t made_usec, made_clock_usec;
    uint64_t floor_revision, floor_id; /* what had certainly happened when it was made */

    bool answered;
    bool orphaned;      /* its daemon died first */
    bool accounted_for; /* its events have been found */
    Pb__Result__Status status;
    uint64_t revision, id;
    int64_t value;
    Owner *owner; /* of the first hold that it made */
};

/* The host must be responsive, and a request may ask for one hold at most. The world owns the call. */
Call *call_submit(Host *host, const Pb__Request *request);
Call *call_read(Host *host);
Call *call_renew(Host *host);
Call *call_release(Host *host, uint64_t hold);
void call_free(Call *call);

/* One operation, by a caller who may write and override. The arguments are fields of Pb__Op. */
Call *call_operation(Host *host, const Pb__Op *op);
#define OP(op_type, ...)                                                                                     \
    ((Pb__Op){                                                                                               \
        .base = PROTOBUF_C_MESSAGE_INIT(&pb__op__descriptor), .type = PB__OP__TYPE__##op_type, __VA_ARGS__})
#define HOLD_SPEC(...)                                                                                       \
    ((Pb__HoldSpec){.base = PROTOBUF_C_MESSAGE_INIT(&pb__hold_spec__descriptor), __VA_ARGS__})
#define CALL(host, op_type, ...) call_operation(host, &OP(op_type, __VA_ARGS__))
#define STATUS(name) PB__RESULT__STATUS__##name

Call *call_find(World *world, uint64_t number); /* or NULL */
bool call_is_over(const Call *call);
/* Neither its answer nor the lack of one rules out an effect. */
bool call_may_take_effect(const Call *call);
const char *call_status_name(Pb__Result__Status status);

void calls_orphan(Host *host);
void calls_check_all_answered(Host *host);
