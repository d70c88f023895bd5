#include "tests/sim/predict.h"

#include <inttypes.h>
#include <xxhash.h>

#define TYPE(name) PB__OP__TYPE__##name

typedef struct Trial {
    const Call *call;
    const Pb__Request *request;
    const Ledger *ledger;
    uint64_t revision;
    Prediction *prediction;
} Trial;

static void may_refuse(Trial *trial, bool condition, Pb__Result__Status status) {
    trial->prediction->refusals |= (uint32_t)condition << status;
}

static void refuse(Trial *trial, bool condition, Pb__Result__Status status) {
    may_refuse(trial, condition, status);
    trial->prediction->must_refuse |= condition;
}

static const Change *look_up(const Trial *trial, Pb__Kind kind, const char *name) {
    for (size_t i = trial->prediction->n_changes; i > 0; i--) {
        const Change *change = &trial->prediction->changes[i - 1];
        if (change->kind == kind && strcmp(change->name, name) == 0)
            return change->type == EVENT_DELETED ? NULL : change;
    }
    return ledger_object(trial->ledger, kind, name, trial->revision);
}

/* The revision of the password that guards an object, or 0. */
static uint64_t find_guard(const Trial *trial, Pb__Kind kind, const char *name) {
    const Change *object = look_up(trial, kind, name);
    if (object && object->password_revision != 0)
        return object->password_revision;
    if (kind != PB__KIND__KEY || strrchr(name, '/') == name)
        return 0;
    g_autofree char *parent = g_path_get_dirname(name);
    return find_guard(trial, kind, parent);
}

static void need_right(Trial *trial, Pb__Kind kind, const char *name) {
    const Pb__Request *request = trial->request;
    uint64_t guard = find_guard(trial, kind, name);
    bool proved = guard > trial->revision;
    for (size_t i = 0; i < request->n_proofs; i++)
        proved |= request->proofs[i] == guard;
    refuse(trial, !request->force && guard != 0 && !proved, STATUS(READ_ONLY));
    refuse(trial, !request->force && guard == 0 && !request->may_write, STATUS(DENIED));
}

static void refuse_late_password(Trial *trial, Pb__Kind kind, const char *name, bool exists) {
    refuse(trial,
           exists && *trial->request->new_password_hash && trial->request->n_proofs == 0 &&
               !find_guard(trial, kind, name),
           STATUS(WRONG_PASSWORD));
}

static void need_version(Trial *trial, const Pb__Op *op, const Change *object) {
    refuse(trial, op->check_version && op->if_version != (object ? object->version : 0), STATUS(CONFLICT));
}

static void need_holding_host(Trial *trial) {
    refuse(trial, trial->call->host->config.profile.role == ROLE_WITNESS, STATUS(INVALID));
}

/* The object as it was, one version on. */
static Change *add_change(Trial *trial, Pb__Kind kind, const char *name) {
    Prediction *prediction = trial->prediction;
    const Change *old = look_up(trial, kind, name);
    size_t i = prediction->n_changes++;
    g_assert(i < PREDICTED_CHANGES_MAX && strlen(name) < sizeof prediction->names[i]);
    Change *change = &prediction->changes[i];
    uint64_t revision = trial->revision + i + 1;
    *change =
        old ? *old : (Change){.kind = kind, .created_revision = revision, .value_hash = XXH3_64bits("", 0)};
    change->name = memcpy(prediction->names[i], name, strlen(name) + 1);
    change->type = old ? EVENT_CHANGED : EVENT_CREATED;
    change->revision = revision;
    change->version++;
    change->wall_usec = trial->call->number;
    return change;
}

static Change *add_named_change(Trial *trial, Pb__Kind kind, const char *name) {
    Change *change = add_change(trial, kind, name);
    if (change->type == EVENT_CREATED && *trial->request->new_password_hash && !find_guard(trial, kind, name))
        change->password_revision = change->revision;
    return change;
}

static void set_number(Change *change, int64_t number) {
    char text[24];
    change->number = number;
    change->value_hash = XXH3_64bits(text, g_snprintf(text, sizeof text, "%" PRId64, number));
}

static void need_parent(Trial *trial, const char *path, bool create) {
    if (strrchr(path, '/') == path)
        return;
    g_autofree char *name = g_path_get_dirname(path);
    const Change *parent = look_up(trial, PB__KIND__KEY, name);
    refuse(trial, parent && parent->ephemeral, STATUS(INVALID));
    refuse(trial, !parent && !create, STATUS(NOT_FOUND));
    if (!parent) {
        need_parent(trial, name, create);
        add_change(trial, PB__KIND__KEY, name);
    }
}

