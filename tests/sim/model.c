#include "tests/sim/model.h"

#include "tests/sim/predict.h"

#include <inttypes.h>

static Prediction prediction;

static bool is_as_predicted(const Change *actual, const Change *predicted) {
    if (!actual || actual->cause || actual->hold != 0 || actual->type != predicted->type ||
        actual->kind != predicted->kind || strcmp(actual->name, predicted->name) != 0)
        return false;
    return actual->type == EVENT_DELETED ||
           (actual->value_hash == predicted->value_hash && actual->version == predicted->version &&
            actual->created_revision == predicted->created_revision &&
            actual->wall_usec == predicted->wall_usec &&
            actual->password_revision == predicted->password_revision &&
            actual->ephemeral == predicted->ephemeral);
}

/* Would the call, applied after this revision, have succeeded and made the ledger's next changes? */
static bool fits_after(const Call *call, uint64_t revision) {
    const Ledger *ledger = call->host->world->ledger;
    const Change *last = ledger_change(ledger, revision);
    if (last && last->wall_usec == call->number)
        return false;
    predict(call, revision, &prediction);
    for (size_t i = 0; i < prediction.n_changes && !prediction.must_refuse; i++) {
        const Change *predicted = &prediction.changes[i];
        bool found = is_as_predicted(ledger_change(ledger, predicted->revision), predicted);
        /* A subtree may go in any order. */
        for (size_t j = 0; !found && predicted->type == EVENT_DELETED && j < prediction.n_changes; j++)
            found = is_as_predicted(ledger_change(ledger, revision + 1 + j), predicted);
        if (!found)
            return false;
    }
    return !prediction.must_refuse;
}

/* Overwrites the prediction. */
static void account_for(Call *call, uint64_t revision) {
    const Ledger *ledger = call->host->world->ledger;
    uint64_t end = revision + prediction.n_changes;
    /* Deletions just before may be its own, as part of a subtree, or somebody else's. */
    for (uint64_t start = revision; start > call->floor_revision && ledger_change(ledger, start) &&
                                    ledger_change(ledger, start)->type == EVENT_DELETED;
         start--)
        if (fits_after(call, start - 1) && start - 1 + prediction.n_changes == end)
            for (uint64_t i = start; i <= revision; i++)
                ledger_change(ledger, i)->may_have_cause = true;
    call->accounted_for = true;
    while (revision < end)
        ledger_change(ledger, ++revision)->cause = call;
}

static bool are_broken(const Ledger *ledger, const Pb__Op *op, uint64_t before, uint64_t after) {
    const GPtrArray *holds = ledger_holds(ledger);
    for (size_t i = 0; i < holds->len; i++) {
        const HoldRecord *hold = holds->pdata[i];
        bool meant = op->id != 0
                         ? hold->id == op->id
                         : hold_is_granted_at(hold, before) && hold_is_in_queue(hold, op->kind, op->name);
        if (meant && hold_exists_at(hold, after) && hold->revoked_revision - 1 >= after)
            return false;
    }
    return true;
}

/* What the result and the events of holds must be, given the predicted changes. */
static bool result_fits(const Call *call, const Pb__Result *result, uint64_t revision) {
    const Ledger *ledger = call->host->world->ledger;
    const Pb__Op *op = call->request->ops[0];
    uint64_t end = revision + prediction.n_changes;
    const Change *next = ledger_change(ledger, end + 1);
    switch (op->type) {
    case PB__OP__TYPE__HOLD_ACQUIRE:
        return next && result->n_holds == 1 && next->hold == result->holds[0] &&
               ledger_hold(ledger, next->hold)->call == call &&
               ledger_hold(ledger, next->hold)->queued_revision == next->revision &&
               (!op->try_once || next->type == EVENT_GRANTED);
    case PB__OP__TYPE__HOLD_SET_VALUE:
        return result->revision == end + 1 && next->hold == op->id && next->number == (int64_t)call->number;
    case PB__OP__TYPE__HOLD_BREAK:
        return are_broken(ledger, op, revision, result->revision);
    case PB__OP__TYPE__COUNTER_ADD:
    case PB__OP__TYPE__COUNTER_SET:
        return result->revision == end && result->number == prediction.changes[0].number;
    case PB__OP__TYPE__HOLD_RELEASE:
    case PB__OP__TYPE__HOLD_MOVE:
    case PB__OP__TYPE__LEADER_TRANSFER:
    case PB__OP__TYPE__MEMBER_REMOVE:
    case PB__OP__TYPE__MEMBER_DRAIN:
        return true;
    default:
        return result->revision == end;
    }
}

