#include "tests/sim/workload.h"

#include "tests/sim/host.h"
#include "tests/sim/ledger.h"
#include "tests/sim/owner.h"
#include "tests/sim/watcher.h"

#define OPS_MAX 4
#define LIVE_OWNERS_MAX 24
#define WATCHERS_MAX 6
#define FLOODS_MAX 3

/* Few names, so that clients collide. "/a-b" sorts between "/a" and its children. */
static const char *const keys[] = {"/a",     "/a",   "/a/x", "/a/x", "/a/y",
                                   "/a/x/z", "/a-b", "/b",   "/b/x", "/q/n"};
static const char *const counters[] = {"c", "d"};
static const char *const locks[] = {"mutex", "mutex", "pool", "rw"};
static const char *const elections[] = {"chair", "mutex"};

/* A request in the making. */
typedef struct Draft {
    Workload *workload;
    World *world;
    Host *host;
    const State *state; /* may be stale, and so may all that is taken from it */
    Pb__Request request;
    Pb__Op ops[OPS_MAX], *op_pointers[OPS_MAX];
    Pb__HoldSpec spec;
    bool has_hold;
    uint64_t proofs[2 * OPS_MAX];
} Draft;

static Pb__Op *add_op(Draft *draft, Pb__Op op) {
    size_t i = draft->request.n_ops++;
    draft->ops[i] = op;
    return draft->op_pointers[i] = &draft->ops[i];
}

static Owner *pick_owner(World *world) {
    GPtrArray *owners = random_percent(world, 80) ? world->live_owners : world->owners;
    return owners->len > 0 ? owners->pdata[random_below(world, owners->len)] : NULL;
}

static HostId pick_member(World *world) {
    return random_percent(world, 85) ? random_host(world)->id : world->ids[random_below(world, world->n_ids)];
}

static const char *pick_name(World *world, Pb__Kind kind) {
    return kind == PB__KIND__KEY       ? RANDOM_OF(world, keys)
           : kind == PB__KIND__COUNTER ? RANDOM_OF(world, counters)
           : kind == PB__KIND__LOCK    ? RANDOM_OF(world, locks)
                                       : RANDOM_OF(world, elections);
}

static Pb__Op *add_named_op(Draft *draft, Pb__Op op, Pb__Kind first_kind, Pb__Kind last_kind) {
    op.kind = random_between(draft->world, first_kind, last_kind);
    op.name = (char *)pick_name(draft->world, op.kind);
    return add_op(draft, op);
}

static void add_hold_spec(Draft *draft, Pb__Op *op) {
    World *world = draft->world;
    op->hold = &draft->spec;
    draft->has_hold = true;
    *op->hold = HOLD_SPEC(.lease_usec = random_scale(
                              world, draft->workload->gentle ? SEC : LIMIT_LEASE_MIN_USEC, 2 * SEC),
                          .pid = 42, .command = "job");
    if (random_percent(world, 50))
        op->hold->stop_allowance_usec = random_scale(world, MSEC, SEC);
}

static void add_version_condition(Draft *draft, Pb__Op *op) {
    const Object *object = state_object(draft->state, op->kind, op->name);
    op->check_version = true;
    op->if_version = object ? object->version : 0;
}