static void write_key(Trial *trial, const Pb__Op *op) {
    bool creates = op->type == TYPE(KEY_CREATE);
    need_parent(trial, op->name, op->recursive || !creates);
    g_autofree char *path =
        op->sequential
            ? g_strdup_printf("%s%020" PRIu64, op->name, trial->revision + trial->prediction->n_changes + 1)
            : g_strdup(op->name);
    const Change *old = look_up(trial, PB__KIND__KEY, path);
    need_right(trial, PB__KIND__KEY, path);
    need_version(trial, op, old);
    refuse_late_password(trial, PB__KIND__KEY, path, old && !creates);
    refuse(trial, old && (creates || op->hold), STATUS(EXISTS));
    if (op->hold)
        need_holding_host(trial);
    Change *change = add_named_change(trial, PB__KIND__KEY, path);
    change->value_hash = XXH3_64bits(op->value.data, op->value.len);
    change->ephemeral |= op->hold != NULL;
}

static void delete_key(Trial *trial, const Pb__Op *op) {
    const GPtrArray *names = ledger_names(trial->ledger, PB__KIND__KEY);
    const Change *key = look_up(trial, PB__KIND__KEY, op->name);
    refuse(trial, !key, STATUS(NOT_FOUND));
    need_version(trial, op, key);
    need_right(trial, PB__KIND__KEY, op->name);
    size_t n_names = names->len + trial->prediction->n_changes;
    for (size_t i = 0; i < n_names; i++) {
        const char *name = i < names->len ? names->pdata[i] : trial->prediction->names[i - names->len];
        const Change *below = path_is_below(name, op->name) ? look_up(trial, PB__KIND__KEY, name) : NULL;
        if (!below)
            continue;
        refuse(trial, !op->recursive, STATUS(CONFLICT));
        if (below->password_revision != 0)
            need_right(trial, PB__KIND__KEY, name);
        add_change(trial, PB__KIND__KEY, name)->type = EVENT_DELETED;
    }
    add_change(trial, PB__KIND__KEY, op->name)->type = EVENT_DELETED;
}

static void check_key(Trial *trial, const Pb__Op *op) {
    const Change *key = look_up(trial, PB__KIND__KEY, op->name);
    refuse(trial, !key && !op->check_version && op->if_token == 0, STATUS(NOT_FOUND));
    need_version(trial, op, key);
}

static void count(Trial *trial, const Pb__Op *op) {
    const Change *old = look_up(trial, PB__KIND__COUNTER, op->name);
    __int128 was = old ? old->number : 0,
             number = op->type == TYPE(COUNTER_ADD) ? was + op->number : op->number;
    need_right(trial, PB__KIND__COUNTER, op->name);
    need_version(trial, op, old);
    refuse_late_password(trial, PB__KIND__COUNTER, op->name, old);
    refuse(trial, op->check_number && op->if_number != was, STATUS(CONFLICT));
    refuse(trial, number != (int64_t)number, STATUS(OVERFLOW));
    set_number(add_named_change(trial, PB__KIND__COUNTER, op->name), (int64_t)number);
}

typedef struct Census {
    unsigned n_holds, n_holders, slots;
    bool has_named; /* the hold that the op names */
} Census;

static Census take_census(const Trial *trial, const Pb__Op *op) {
    const GPtrArray *holds = ledger_holds(trial->ledger);
    Census census = {0};
    for (size_t i = 0; i < holds->len; i++) {
        const HoldRecord *hold = holds->pdata[i];
        if (!hold_exists_at(hold, trial->revision) || !hold_is_in_queue(hold, op->kind, op->name))
            continue;
        census.n_holds++;
        census.n_holders += hold_is_granted_at(hold, trial->revision);
        census.slots = MAX(hold->op->hold->slots, 1);
        census.has_named |= hold->id == op->id;
    }
    return census;
}

static void acquire(Trial *trial, const Pb__Op *op) {
    Census census = take_census(trial, op);
    bool has_waiters = census.n_holds > census.n_holders;
    bool drains_count = op->kind == PB__KIND__ELECTION && trial->call->host->world->queues_reordered;
    need_holding_host(trial);
    need_right(trial, op->kind, op->name);
    refuse_late_password(trial, op->kind, op->name, census.n_holds > 0);
    refuse(trial, census.n_holds > 0 && census.slots != MAX(op->hold->slots, 1), STATUS(CONFLICT));
    if (op->try_once) {
        refuse(trial, !ledger_has_room(trial->ledger, op, trial->revision) || (has_waiters && !drains_count),
               STATUS(BUSY));
        may_refuse(trial, drains_count, STATUS(BUSY));
    }
    if (*trial->request->new_password_hash && census.n_holds == 0 && !look_up(trial, op->kind, op->name))
        add_named_change(trial, op->kind, op->name);
}

static void need_standing(Trial *trial, const HoldRecord *hold) {
    refuse(trial,
           !hold || !hold_exists_at(hold, trial->revision) || hold->revoked_revision - 1 < trial->revision,
           STATUS(STALE_TOKEN));
    /* The revocation of an ephemeral key's hold has no event. */
    may_refuse(trial,
               hold && hold->kind == PB__KIND__KEY &&
                   (hold->call->life != hold->call->host->life || hold->call->host->may_halt),
               STATUS(STALE_TOKEN));
}