static void check_created(const Call *call, const Pb__Result *result) {
    World *world = call->host->world;
    size_t n_paths = 0, n_holds = 0;
    for (size_t i = 0; i < call->request->n_ops; i++) {
        const Pb__Op *op = call->request->ops[i];
        n_holds += op->hold != NULL;
        if (op->type != PB__OP__TYPE__KEY_CREATE)
            continue;
        bool found = false;
        for (size_t j = 0; j < prediction.n_changes && n_paths < result->n_paths; j++)
            found |= strcmp(prediction.names[j], result->paths[n_paths]) == 0;
        REQUIRE(world, found && g_str_has_prefix(result->paths[n_paths++], op->name),
                "call %" PRIu64 " is told a wrong path", call->number);
    }
    REQUIRE(world, n_paths == result->n_paths && n_holds == result->n_holds,
            "call %" PRIu64 " is told of too many or too few paths or holds", call->number);
}

static void check_success(Call *call, const Pb__Result *result) {
    World *world = call->host->world;
    uint64_t revision = result->revision;
    while (!fits_after(call, revision) || !result_fits(call, result, revision))
        REQUIRE(world, revision-- > call->floor_revision,
                "P3: the success of call %" PRIu64 " fits no moment of it", call->number);
    check_created(call, result);
    account_for(call, revision);
    if (call->request->ops[0]->type == PB__OP__TYPE__ID_RESERVE)
        ledger_add_ids(call, result->id, call->request->ops[0]->number);
}

void model_check_result(Call *call, const Pb__Result *result) {
    Host *host = call->host;
    World *world = host->world;
    if (result->revision == 0) {
        /* It was turned away, or its fate is unknown. model_check_ledger() sees to it that this was true. */
        uint32_t allowed = 1 << STATUS(NOT_CONFIGURED) | 1 << STATUS(NO_QUORUM) |
                           1 << STATUS(OUTCOME_UNKNOWN) | 1 << STATUS(INVALID) | 1 << STATUS(LIMIT_EXCEEDED);
        /* A member's build may be too old for it. */
        if (call->request->n_ops == 1 && call->request->ops[0]->type == PB__OP__TYPE__KEY_ROTATE)
            allowed |= 1 << STATUS(CONFLICT);
        REQUIRE(world, allowed >> result->status & 1, "the result of call %" PRIu64 " has no revision",
                call->number);
        return;
    }
    REQUIRE(world, result->revision >= call->floor_revision,
            "P3: call %" PRIu64 " took effect before it was made", call->number);
    REQUIRE(world, result->revision <= state_revision(node_state(host->node)),
            "call %" PRIu64 " is answered before its host has applied it", call->number);
    REQUIRE(world, call->number < host->last_effect_call || result->revision >= host->last_effect_revision,
            "P4: call %" PRIu64 " overtook call %" PRIu64, call->number, host->last_effect_call);
    host->last_effect_call = call->number;
    host->last_effect_revision = result->revision;
    if (result->status == STATUS(OK)) {
        check_success(call, result);
        return;
    }
    predict(call, result->revision, &prediction);
    REQUIRE(world, prediction.refusals >> result->status & 1,
            "P3: call %" PRIu64 " has no cause to be refused with %s", call->number,
            call_status_name(result->status));
}

static void check_objects(Host *host, Pb__Kind kind) {
    const Ledger *ledger = host->world->ledger;
    const State *state = node_state(host->node);
    const GPtrArray *names = ledger_names(ledger, kind);
    size_t n_objects = 0;
    for (size_t i = 0; i < names->len; i++) {
        const Change *expected = ledger_object(ledger, kind, names->pdata[i], state_revision(state));
        const Object *object = state_object(state, kind, names->pdata[i]);
        REQUIRE(host->world, expected ? object && change_describes(expected, object) : !object,
                "P3: h%u has a wrong '%s' at revision %" PRIu64, host->index, (char *)names->pdata[i],
                state_revision(state));
        n_objects += object != NULL;
    }
    for (const Object *object = NULL; (object = state_object_after(state, kind, object ? object->name : ""));)
        REQUIRE(host->world, n_objects-- > 0, "P3: h%u has an object that was never created", host->index);
}

static size_t count_by_children(const State *state, const char *parent) {
    size_t n = 0;
    for (const Object *child = NULL;
         (child = state_key_below(state, parent, child ? child->name : NULL, false));)
        n += 1 + count_by_children(state, child->name);
    return n;
}

