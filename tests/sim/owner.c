#include "tests/sim/owner.h"

#include "tests/sim/host.h"
#include "tests/sim/ledger.h"

#include <inttypes.h>

#define RETRY_USEC (20 * MSEC)

/* Backwards, so that the owner at hand may retire. */
#define FOREACH_OWNER(owner, world)                                                                          \
    for (Owner *owner = NULL, **next_ = (Owner **)(world)->live_owners->pdata + (world)->live_owners->len;   \
         next_ != (Owner **)(world)->live_owners->pdata && (owner = *--next_);)

Owner *owner_find(Host *host, uint64_t id) {
    FOREACH_OWNER (owner, host->world)
        if (owner->host == host && owner->status.id == id && !owner->gone)
            return owner;
    return NULL;
}

static void retire_if_done(Owner *owner) {
    if (owner->gone && !owner->running)
        g_ptr_array_remove_fast(owner->host->world->live_owners, owner);
}

/* A persistent hold has no deadline, so nothing can stop its job when an operator takes it away. */
static bool is_excused(const Owner *owner) {
    World *world = owner->host->world;
    uint64_t ended_revision = ledger_hold(world->ledger, owner->status.id)->ended_revision;
    if (!owner->op->hold->persistent || ended_revision == 0)
        return false;
    for (size_t i = 0; i < world->calls->len; i++) {
        const Call *call = world->calls->pdata[i];
        const Pb__Op *op = call->request && call->request->n_ops > 0 ? call->request->ops[0] : NULL;
        if (op && op->type == PB__OP__TYPE__HOLD_BREAK && strcmp(op->name, owner->op->name) == 0 &&
            call_may_take_effect(call) && (call->revision == 0 || call->revision >= ended_revision))
            return true;
    }
    return owner->host->may_halt != 0 || owner->host->id != owner->host_id;
}

bool owners_rely_on(World *world, const HoldRecord *hold) {
    FOREACH_HOST (host, world)
        if (host->leading_until_usec > world->now_usec && host->leading_token == hold->token)
            return true;
    FOREACH_OWNER (owner, world)
        if (owner->status.id == hold->id && owner->running && !is_excused(owner))
            return true;
    return false;
}

static void start_job(Owner *owner) {
    World *world = owner->host->world;
    const Pb__Op *op = owner->op;
    unsigned n_running = 0;
    TRACE(owner->host, "starts the job of hold %" PRIu64, owner->status.id);
    FOREACH_OWNER (other, world) {
        if (!other->running || op->type != PB__OP__TYPE__HOLD_ACQUIRE || other->op->kind != op->kind ||
            strcmp(other->op->name, op->name) != 0 || is_excused(other) || is_excused(owner))
            continue;
        bool fits = op->hold->shared ? other->op->hold->shared
                                     : !other->op->hold->shared && ++n_running < MAX(op->hold->slots, 1);
        REQUIRE(world, fits,
                "P1: the job of hold %" PRIu64 " on h%u starts beside that of hold %" PRIu64 " on h%u",
                owner->status.id, owner->host->index, other->status.id, other->host->index);
    }
    tally("hold: job started");
    owner->running = true;
    owner->started_usec = world->now_usec;
}

static void end_job(Owner *owner) {
    if (!owner->running)
        return;
    TRACE(owner->host, "ends the job of hold %" PRIu64, owner->status.id);
    owner->running = false;
    owner->ended_usec = owner->host->world->now_usec;
    deadline_ended(&owner->guard);
    retire_if_done(owner);
}

static bool is_known(const Owner *owner) {
    return owner->life == owner->host->life;
}

static void release(void *object, uint64_t unused) {
    Owner *owner = object;
    Host *host = owner->host;
    if (owner->gone)
        return;
    if (is_known(owner) && !host_is_responsive(host)) {
        world_plan(host->world, RETRY_USEC, release, owner, 0);
        return;
    }
    owner->gone = true;
    retire_if_done(owner);
    if (!is_known(owner))
        return;
    if (random_percent(host->world, 50))
        call_release(host, owner->status.id);
    else
        node_hold_release(host->node, owner->status.id, NULL, NULL);
}

static void obey_terminate(void *object, uint64_t unused) {
    owner_finish(object);
}

static void step_guard(Owner *owner);

static void ring_alarm(void *object, uint64_t unused) {
    Owner *owner = object;
    if ((owner->gone && !owner->running) || host_clock(owner->host) < owner->alarm_usec)
        return;
    owner->alarm_usec = NEVER;
    step_guard(owner);
}