static void need_token(Trial *trial, uint64_t token) {
    const Change *grant = token <= trial->revision ? ledger_change(trial->ledger, token) : NULL;
    const HoldRecord *hold =
        grant ? ledger_hold(trial->ledger, grant->hold != 0 ? grant->hold : token) : NULL;
    need_standing(trial, hold && hold->token == token ? hold : NULL);
}

static void set_hold_value(Trial *trial, const Pb__Op *op) {
    const HoldRecord *hold = ledger_hold(trial->ledger, op->id);
    need_standing(trial, hold);
    refuse(trial,
           hold && (hold->host != trial->call->host_id || !hold->call ||
                    hold->call->request->uid != trial->request->uid),
           STATUS(NOT_OWNER));
    refuse(trial, hold && hold->kind == PB__KIND__KEY, STATUS(INVALID));
}

static void set_password(Trial *trial, const Pb__Op *op) {
    const Change *old = look_up(trial, op->kind, op->name);
    bool removes = !*trial->request->new_password_hash;
    refuse(trial, !old && op->kind == PB__KIND__KEY, STATUS(NOT_FOUND));
    need_right(trial, op->kind, op->name);
    if (removes && (!old || old->password_revision == 0))
        return;
    Change *change = add_change(trial, op->kind, op->name);
    change->password_revision = removes ? 0 : change->revision;
    if (!old && op->kind == PB__KIND__COUNTER)
        set_number(change, 0);
    if (removes && op->kind < PB__KIND__COUNTER)
        change->type = EVENT_DELETED;
}

static void delete_object(Trial *trial, const Pb__Op *op) {
    const Change *old = look_up(trial, op->kind, op->name);
    need_right(trial, op->kind, op->name);
    need_version(trial, op, old);
    refuse(trial, take_census(trial, op).n_holds > 0, STATUS(BUSY));
    refuse(trial, !old, STATUS(NOT_FOUND));
    add_change(trial, op->kind, op->name)->type = EVENT_DELETED;
}

static void break_holds(Trial *trial, const Pb__Op *op) {
    Census census = take_census(trial, op);
    refuse(trial, !trial->request->force, STATUS(DENIED));
    refuse(trial, op->id != 0 ? !census.has_named : census.n_holders == 0, STATUS(NOT_FOUND));
}

static void move_holds(Trial *trial, const Pb__Op *op) {
    need_right(trial, op->kind, op->name);
    refuse(trial, take_census(trial, op).n_holds == 0, STATUS(NOT_FOUND));
    may_refuse(trial, true, STATUS(NOT_FOUND));
}

static void reserve_ids(Trial *trial, const Pb__Op *op) {
    refuse(trial, !trial->request->may_write && !trial->request->force, STATUS(DENIED));
}

static void release(Trial *trial, const Pb__Op *op) {
    const HoldRecord *hold = ledger_hold(trial->ledger, op->id);
    refuse(trial, hold && hold_exists_at(hold, trial->revision) && hold->host != trial->call->host_id,
           STATUS(NOT_OWNER));
}

/* Members are not modelled. The directed tests cover these answers. */
static void manage(Trial *trial, const Pb__Op *op) {
    may_refuse(trial, true, STATUS(NOT_FOUND));
    may_refuse(trial, op->type != TYPE(MEMBER_DRAIN), STATUS(CONFLICT));
}

void predict(const Call *call, uint64_t revision, Prediction *ret_prediction) {
    static void (*const rules[])(Trial * trial, const Pb__Op *op) = {
        [TYPE(KEY_CREATE)] = write_key,      [TYPE(KEY_SET)] = write_key,
        [TYPE(KEY_DELETE)] = delete_key,     [TYPE(KEY_CHECK)] = check_key,
        [TYPE(COUNTER_ADD)] = count,         [TYPE(COUNTER_SET)] = count,
        [TYPE(ID_RESERVE)] = reserve_ids,    [TYPE(HOLD_ACQUIRE)] = acquire,
        [TYPE(HOLD_RELEASE)] = release,      [TYPE(HOLD_SET_VALUE)] = set_hold_value,
        [TYPE(HOLD_BREAK)] = break_holds,    [TYPE(HOLD_MOVE)] = move_holds,
        [TYPE(SET_PASSWORD)] = set_password, [TYPE(DELETE)] = delete_object,
        [TYPE(LEADER_TRANSFER)] = manage,    [TYPE(MEMBER_REMOVE)] = manage,
        [TYPE(MEMBER_DRAIN)] = manage,       [TYPE(KEY_ROTATE)] = manage,
    };
    Trial trial = {call, call->request, call->host->world->ledger, revision, ret_prediction};
    ret_prediction->refusals = ret_prediction->n_changes = ret_prediction->must_refuse = 0;
    may_refuse(&trial, call->host->config.max_store_bytes < MIB, STATUS(LIMIT_EXCEEDED));
    may_refuse(&trial, call->host->may_halt != 0, STATUS(NOT_CONFIGURED));
    for (size_t i = 0; i < call->request->n_ops && !ret_prediction->must_refuse; i++) {
        const Pb__Op *op = call->request->ops[i];
        if (op->if_token != 0)
            need_token(&trial, op->if_token);
        rules[op->type](&trial, op);
    }
}