static void check_listing(Host *host) {
    const State *state = node_state(host->node);
    size_t n = 0;
    for (const Object *key = NULL; (key = state_object_after(state, PB__KIND__KEY, key ? key->name : ""));)
        n++;
    REQUIRE(host->world, n == count_by_children(state, "/"), "h%u has keys that no parent lists",
            host->index);
}

static void check_hold(Host *host, const HoldRecord *expected) {
    const State *state = node_state(host->node);
    uint64_t revision = state_revision(state);
    const Hold *hold = state_hold(state, expected->id);
    bool right = !hold_exists_at(expected, revision) == !hold;
    if (hold && right)
        right =
            hold->host == expected->host &&
            hold_is_in_queue(expected, hold->queue->kind, hold->queue->name) &&
            hold->token == (hold_is_granted_at(expected, revision) ? expected->token : 0) &&
            (hold->revoked == (expected->revoked_revision - 1 < revision) || expected->kind == PB__KIND__KEY);
    if (hold && right && expected->op)
        right = hold->lease_usec == expected->op->hold->lease_usec &&
                hold->shared == expected->op->hold->shared &&
                hold->stop_allowance_usec == expected->op->hold->stop_allowance_usec &&
                hold->persistent == expected->op->hold->persistent &&
                hold->uid == expected->call->request->uid;
    REQUIRE(host->world, right, "P3: h%u has a wrong hold %" PRIu64 " at revision %" PRIu64, host->index,
            expected->id, revision);
}

void model_check_replica(Host *host) {
    const GPtrArray *holds = ledger_holds(host->world->ledger);
    for (Pb__Kind kind = PB__KIND__LOCK; kind <= PB__KIND__KEY; kind++)
        check_objects(host, kind);
    check_listing(host);
    for (size_t i = 0; i < holds->len; i++)
        check_hold(host, holds->pdata[i]);
}

static bool is_in_doubt(const Call *call) {
    return call && call->request && !call->accounted_for && call_may_take_effect(call);
}

/* Whether the call could have made this change. If so, `*ret_revision` is where it began. */
static bool could_cause(const Call *call, const Change *change, uint64_t *ret_revision) {
    const Ledger *ledger = call->host->world->ledger;
    for (uint64_t revision = change->revision; revision-- > call->floor_revision;) {
        const Change *first = ledger_change(ledger, revision + 1);
        if (!first || first->cause || first->hold != 0)
            break;
        if (fits_after(call, revision) && revision + prediction.n_changes >= change->revision) {
            *ret_revision = revision;
            return true;
        }
    }
    return false;
}

static void explain_write(World *world, const Change *change) {
    Call *call = call_find(world, change->wall_usec);
    uint64_t revision;
    REQUIRE(world, is_in_doubt(call) && could_cause(call, change, &revision),
            "P4: call %" PRIu64 " must not have caused revision %" PRIu64, change->wall_usec,
            change->revision);
    tally("answer: none or unknown, but it took effect");
    account_for(call, revision);
}

/* A deletion does not name its cause, so any call in doubt that fits will do. */
static void explain_deletion(World *world, const Change *change) {
    uint64_t revision;
    if (change->may_have_cause || (change->ephemeral_ended && !change->job_was_running))
        return;
    for (size_t i = 0; i < world->calls->len; i++)
        if (is_in_doubt(world->calls->pdata[i]) && could_cause(world->calls->pdata[i], change, &revision))
            return;
    world_fail(world, "P4: nothing explains the deletion at revision %" PRIu64, change->revision);
}

void model_check_ledger(World *world) {
    const Ledger *ledger = world->ledger;
    for (int deletions = 0; deletions <= 1; deletions++)
        for (uint64_t revision = 1; revision <= ledger_revision(ledger); revision++) {
            const Change *change = ledger_change(ledger, revision);
            if (change && !change->cause && change->hold == 0 && change->kind <= PB__KIND__KEY &&
                (change->type == EVENT_DELETED) == deletions)
                (deletions ? explain_deletion : explain_write)(world, change);
        }
    const GPtrArray *holds = ledger_holds(ledger);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < holds->len; i++) {
        const HoldRecord *hold = holds->pdata[i];
        REQUIRE(world,
                !hold->call ||
                    (call_may_take_effect(hold->call) && g_hash_table_add(seen, (Call *)hold->call)),
                "P4: call %" PRIu64 " must not have made hold %" PRIu64, hold->call->number, hold->id);
    }
}
