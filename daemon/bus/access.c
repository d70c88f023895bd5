/* The checks use this host's replica, which may be behind. So it catches up before a refusal and before a
 * password is first used, and the state machine checks the proofs once more when it applies the request. */
#include "daemon/bus/access.h"

#include "daemon/bus/objects.h"

#define RESERVED_PREFIX "coord."
#define GUARDS_MAX LIMIT_TRANSACTION_OPS
#define RETRIES_MAX 3

/* The passwords that stand in a call's way. */
typedef struct Guards {
    const Password *passwords[GUARDS_MAX + 1];
    const char *names[GUARDS_MAX + 1];
    size_t n;
    uint64_t digest;
    const Pb__Op *unguarded; /* one on an object that exists without a password */
    bool creates_unguarded, writes_unguarded;
} Guards;

static bool op_writes_value(const Pb__Op *op) {
    return op->type == PB__OP__TYPE__KEY_CREATE || op->type == PB__OP__TYPE__KEY_SET ||
           op->type == PB__OP__TYPE__COUNTER_ADD || op->type == PB__OP__TYPE__COUNTER_SET ||
           op->type == PB__OP__TYPE__HOLD_ACQUIRE;
}

static bool op_deletes_subtree(const Pb__Op *op) {
    return op->type == PB__OP__TYPE__KEY_DELETE && op->recursive;
}

static bool op_needs_permission(const Pb__Op *op) {
    return op->type != PB__OP__TYPE__KEY_CHECK;
}

static bool call_has_op(const Call *call, bool (*is_such)(const Pb__Op *op)) {
    for (size_t i = 0; i < call->n_ops; i++)
        if (is_such(&call->ops[i]))
            return true;
    return false;
}

static const Password *op_guard(const State *state, const Pb__Op *op) {
    return op->kind == PB__KIND__NONE ? NULL : state_guard(state, op->kind, op->name);
}

/* A sequential key is new whatever exists under the name that it extends. */
static const Password *op_own_guard(const State *state, const Pb__Op *op) {
    if (!op->sequential)
        return op_guard(state, op);
    g_autofree char *parent = g_path_get_dirname(op->name);
    return state_guard(state, op->kind, parent);
}

static void guards_add(Guards *guards, const Password *password, const char *name) {
    for (size_t i = 0; i < guards->n; i++)
        if (guards->passwords[i] == password)
            return;
    if (guards->n > GUARDS_MAX)
        return;
    guards->names[guards->n] = name;
    guards->passwords[guards->n++] = password;
    guards->digest = guards->digest * 1000003 + password->revision;
}

/* Those beneath the keys that the call deletes, as far as one request may reach. */
static void guards_add_subtrees(const Call *call, Guards *guards) {
    const State *state = bus_state(call->bus);
    size_t n_keys = 0;
    for (const Pb__Op *op = call->ops; op < call->ops + call->n_ops; op++) {
        const Object *key = NULL;
        while (op_deletes_subtree(op) && n_keys++ < LIMIT_KEYS_CHANGED &&
               (key = state_key_below(state, op->name, key ? key->name : NULL, true)))
            if (key->password)
                guards_add(guards, key->password, key->name);
    }
}

static void guards_find(const Call *call, Guards *guards) {
    const State *state = bus_state(call->bus);
    guards->n = guards->digest = 0;
    guards->unguarded = NULL;
    guards->creates_unguarded = guards->writes_unguarded = false;
    for (const Pb__Op *op = call->ops; op < call->ops + call->n_ops; op++) {
        /* An owner proved its right to set its hold's value when it took the hold. */
        if (op->type == PB__OP__TYPE__KEY_CHECK || op->type == PB__OP__TYPE__HOLD_SET_VALUE)
            continue;
        const Password *password = op_own_guard(state, op);
        if (password)
            guards_add(guards, password, op->name);
        if (!call->options.password)
            continue;
        if (password)
            continue;
        bool exists = !op->sequential && state_object(state, op->kind, op->name);
        if (exists)
            guards->unguarded = op;
        guards->writes_unguarded |= op_writes_value(op);
        guards->creates_unguarded |= op_writes_value(op) && !exists;
    }
}