static void change_key(Draft *draft) {
    static uint8_t filler[64 * KIB] = "value";
    World *world = draft->world;
    Pb__Op ops[] = {OP(KEY_CREATE), OP(KEY_CREATE), OP(KEY_SET),  OP(KEY_SET),
                    OP(KEY_DELETE), OP(KEY_DELETE), OP(KEY_CHECK)};
    Pb__Op *op = add_named_op(draft, RANDOM_OF(world, ops), PB__KIND__KEY, PB__KIND__KEY);
    if (op->type == PB__OP__TYPE__KEY_CREATE || op->type == PB__OP__TYPE__KEY_SET) {
        op->value =
            (ProtobufCBinaryData){random_scale(world, 1, draft->workload->value_max_bytes) - 1, filler};
        if (random_percent(world, 15) && !draft->has_hold && world->live_owners->len < LIVE_OWNERS_MAX)
            add_hold_spec(draft, op);
    }
    op->sequential = op->type == PB__OP__TYPE__KEY_CREATE && random_percent(world, 20);
    op->recursive =
        op->type != PB__OP__TYPE__KEY_SET && op->type != PB__OP__TYPE__KEY_CHECK && random_percent(world, 60);
    if (op->type == PB__OP__TYPE__KEY_DELETE && random_percent(world, 10))
        op->name = "/q";
    if (op->type == PB__OP__TYPE__KEY_CHECK ||
        (op->type != PB__OP__TYPE__KEY_CREATE && random_percent(world, 30)))
        add_version_condition(draft, op);
}

static void transact(Draft *draft) {
    for (uint64_t n = random_between(draft->world, 2, OPS_MAX); n > 0; n--)
        change_key(draft);
}

static void count(Draft *draft) {
    World *world = draft->world;
    Pb__Op *op = add_named_op(draft, random_percent(world, 75) ? OP(COUNTER_ADD) : OP(COUNTER_SET),
                              PB__KIND__COUNTER, PB__KIND__COUNTER);
    op->number =
        random_percent(world, 3) ? (int64_t)random_bits(world) : (int64_t)random_below(world, 12) - 2;
    if (random_percent(world, 25)) {
        op->check_number = true;
        op->if_number = object_number(state_object(draft->state, PB__KIND__COUNTER, op->name));
    } else if (random_percent(world, 10)) {
        add_version_condition(draft, op);
    }
}

/* More than a replica applies in one flush, so that other things happen while an entry is half applied. */
static void flood(Draft *draft) {
    static char name[LIMIT_NAME_BYTES + 1];
    memset(name, 'f', LIMIT_NAME_BYTES);
    /* The slowest links would take longer to carry it than any run waits. */
    FOREACH_HOST (host, draft->world)
        if (host->bytes_per_msec < KIB)
            return;
    if (draft->workload->n_floods++ < FLOODS_MAX)
        for (uint64_t n = random_between(draft->world, 100, 400); n > 0; n--)
            CALL(draft->host, COUNTER_ADD, .name = name, .number = 1);
}

static void reserve_ids(Draft *draft) {
    add_op(draft, OP(ID_RESERVE, .number = random_scale(draft->world, 1, 1000)));
}

static void acquire(Draft *draft) {
    World *world = draft->world;
    if (world->live_owners->len >= LIVE_OWNERS_MAX)
        return;
    Pb__Op *op = add_named_op(draft, OP(HOLD_ACQUIRE), PB__KIND__LOCK, PB__KIND__ELECTION);
    add_hold_spec(draft, op);
    op->try_once = random_percent(world, 30);
    if (op->kind == PB__KIND__ELECTION) {
        op->hold->priority = (int32_t)random_below(world, 3) - 1;
        return;
    }
    op->hold->shared = strcmp(op->name, "rw") == 0 && random_percent(world, 65);
    op->hold->slots = strcmp(op->name, "pool") != 0 ? 0 : random_percent(world, 95) ? 2 : 3;
    if (random_percent(world, 10))
        *op->hold = HOLD_SPEC(.persistent = true, .shared = op->hold->shared, .slots = op->hold->slots);
}

static void set_hold_value(Draft *draft) {
    const Owner *owner = pick_owner(draft->world);
    if (!owner || owner->op->type != PB__OP__TYPE__HOLD_ACQUIRE)
        return;
    if (host_is_responsive(owner->host) && random_percent(draft->world, 80))
        draft->host = owner->host;
    add_op(draft, OP(HOLD_SET_VALUE, .id = owner->status.id));
}

static void set_password(Draft *draft) {
    add_named_op(draft, OP(SET_PASSWORD), PB__KIND__LOCK, PB__KIND__KEY);
    if (random_percent(draft->world, 60))
        draft->request.new_password_hash = "$y$changed";
}

