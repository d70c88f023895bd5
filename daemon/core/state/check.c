/* The form of a request: names, sizes and limits. */
#include "common/names.h"
#include "daemon/core/state/internal.h"

#define SEQUENCE_DIGITS 20
#define COMMAND_BYTES 255
#define HASH_BYTES 255
#define PROOFS_MAX 1024

#define refuse(status, ...) result_fail(result, PB__RESULT__STATUS__##status, __VA_ARGS__)

bool result_fail(Pb__Result *result, Pb__Result__Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    result->status = status;
    result->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return false;
}

const char *kind_name(Pb__Kind kind) {
    static const char *const names[N_KINDS] = {"object", "lock",   "election", "counter",
                                               "key",    "leader", "host"};
    return names[kind];
}

static bool check_name(Pb__Kind kind, const char *name, Pb__Result *result) {
    if (strlen(name) > LIMIT_NAME_BYTES)
        return refuse(LIMIT_EXCEEDED, "The %s's name has %zu bytes; use at most %d.", kind_name(kind),
                      strlen(name), LIMIT_NAME_BYTES);
    const char *problem = name_problem(name);
    return !problem || refuse(INVALID, "That cannot name a %s: %s.", kind_name(kind), problem);
}

static bool check_path(const Pb__Op *op, Pb__Result *result) {
    size_t length = strlen(op->name) + (op->sequential ? SEQUENCE_DIGITS : 0);
    if (length > LIMIT_PATH_BYTES)
        return refuse(LIMIT_EXCEEDED, "The path has %zu bytes; use at most %d.", length, LIMIT_PATH_BYTES);
    g_autofree char *numbered = op->sequential ? g_strconcat(op->name, "0", NULL) : NULL;
    const char *problem = path_problem(numbered ? numbered : op->name);
    if (problem)
        return refuse(INVALID, "That is not a key's path: %s. Write it like /a/b.", problem);
    if (op->sequential && op->type != PB__OP__TYPE__KEY_CREATE)
        return refuse(INVALID, "Only a key that is being created can be sequential.");
    if (length == 1 && op->type != PB__OP__TYPE__KEY_CHECK)
        return refuse(INVALID, "The root of the key tree cannot be changed. Name a key beneath it.");
    return true;
}

static bool check_value(const Pb__Op *op, size_t limit, Pb__Result *result) {
    return op->value.len <= limit ||
           refuse(LIMIT_EXCEEDED, "The value has %zu bytes; use at most %zu.", op->value.len, limit);
}

static bool check_hold(const Pb__HoldSpec *spec, Pb__Result *result) {
    if (!spec->persistent && spec->lease_usec < LIMIT_LEASE_MIN_USEC)
        return refuse(INVALID, "The lease is too short; use at least %d ms.",
                      (int)(LIMIT_LEASE_MIN_USEC / MSEC));
    if (spec->lease_usec > LIMIT_LEASE_MAX_USEC || spec->stop_allowance_usec > LIMIT_LEASE_MAX_USEC)
        return refuse(LIMIT_EXCEEDED, "A lease or stop allowance may be at most a week. For longer, use a "
                                      "persistent hold.");
    if (spec->shared && spec->slots > 1)
        return refuse(INVALID, "A hold is either shared or one of several slots. Drop one of the two.");
    if (strlen(spec->command) > COMMAND_BYTES || !g_utf8_validate(spec->command, -1, NULL))
        return refuse(INVALID, "The holder's command must be UTF-8 of at most %d bytes.", COMMAND_BYTES);
    return true;
}

static bool check_queue(const Pb__Op *op, Pb__Result *result) {
    if (op->kind != PB__KIND__LOCK && op->kind != PB__KIND__ELECTION)
        return refuse(INVALID, "Only locks and elections can be held.");
    return check_name(op->kind, op->name, result);
}