static void step_guard(Owner *owner) {
    Host *host = owner->host;
    World *world = host->world;
    for (DeadlineAction action; (action = deadline_step(&owner->guard, host_clock(host))) != DEADLINE_IDLE;) {
        if (action == DEADLINE_START && !owner->finished)
            start_job(owner);
        if (action == DEADLINE_TERMINATE && owner->stop_usec != NEVER)
            world_plan(world, owner->stop_usec, obey_terminate, owner, 0);
        if (action == DEADLINE_KILL) {
            tally(owner->guard.cause == DEADLINE_CAUSE_EXPIRED ? "hold: job killed by its own guard"
                                                               : "hold: job killed");
            end_job(owner);
        }
        if (action == DEADLINE_RELEASE)
            release(owner, 0);
    }
    /* Anyone may delete an ephemeral key. The model checks that somebody did. */
    bool deleted = owner->op->type != PB__OP__TYPE__HOLD_ACQUIRE &&
                   ledger_hold(world->ledger, owner->status.id)->ended_revision != 0;
    REQUIRE(world,
            !deadline_is_lost(&owner->guard) || !world->harmless || host->faulted || deleted ||
                owner->abandoned,
            "P6: hold %" PRIu64 " is lost on h%u, which is healthy", owner->status.id, host->index);
    if (deadline_next_usec(&owner->guard) < owner->alarm_usec) {
        owner->alarm_usec = deadline_next_usec(&owner->guard);
        world_plan(world, host_delay_until(host, owner->alarm_usec), ring_alarm, owner, 0);
    }
}

/* Lease rules 2 and 6, and P2. */
static void check_status(Host *host, const HoldStatus *before, const HoldStatus *now, uint64_t lease_usec) {
    World *world = host->world;
    uint64_t clock_usec = host_clock(host);
    REQUIRE(world, before->state != HOLD_LOST, "P1: hold %" PRIu64 " is reported after its loss", now->id);
    if (now->state == HOLD_LOST)
        return;
    REQUIRE(world, before->token == 0 || now->token == before->token, "hold %" PRIu64 " changed its token",
            now->id);
    if (now->state == HOLD_WAITING)
        return;
    REQUIRE(world, now->token == ledger_hold(world->ledger, now->id)->token && now->token != 0,
            "P2: hold %" PRIu64 " has a token that it was not granted", now->id);
    REQUIRE(world, now->deadline_usec > clock_usec, "P1: hold %" PRIu64 " is announced past its deadline",
            now->id);
    REQUIRE(world, before->deadline_usec == 0 || before->deadline_usec > clock_usec,
            "P1: hold %" PRIu64 " revives after its deadline", now->id);
    REQUIRE(world, now->deadline_usec >= before->deadline_usec, "the deadline of hold %" PRIu64 " fell",
            now->id);
    REQUIRE(world,
            lease_usec == NEVER ? now->deadline_usec == NEVER : now->deadline_usec <= clock_usec + lease_usec,
            "P1: the deadline of hold %" PRIu64 " does not fit its lease", now->id);
}

static void update(Owner *owner, const HoldStatus *status) {
    Host *host = owner->host;
    const Pb__HoldSpec *spec = owner->op->hold;
    check_status(host, &owner->status, status, spec->persistent ? NEVER : spec->lease_usec);
    if (status->state != owner->status.state) {
        static const char *const names[] = {"hold: waiting", "hold: held", "hold: at risk", "hold: lost"};
        TRACE(host, "%s %" PRIu64, names[status->state], status->id);
        tally(owner->status.state == HOLD_AT_RISK && status->state == HOLD_HELD ? "hold: rescued"
                                                                                : names[status->state]);
    }
    owner->status = *status;
    if (status->state == HOLD_LOST)
        deadline_lost(&owner->guard, host_clock(host));
    else if (status->state != HOLD_WAITING)
        deadline_confirmed(&owner->guard, status->deadline_usec, host_clock(host));
    if (status->asked)
        deadline_asked(&owner->guard);
    step_guard(owner);
}

Owner *owner_new(const Call *call, uint64_t id) {
    Host *host = call->host;
    const Pb__Op *op = ledger_hold(host->world->ledger, id)->op;
    Owner *owner = g_new(Owner, 1);
    *owner = (Owner){
        .host = host,
        .host_id = host->id,
        .op = op,
        .status.id = id,
        .life = host->life,
        .known_clock_usec = host_clock(host),
        .guard = deadline_init(op->hold->stop_allowance_usec),
        .alarm_usec = NEVER,
        .stop_usec = NEVER,
    };
    g_ptr_array_add(host->world->owners, owner);
    g_ptr_array_add(host->world->live_owners, owner);
    HoldStatus status = {.id = id, .state = HOLD_LOST};
    if (!node_hold_status(host->node, id, &status))
        REQUIRE(host->world, !state_hold(node_state(host->node), id), "new hold %" PRIu64 " has no status",
                id);
    update(owner, &status);
    return owner;
}