static void delete_object(Draft *draft) {
    add_named_op(draft, OP(DELETE), PB__KIND__LOCK, PB__KIND__COUNTER);
}

static void read_state(Draft *draft) {
    call_read(draft->host);
}

static void renew(Draft *draft) {
    call_renew(draft->host);
}

static void watch(Draft *draft) {
    World *world = draft->world;
    if (world->watchers->len == WATCHERS_MAX) {
        watcher_resume(world->watchers->pdata[random_below(world, WATCHERS_MAX)], draft->host);
        return;
    }
    Pb__Kind kind =
        random_percent(world, 40) ? PB__KIND__KEY : random_between(world, PB__KIND__LOCK, PB__KIND__MEMBER);
    bool recursive = kind == PB__KIND__MEMBER || random_percent(world, 50);
    const char *name = kind > PB__KIND__KEY                                 ? ""
                       : kind == PB__KIND__KEY && random_percent(world, 25) ? "/"
                                                                            : pick_name(world, kind);
    watcher_new(draft->host, kind, name, recursive, random_scale(world, 100, 4 * SEC));
}

static void abandon(Draft *draft) {
    Owner *owner = pick_owner(draft->world);
    if (owner && !owner->op->hold->persistent)
        owner_vanish(owner);
}

static void break_hold(Draft *draft) {
    const Owner *owner = pick_owner(draft->world);
    Pb__Op *op = add_named_op(draft, OP(HOLD_BREAK), PB__KIND__LOCK, PB__KIND__ELECTION);
    if (owner && random_percent(draft->world, 40))
        op->id = owner->status.id;
    draft->request.force = random_percent(draft->world, 90);
}

static void move_hold(Draft *draft) {
    HostId target = random_percent(draft->world, 50) ? pick_member(draft->world) : 0;
    add_named_op(draft, OP(HOLD_MOVE, .id = target), PB__KIND__LOCK, PB__KIND__ELECTION);
}

static void transfer_leader(Draft *draft) {
    add_op(draft, OP(LEADER_TRANSFER, .id = pick_member(draft->world)));
}

static void drain(Draft *draft) {
    HostId target = pick_member(draft->world);
    add_op(draft, OP(MEMBER_DRAIN, .id = target, .number = random_percent(draft->world, 35)));
}

static void remove_member(Draft *draft) {
    if (random_percent(draft->world, 30))
        add_op(draft, OP(MEMBER_REMOVE, .id = pick_member(draft->world)));
}

static const struct {
    void (*act)(Draft *draft);
    unsigned weight;
    bool by_operator;
} activities[] = {
    {count, 40},       {change_key, 40},         {transact, 15},       {reserve_ids, 10},
    {acquire, 40},     {read_state, 25},         {renew, 8},           {set_hold_value, 4},
    {set_password, 5}, {delete_object, 4},       {watch, 8},           {abandon, 5},
    {flood, 2},        {break_hold, 6, true},    {move_hold, 5, true}, {transfer_leader, 5, true},
    {drain, 3, true},  {remove_member, 3, true},
};
G_STATIC_ASSERT(G_N_ELEMENTS(activities) <= WORKLOAD_ACTIVITIES_MAX);

static void add_credentials(Draft *draft) {
    World *world = draft->world;
    Pb__Request *request = &draft->request;
    request->uid = random_percent(world, 90) ? 1000 : 1001;
    request->may_write = !random_percent(world, draft->workload->stranger_percent);
    request->force |= random_percent(world, 5);
    for (size_t i = 0; i < request->n_ops; i++) {
        Pb__Op *op = request->ops[i];
        const Owner *owner = random_percent(world, 10) ? pick_owner(world) : NULL;
        op->if_token = owner ? owner->status.token : 0;
        const Password *guard = op->name ? state_guard(draft->state, op->kind, op->name) : NULL;
        if (guard && random_percent(world, 85))
            draft->proofs[request->n_proofs++] = guard->revision;
        else if (guard)
            draft->proofs[request->n_proofs++] = ledger_old_password(world->ledger, op->kind, op->name);
        if (op->name && !guard && !request->new_password_hash && op->type != PB__OP__TYPE__SET_PASSWORD &&
            random_percent(world, draft->workload->stranger_percent / 2))
            request->new_password_hash = "$y$first";
    }
}