static void on_caught_up(void *userdata, const Pb__Result *result) {
    Call *call = userdata;
    call->access.fresh = true;
    if (result->status != PB__RESULT__STATUS__OK)
        sd_bus_error_set(&call->access.refusal, status_error_name(result->status), result->message);
    call_resume(call);
}

static int access_catch_up(Call *call) {
    if (call->access.fresh)
        return ACCESS_GRANTED;
    /* The client's own earlier writes count too. */
    if (call->client->n_running == 0) {
        call->access.waiting = true;
        node_read(call->bus->node, on_caught_up, call);
    }
    return ACCESS_PENDING;
}

static int check_passwords(Call *call, const Guards *guards, sd_bus_error *error) {
    const char *password = call->options.password;
    bool settled = !password || (guards->n > 0 && !guards->creates_unguarded);
    for (size_t i = 0; i < guards->n && settled; i++)
        settled = password && password_recall(call, guards->passwords[i]) == PROOF_RIGHT;
    if (!settled && access_catch_up(call) == ACCESS_PENDING)
        return ACCESS_PENDING;

    if (guards->n > GUARDS_MAX)
        return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED,
                                 "Over %d passwords guard these keys. Change fewer at once.", GUARDS_MAX);
    for (size_t i = 0; i < guards->n; i++) {
        if (!password)
            return sd_bus_error_setf(error, API_ERROR_READ_ONLY,
                                     "A password guards the %s '%s'. Give the password, or use force.",
                                     kind_word(call->kind), guards->names[i]);
        Proof proof = password_recall(call, guards->passwords[i]);
        if (proof == PROOF_UNKNOWN)
            return password_verify(call, guards->passwords[i], error);
        if (proof == PROOF_WRONG)
            return sd_bus_error_setf(error, API_ERROR_WRONG_PASSWORD,
                                     "That is not the password of the %s '%s'. Check it, or use force.",
                                     kind_word(call->kind), guards->names[i]);
    }
    return ACCESS_GRANTED;
}

static int check_op(Call *call, const Pb__Op *op) {
    /* No password is asked of a check, so none has been proved. */
    bool guarded = op_needs_permission(op) && op_own_guard(bus_state(call->bus), op);
    call->access.may_write |= !guarded;
    if (call->client->trusted)
        return ACCESS_GRANTED;

    const char *kind = op->type == PB__OP__TYPE__ID_RESERVE ? "id" : kind_word(op->kind);
    const char *name = op->name;
    char component[LIMIT_PATH_BYTES + 1];
    if (op->kind == PB__KIND__KEY) {
        g_strlcpy(component, op->name + 1, strcspn(op->name + 1, "/") + 1);
        name = component;
    }
    if (call->options.force && polkit_require(call, ACTION_OVERRIDE, kind, name) == ACCESS_PENDING)
        return ACCESS_PENDING;
    if (g_str_has_prefix(name, RESERVED_PREFIX))
        return polkit_require(call, ACTION_MANAGE, kind, name);
    if (call->options.force)
        return ACCESS_GRANTED;
    return polkit_require(call, guarded ? ACTION_WRITE_WITH_PASSWORD : ACTION_WRITE, kind, name);
}

static int check_ops(Call *call) {
    call->access.may_write = false;
    /* Even a transaction that only checks is written to every host's disk. */
    if (!call_has_op(call, op_needs_permission))
        return check_op(call, &call->ops[0]);
    int r = ACCESS_GRANTED;
    for (size_t i = 0; i < call->n_ops && r == ACCESS_GRANTED; i++)
        if (op_needs_permission(&call->ops[i]))
            r = check_op(call, &call->ops[i]);
    return r;
}

static int check_guards(Call *call, Guards *guards, sd_bus_error *error) {
    int r = check_passwords(call, guards, error);
    if (r == ACCESS_GRANTED && call->options.password && call_has_op(call, op_deletes_subtree)) {
        /* The search is long, so only a caller who may delete the top keys sets it off. */
        if ((r = check_ops(call)) != ACCESS_GRANTED)
            return r;
        guards_add_subtrees(call, guards);
        r = check_passwords(call, guards, error);
    }
    if (r == ACCESS_GRANTED && guards->n == 0 && guards->unguarded && !guards->writes_unguarded)
        return sd_bus_error_setf(error, API_ERROR_WRONG_PASSWORD,
                                 "The %s '%s' has no password. Call again without one.",
                                 kind_word(call->kind), guards->unguarded->name);
    return r;
}

