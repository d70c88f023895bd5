#include "tests/sim/call.h"

#include "tests/sim/host.h"
#include "tests/sim/ledger.h"
#include "tests/sim/model.h"
#include "tests/sim/owner.h"

#include <inttypes.h>

#define ANSWER_MAX_USEC (21 * SEC)

const char *call_status_name(Pb__Result__Status status) {
    return protobuf_c_enum_descriptor_get_value(&pb__result__status__descriptor, status)->name;
}

void call_free(Call *call) {
    if (call->request)
        pb__request__free_unpacked(call->request, NULL);
    g_free(call);
}

Call *call_find(World *world, uint64_t number) {
    return number - 1 < world->calls->len ? world->calls->pdata[number - 1] : NULL;
}

bool call_is_over(const Call *call) {
    return call->answered || call->orphaned;
}

bool call_may_take_effect(const Call *call) {
    return !call->answered || call->status == STATUS(OK) || call->status == STATUS(OUTCOME_UNKNOWN);
}

/* With a sequencer whose disks are stuck, a call may wait for nearly as long as the bus does. */
static void check_answered(void *object, uint64_t unused) {
    Call *call = object;
    Host *host = call->host;
    World *world = host->world;
    if (call_is_over(call))
        return;
    uint64_t since_usec = MAX(call->made_usec, host->stalled_until_usec);
    REQUIRE(world,
            world->now_usec < since_usec + ANSWER_MAX_USEC && !host_lacks_majority_since(host, since_usec),
            "P4: call %" PRIu64 " on h%u has no answer in time", call->number, host->index);
    world_plan(world, 100 * MSEC, check_answered, call, 0);
}

static Call *call_new(Host *host, CallType type) {
    World *world = host->world;
    g_assert(host_is_responsive(host));
    Call *call = g_new(Call, 1);
    *call = (Call){
        .number = world->calls->len + 1,
        .type = type,
        .host = host,
        .host_id = host->id,
        .life = host->life,
        .made_usec = world->now_usec,
        .made_clock_usec = host_clock(host),
        .floor_revision = ledger_revision(world->ledger),
        .floor_id = ledger_id_floor(world->ledger),
    };
    g_ptr_array_add(world->calls, call);
    world_plan(world, 3 * SEC, check_answered, call, 0);
    return call;
}

static void tally_answer(const Call *call) {
    static const char *labels[32];
    if (!labels[call->status])
        labels[call->status] = g_strconcat("answer: ", call_status_name(call->status), NULL);
    tally(labels[call->status]);
    if (call->status == STATUS(OK) && node_peer(call->host->node, call->host->status.sequencer).relayed)
        tally("answer: through a relay");
}

static void check_read(Call *call) {
    Host *host = call->host;
    uint64_t revision = state_revision(node_state(host->node));
    REQUIRE(host->world, revision >= call->floor_revision,
            "P3: read %" PRIu64 " on h%u sees revision %" PRIu64 ", but %" PRIu64 " came before it",
            call->number, host->index, revision, call->floor_revision);
    if (random_percent(host->world, 20))
        model_check_replica(host);
    if (call->type == CALL_RENEW)
        owners_check_renewed(host, call->made_clock_usec);
}

static void on_reply(void *userdata, const Pb__Result *result) {
    Call *call = userdata;
    Host *host = call->host;
    World *world = host->world;
    TRACE(host, "answers call %" PRIu64 ": %s at revision %" PRIu64 " %s", call->number,
          call_status_name(result->status), result->revision, result->message);
    REQUIRE(world, !call_is_over(call), "P4: call %" PRIu64 " is answered twice", call->number);
    REQUIRE(world, result->status == STATUS(OK) || *result->message, "a refusal gives no reason");
    call->answered = true;
    call->status = result->status;
    call->revision = result->revision;
    call->id = result->id;
    call->value = result->number;
    tally_answer(call);

    bool unavailable = call->status == STATUS(NO_QUORUM) || call->status == STATUS(OUTCOME_UNKNOWN);
    REQUIRE(world, !unavailable || !world->harmless || host->faulted,
            "P6: call %" PRIu64 " failed on h%u, which is healthy and has a majority", call->number,
            host->index);
    if (call->type == CALL_SUBMIT) {
        model_check_result(call, result);
        for (size_t i = result->n_holds; i > 0; i--)
            call->owner = owner_new(call, result->holds[i - 1]);
    } else if (call->status == STATUS(OK) && call->type == CALL_RELEASE) {
        REQUIRE(world, !state_hold(node_state(host->node), call->hold),
                "hold %" PRIu64 " outlives its release", call->hold);
    } else if (call->status == STATUS(OK)) {
        check_read(call);
    }
}