static bool check_op(const Pb__Op *op, Pb__Result *result) {
    if (op->hold && !check_hold(op->hold, result))
        return false;
    switch (op->type) {
    case PB__OP__TYPE__KEY_CREATE:
    case PB__OP__TYPE__KEY_SET:
    case PB__OP__TYPE__KEY_DELETE:
    case PB__OP__TYPE__KEY_CHECK:
        return check_path(op, result) && check_value(op, LIMIT_VALUE_BYTES, result);
    case PB__OP__TYPE__COUNTER_ADD:
    case PB__OP__TYPE__COUNTER_SET:
        return check_name(PB__KIND__COUNTER, op->name, result);
    case PB__OP__TYPE__ID_RESERVE:
        if (op->number < 1)
            return refuse(INVALID, "Reserve at least one ID.");
        return op->number <= LIMIT_IDS_RESERVED ||
               refuse(LIMIT_EXCEEDED, "Reserve at most %d IDs at a time.", LIMIT_IDS_RESERVED);
    case PB__OP__TYPE__HOLD_ACQUIRE:
        if (!op->hold)
            return refuse(INVALID, "A hold needs a lease.");
        return check_queue(op, result) && check_value(op, LIMIT_HOLD_VALUE_BYTES, result);
    case PB__OP__TYPE__HOLD_SET_VALUE:
        return check_value(op, LIMIT_HOLD_VALUE_BYTES, result);
    case PB__OP__TYPE__HOLD_BREAK:
    case PB__OP__TYPE__HOLD_MOVE:
        return check_queue(op, result);
    case PB__OP__TYPE__SET_PASSWORD:
    case PB__OP__TYPE__DELETE:
        if (op->kind == PB__KIND__KEY && op->type == PB__OP__TYPE__SET_PASSWORD)
            return check_path(op, result);
        return op->kind == PB__KIND__COUNTER ? check_name(op->kind, op->name, result)
                                             : check_queue(op, result);
    case PB__OP__TYPE__KEY_ROTATE:
        return op->value.len == sizeof((Rotation){0}).key || refuse(INVALID, "That is not a cluster key.");
    case PB__OP__TYPE__HOLD_RELEASE:
    case PB__OP__TYPE__LEADER_TRANSFER:
    case PB__OP__TYPE__MEMBER_REMOVE:
    case PB__OP__TYPE__MEMBER_DRAIN:
        return true;
    default:
        return refuse(INVALID, "The request has an unknown operation.");
    }
}

bool request_check(const Pb__Request *request, Pb__Result *result) {
    if (request->n_ops == 0)
        return refuse(INVALID, "The transaction has no operations.");
    if (request->n_ops > LIMIT_TRANSACTION_OPS)
        return refuse(LIMIT_EXCEEDED, "The transaction has %zu operations; use at most %d.", request->n_ops,
                      LIMIT_TRANSACTION_OPS);
    if (request->n_proofs > PROOFS_MAX || strlen(request->new_password_hash) > HASH_BYTES)
        return refuse(LIMIT_EXCEEDED, "The request involves too many passwords; split it.");
    size_t size = 0;
    for (size_t i = 0; i < request->n_ops; i++) {
        const Pb__Op *op = request->ops[i];
        if (!check_op(op, result))
            return false;
        if (request->n_ops > 1 && op->type > PB__OP__TYPE__KEY_CHECK)
            return refuse(INVALID, "A transaction can only have operations on keys.");
        size += strlen(op->name) + op->value.len;
    }
    return size <= LIMIT_TRANSACTION_BYTES ||
           refuse(LIMIT_EXCEEDED, "The transaction has %zu bytes; use at most %d MiB.", size,
                  (int)(LIMIT_TRANSACTION_BYTES / MIB));
}

static uint32_t op_level(Pb__Op__Type type) {
    return type == PB__OP__TYPE__KEY_ROTATE ? 2 : 1;
}

/* A replica stops at a command that it does not know, so none is sent while any member would. */
bool request_check_level(const State *state, const Pb__Request *request, Pb__Result *result) {
    uint32_t level = op_level(request->ops[0]->type);
    if (level == 1)
        return true;
    FOREACH_IN_TREE (Member, member, state->members)
        if (member->profile.level < level)
            return refuse(CONFLICT,
                          "%s runs coord %s, which cannot do this. Upgrade or remove that host first.",
                          member->profile.name, member->profile.version);
    return true;
}