static int check_write(Call *call, sd_bus_error *error) {
    Access *access = &call->access;
    Guards guards;
    guards_find(call, &guards);
    int r = call->options.force ? ACCESS_GRANTED : check_guards(call, &guards, error);
    if (r == ACCESS_GRANTED)
        r = check_ops(call);
    if (r != ACCESS_GRANTED)
        return r;

    const char *new_password = call->new_password;
    if (guards.creates_unguarded || (guards.writes_unguarded && guards.n == 0))
        new_password = call->options.password;
    access->sets_password = new_password && *new_password;
    if (access->sets_password && !access->new_hash)
        return password_hash(call, new_password, error);

    access->guards_digest = guards.digest;
    g_clear_pointer(&access->proofs, g_array_unref);
    if (guards.n > 0 && !call->options.force) {
        access->proofs = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        for (size_t i = 0; i < guards.n; i++)
            g_array_append_vals(access->proofs, &guards.passwords[i]->revision, 1);
    }
    return ACCESS_GRANTED;
}

/* An unanswered call counts as the holds that it may make. */
static int reserve_holds(Call *call, sd_bus_error *error) {
    User *user = call->client->user;
    size_t n_holds = 0;
    for (size_t i = 0; i < call->n_ops; i++)
        n_holds += call->ops[i].hold != NULL;
    if (n_holds == call->n_holds)
        return ACCESS_GRANTED;
    if (user->n_holds + n_holds > LIMIT_HOLDS_PER_USER)
        return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED,
                                 "A user may have %d holds on one host. Release some first.",
                                 LIMIT_HOLDS_PER_USER);
    user->n_holds += n_holds;
    call->n_holds = n_holds;
    return ACCESS_GRANTED;
}

int access_check(Call *call, sd_bus_error *error) {
    if (sd_bus_error_is_set(&call->access.refusal))
        return sd_bus_error_copy(error, &call->access.refusal);
    /* Only an operator may displace a healthy holder (P6). The election's password still applies. */
    bool displaces = call->n_ops > 0 && call->ops[0].type == PB__OP__TYPE__HOLD_MOVE;
    if ((call->manages || displaces) &&
        polkit_require(call, ACTION_MANAGE, "cluster", sd_bus_message_get_member(call->message)) ==
            ACCESS_PENDING)
        return ACCESS_PENDING;
    int r = call->prepare ? call->prepare(call, error) : 0;
    if (r < 0)
        return access_catch_up(call) == ACCESS_PENDING ? ACCESS_PENDING : r;
    if (call->manages)
        call->access.may_write = true;
    if (call->manages || call->n_ops == 0)
        return ACCESS_GRANTED;
    r = reserve_holds(call, error);
    return r < 0 ? r : check_write(call, error);
}

bool access_is_waiting(Client *client) {
    const Call *call = g_queue_peek_head(&client->queued);
    return call && call->access.waiting;
}

bool access_should_retry(Call *call, Pb__Result__Status status) {
    if (status != PB__RESULT__STATUS__READ_ONLY && status != PB__RESULT__STATUS__DENIED &&
        status != PB__RESULT__STATUS__WRONG_PASSWORD)
        return false;
    if (!call->options.password || call->access.retries++ == RETRIES_MAX)
        return false;
    Guards guards;
    guards_find(call, &guards);
    if (!call->options.force)
        guards_add_subtrees(call, &guards);
    return guards.digest != call->access.guards_digest;
}

void access_cancel(Call *call) {
    if (call->access.polkit_slot)
        polkit_cancel(call);
}

void access_clear(Access *access) {
    sd_bus_error_free(&access->refusal);
    sd_bus_slot_unref(access->polkit_slot);
    hash_job_free(access->hash_job);
    g_clear_pointer(&access->permits, g_ptr_array_unref);
    g_clear_pointer(&access->proofs, g_array_unref);
    g_free(access->question);
    g_free(access->new_hash);
}