static Pb__Request *request_copy(const Pb__Request *request) {
    g_autofree uint8_t *packed = g_malloc(pb__request__get_packed_size(request) + 1);
    return pb__request__unpack(NULL, pb__request__pack(request, packed), packed);
}

static void trace_request(const Call *call) {
    const Pb__Request *request = call->request;
    for (size_t i = 0; i < request->n_ops; i++) {
        const Pb__Op *op = request->ops[i];
        const ProtobufCEnumValue *type =
            protobuf_c_enum_descriptor_get_value(&pb__op__type__descriptor, op->type);
        host_print(call->host, "makes call %" PRIu64 ": %s %d %.40s id %" PRIx64 " number %" PRId64 "%s%s%s",
                   call->number, type ? type->name : "?", op->kind, op->name, op->id, op->number,
                   op->recursive ? " recursive" : "", op->try_once ? " try" : "", op->hold ? " hold" : "");
    }
}

Call *call_submit(Host *host, const Pb__Request *request) {
    Call *call = call_new(host, CALL_SUBMIT);
    call->request = request_copy(request);
    call->request->wall_usec = call->number;
    for (size_t i = 0; i < request->n_ops; i++) {
        Pb__Op *op = call->request->ops[i];
        if ((op->type == PB__OP__TYPE__HOLD_ACQUIRE || op->type == PB__OP__TYPE__HOLD_SET_VALUE) &&
            op->value.len == 0) {
            op->value.data = (uint8_t *)g_strdup_printf("%" PRIu64, call->number);
            op->value.len = strlen((char *)op->value.data);
        }
        host->world->queues_reordered |=
            op->type == PB__OP__TYPE__HOLD_MOVE || op->type == PB__OP__TYPE__MEMBER_DRAIN;
        Host *target = op->type == PB__OP__TYPE__MEMBER_REMOVE ? world_host(host->world, op->id) : NULL;
        if (target)
            target->may_halt |= 1 << NODE_HALT_REMOVED;
    }
    if (host->world->verbose)
        trace_request(call);
    node_submit(host->node, call->request, on_reply, call);
    REQUIRE(host->world, !call->answered, "call %" PRIu64 " is answered before a flush", call->number);
    return call;
}

Call *call_operation(Host *host, const Pb__Op *op) {
    Pb__Request request = PB__REQUEST__INIT;
    request.n_ops = 1;
    request.ops = (Pb__Op **)&op;
    request.may_write = request.force = true;
    return call_submit(host, &request);
}

Call *call_read(Host *host) {
    Call *call = call_new(host, CALL_READ);
    TRACE(host, "makes call %" PRIu64 ": read", call->number);
    node_read(host->node, on_reply, call);
    return call;
}

Call *call_renew(Host *host) {
    Call *call = call_new(host, CALL_RENEW);
    TRACE(host, "makes call %" PRIu64 ": renew", call->number);
    node_renew(host->node, on_reply, call);
    return call;
}

Call *call_release(Host *host, uint64_t hold) {
    Call *call = call_new(host, CALL_RELEASE);
    TRACE(host, "makes call %" PRIu64 ": release %" PRIu64, call->number, hold);
    call->hold = hold;
    node_hold_release(host->node, hold, on_reply, call);
    return call;
}

void calls_orphan(Host *host) {
    for (size_t i = 0; i < host->world->calls->len; i++) {
        Call *call = host->world->calls->pdata[i];
        call->orphaned |= call->host == host && !call->answered;
    }
}

void calls_check_all_answered(Host *host) {
    for (size_t i = 0; i < host->world->calls->len; i++) {
        const Call *call = host->world->calls->pdata[i];
        REQUIRE(host->world, call->host != host || call_is_over(call),
                "P4: h%u halts without answering call %" PRIu64, host->index, call->number);
    }
}