static void act(Workload *workload, Host *host) {
    Draft draft = {workload, workload->world, host, node_state(host->node), PB__REQUEST__INIT};
    draft.request.ops = draft.op_pointers;
    draft.request.proofs = draft.proofs;
    draft.request.new_password_hash = NULL;
    size_t i = 0;
    for (unsigned lot = random_below(workload->world, workload->total_weight); lot >= workload->weights[i];
         i++)
        lot -= workload->weights[i];
    activities[i].act(&draft);
    if (draft.request.n_ops == 0)
        return;
    add_credentials(&draft);
    call_submit(draft.host, &draft.request);
}

static void finish_owner(void *owner, uint64_t unused) {
    owner_finish(owner);
}

static void give_owners_habits(Workload *workload) {
    World *world = workload->world;
    while (workload->n_owners_seen < world->owners->len) {
        Owner *owner = world->owners->pdata[workload->n_owners_seen++];
        owner->stop_usec = random_percent(world, 50) ? NEVER : random_scale(world, 100, SEC);
        owner->forgotten = random_percent(world, 30);
        world_plan(world, random_scale(world, 20 * MSEC, 8 * SEC), finish_owner, owner, 0);
    }
}

static void release_strays(Host *host) {
    const State *state = node_state(host->node);
    for (const Queue *queue = NULL;
         (queue = state_queue_after(state, PB__KIND__LOCK, queue ? queue->name : ""));)
        for (const GList *link = queue->holders.head; link; link = link->next) {
            const Hold *hold = link->data;
            if (hold->persistent && hold->host == host->id && !owner_find(host, hold->id) &&
                call_is_over(ledger_hold(host->world->ledger, hold->id)->call))
                node_hold_release(host->node, hold->id, NULL, NULL);
        }
}

static void tick(void *object, uint64_t unused) {
    Workload *workload = object;
    World *world = workload->world;
    if (workload->stopped)
        return;
    give_owners_habits(workload);
    Host *host = random_host(world);
    if (host_is_responsive(host) && (host_is_online(host) || !workload->gentle)) {
        for (uint64_t n = random_percent(world, 5) ? random_scale(world, 2, 24) : 1; n > 0; n--)
            act(workload, host);
        if (random_percent(world, 10))
            release_strays(host);
    }
    world_plan(world, random_below(world, 2 * workload->interval_usec), tick, workload, 0);
}

void workload_start(Workload *workload, World *world, bool gentle) {
    *workload = (Workload){.world = world, .gentle = gentle};
    workload->interval_usec = random_scale(world, 8 * MSEC, 128 * MSEC);
    workload->n_floods = random_percent(world, 15) ? 0 : FLOODS_MAX;
    workload->stranger_percent = random_percent(world, 50) ? 0 : 20;
    workload->value_max_bytes = random_percent(world, 10) ? 32 * KIB : 200;
    for (size_t i = 0; i < G_N_ELEMENTS(activities); i++) {
        /* Leaving activities out lets the rest reach states that the whole mix would keep upsetting. */
        if (i == 0 || (random_percent(world, activities[i].by_operator ? 40 : 80) &&
                       !(gentle && activities[i].by_operator)))
            workload->weights[i] = random_between(world, 1, activities[i].weight);
        workload->total_weight += workload->weights[i];
    }
    tick(workload, 0);
}

void workload_wind_down(Workload *workload) {
    World *world = workload->world;
    workload->stopped = true;
    for (size_t i = 0; i < world->owners->len; i++)
        owner_finish(world->owners->pdata[i]);
    FOREACH_HOST (host, world)
        if (host_is_responsive(host))
            release_strays(host);
}