void owner_finish(Owner *owner) {
    owner->finished = true;
    end_job(owner);
    release(owner, 0);
}

void owner_vanish(Owner *owner) {
    Host *host = owner->host;
    if (owner->gone || !is_known(owner) || !host_is_responsive(host))
        return;
    TRACE(host, "loses the owner of hold %" PRIu64, owner->status.id);
    tally("hold: abandoned");
    owner->gone = owner->abandoned = true;
    node_hold_abandon(host->node, owner->status.id);
    retire_if_done(owner);
    if (!owner->running)
        return;
    deadline_aborted(&owner->guard, host_clock(host));
    step_guard(owner);
}

void owners_hold_changed(Host *host, const HoldStatus *status) {
    if (status->is_leader) {
        HoldStatus before = host->leader_hold.id == status->id ? host->leader_hold : (HoldStatus){0};
        check_status(host, &before, status, host->config.lease_usec);
        host->leader_hold = *status;
        /* A daemon that has taken the hold back answers for it. */
        if (status->state == HOLD_LOST && status->token == host->leading_token &&
            host->leading_life != host->life)
            host->leading_until_usec = 0;
        return;
    }
    Owner *owner = owner_find(host, status->id);
    if (owner && is_known(owner))
        update(owner, status);
}

Host *owners_leader(World *world) {
    FOREACH_HOST (host, world)
        if (host->leading_until_usec > world->now_usec)
            return host;
    return NULL;
}

void owners_check_leader(Host *host) {
    World *world = host->world;
    NodeLeader leader = node_leader(host->node);
    bool led = host->leading_until_usec != 0;
    if (!leader.is_local) {
        /* What runs under an earlier daemon's grant goes on until its deadline. */
        if (!led || host->leading_life != host->life)
            return;
        REQUIRE(world, !world->harmless || host->faulted, "P6: h%u is healthy and stops leading",
                host->index);
        host->leading_until_usec = 0;
        return;
    }
    REQUIRE(world, leader.deadline_usec > host_clock(host), "P1: h%u leads past its deadline", host->index);
    REQUIRE(world, host->config.profile.role != ROLE_WITNESS, "h%u is a witness and leads", host->index);
    FOREACH_HOST (other, world)
        REQUIRE(world, other == host || other->leading_until_usec <= world->now_usec,
                "P1: h%u and h%u both lead", host->index, other->index);
    ledger_add_leader(host, leader.token);
    host->leading_life = host->life;
    host->leading_token = leader.token;
    host->leading_until_usec = world->now_usec + host_delay_until(host, leader.deadline_usec);
}

void owners_check_renewed(Host *host, uint64_t since_clock_usec) {
    FOREACH_OWNER (owner, host->world) {
        HoldStatus status;
        if (owner->host != host || owner->gone || !is_known(owner) ||
            owner->known_clock_usec >= since_clock_usec ||
            !node_hold_status(host->node, owner->status.id, &status) || status.state == HOLD_WAITING ||
            status.state == HOLD_LOST)
            continue;
        REQUIRE(host->world, status.deadline_usec >= since_clock_usec + owner->op->hold->lease_usec,
                "a renewal did not renew hold %" PRIu64, status.id);
    }
}

void owners_restore(Host *host) {
    if (host->id == 0)
        return;
    if (host->leading_until_usec > host->world->now_usec && host->leader_hold.token == host->leading_token &&
        random_percent(host->world, 50)) {
        tally("leader: restored");
        node_hold_restore(host->node, &host->leader_hold);
    }
    FOREACH_OWNER (owner, host->world) {
        if (owner->host_id != host->id || owner->host != host || owner->gone ||
            owner->status.state == HOLD_LOST)
            continue;
        if (owner->op->hold->persistent) {
            owner->life = host->life;
        } else if (!owner->forgotten) {
            TRACE(host, "restores hold %" PRIu64, owner->status.id);
            tally("hold: restored");
            owner->life = host->life;
            node_hold_restore(host->node, &owner->status);
        }
    }
}

void owners_die(Host *host) {
    host->leading_until_usec = 0;
    host->leader_hold = (HoldStatus){0};
    FOREACH_OWNER (owner, host->world)
        if (owner->host == host) {
            owner->gone = true;
            retire_if_done(owner);
            end_job(owner);
        }
}
