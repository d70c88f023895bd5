#include "tests/sim/ledger.h"

#include "tests/sim/host.h"
#include "tests/sim/owner.h"

#include <inttypes.h>
#include <xxhash.h>

#define N_OBJECT_KINDS (PB__KIND__KEY + 1)

typedef struct IdRange {
    uint64_t first, end;
} IdRange;

struct Ledger {
    GStringChunk *strings;
    GPtrArray *changes; /* from first_revision on */
    uint64_t first_revision;
    GHashTable *latest[N_OBJECT_KINDS]; /* name -> Change */
    GPtrArray *names[N_OBJECT_KINDS];
    GPtrArray *holds;
    GHashTable *holds_by_id;
    GHashTable *digests, *sequencers; /* by index; by term */
    GArray *id_ranges;
    uint64_t cluster, term, last_token, leader_token, id_floor;
};

Ledger *ledger_new(void) {
    Ledger *ledger = g_new(Ledger, 1);
    *ledger = (Ledger){
        .strings = g_string_chunk_new(1024),
        .changes = g_ptr_array_new_with_free_func(g_free),
        .holds = g_ptr_array_new_with_free_func(g_free),
        .holds_by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
        .digests = g_hash_table_new(NULL, NULL),
        .sequencers = g_hash_table_new(NULL, NULL),
        .id_ranges = g_array_new(false, false, sizeof(IdRange)),
    };
    for (size_t kind = 0; kind < N_OBJECT_KINDS; kind++) {
        ledger->latest[kind] = g_hash_table_new(g_str_hash, g_str_equal);
        ledger->names[kind] = g_ptr_array_new();
    }
    return ledger;
}

void ledger_free(Ledger *ledger) {
    for (size_t kind = 0; kind < N_OBJECT_KINDS; kind++) {
        g_hash_table_unref(ledger->latest[kind]);
        g_ptr_array_unref(ledger->names[kind]);
    }
    g_string_chunk_free(ledger->strings);
    g_ptr_array_unref(ledger->changes);
    g_hash_table_unref(ledger->holds_by_id);
    g_ptr_array_unref(ledger->holds);
    g_hash_table_unref(ledger->digests);
    g_hash_table_unref(ledger->sequencers);
    g_array_unref(ledger->id_ranges);
    g_free(ledger);
}

uint64_t ledger_revision(const Ledger *ledger) {
    return ledger->changes->len > 0 ? ledger->first_revision + ledger->changes->len - 1 : 0;
}

uint64_t ledger_term(const Ledger *ledger) {
    return ledger->term;
}

uint64_t ledger_id_floor(const Ledger *ledger) {
    return ledger->id_floor;
}

bool ledger_has_cluster(const Ledger *ledger) {
    return ledger->cluster != 0;
}

Change *ledger_change(const Ledger *ledger, uint64_t revision) {
    uint64_t i = revision - ledger->first_revision;
    return i < ledger->changes->len ? ledger->changes->pdata[i] : NULL;
}

const Change *ledger_object(const Ledger *ledger, Pb__Kind kind, const char *name, uint64_t revision) {
    const Change *change = g_hash_table_lookup(ledger->latest[kind], name);
    while (change && change->revision > revision)
        change = change->previous;
    return change && change->type != EVENT_DELETED ? change : NULL;
}

const GPtrArray *ledger_names(const Ledger *ledger, Pb__Kind kind) {
    return ledger->names[kind];
}

uint64_t ledger_old_password(const Ledger *ledger, Pb__Kind kind, const char *name) {
    const Change *latest = g_hash_table_lookup(ledger->latest[kind], name);
    for (const Change *change = latest; change; change = change->previous)
        if (change->password_revision != 0 && change->password_revision != latest->password_revision)
            return change->password_revision;
    return 0;
}

const HoldRecord *ledger_hold(const Ledger *ledger, uint64_t id) {
    return g_hash_table_lookup(ledger->holds_by_id, &id);
}

const GPtrArray *ledger_holds(const Ledger *ledger) {
    return ledger->holds;
}

bool path_is_below(const char *path, const char *ancestor) {
    size_t length = ancestor[1] ? strlen(ancestor) : 0;
    return strncmp(path, ancestor, length) == 0 && path[length] == '/' && path[length + 1];
}

bool hold_exists_at(const HoldRecord *hold, uint64_t revision) {
    return hold->queued_revision <= revision &&
           (hold->ended_revision == 0 || revision < hold->ended_revision);
}

bool hold_is_granted_at(const HoldRecord *hold, uint64_t revision) {
    return hold_exists_at(hold, revision) && hold->granted_revision != 0 &&
           hold->granted_revision <= revision;
}

bool hold_is_in_queue(const HoldRecord *hold, Pb__Kind kind, const char *name) {
    return hold->kind == kind && strcmp(hold->name, name) == 0;
}

bool ledger_has_room(const Ledger *ledger, const Pb__Op *op, uint64_t revision) {
    unsigned n_holders = 0;
    for (size_t i = 0; i < ledger->holds->len; i++) {
        const HoldRecord *holder = ledger->holds->pdata[i];
        if (!hold_is_granted_at(holder, revision) || !hold_is_in_queue(holder, op->kind, op->name))
            continue;
        if (op->hold->shared != holder->op->hold->shared ||
            (!op->hold->shared && ++n_holders >= MAX(op->hold->slots, 1)))
            return false;
    }
    return true;
}

bool change_describes(const Change *change, const Object *object) {
    return change->kind == object->kind && strcmp(change->name, object->name) == 0 &&
           change->value_hash == XXH3_64bits(object_value(object), object->value_size) &&
           change->version == object->version && change->created_revision == object->created_revision &&
           change->password_revision == (object->password ? object->password->revision : 0) &&
           change->wall_usec == object->changed_wall_usec && change->ephemeral == object->ephemeral;
}

bool change_equals(const Change *change, const Event *event) {
    return change->type == event->type && change->host == event->host && change->hold == event->hold &&
           change->token == event->token && change_describes(change, event->object);
}

static HoldRecord *add_hold(World *world, const Change *change, uint64_t id, const Call *call) {
    Ledger *ledger = world->ledger;
    REQUIRE(world, !ledger_hold(ledger, id), "the ID of hold %" PRIu64 " is used again", id);
    HoldRecord *hold = g_new(HoldRecord, 1);
    *hold = (HoldRecord){
        id, 0, change->kind, change->name, change->host, call, .queued_revision = change->revision};
    g_ptr_array_add(ledger->holds, hold);
    g_hash_table_insert(ledger->holds_by_id, &hold->id, hold);
    if (change->kind == PB__KIND__LEADER)
        return hold;
    REQUIRE(world, call && call->request, "P4: nobody asked for hold %" PRIu64, id);
    for (size_t i = 0; i < call->request->n_ops; i++)
        if (call->request->ops[i]->hold && g_str_has_prefix(change->name, call->request->ops[i]->name))
            hold->op = call->request->ops[i];
    REQUIRE(world, hold->op, "P4: call %" PRIu64 " did not ask for hold %" PRIu64, call->number, id);
    hold->host = call->host_id;
    return hold;
}

static void grant(World *world, HoldRecord *hold, const Change *change) {
    Ledger *ledger = world->ledger;
    REQUIRE(world, hold->token == 0 && change->token > ledger->last_token,
            "P2: token %" PRIu64 " is not the highest", change->token);
    REQUIRE(world, !hold->op || ledger_has_room(ledger, hold->op, change->revision),
            "P1: hold %" PRIu64 " is granted without a free slot", hold->id);
    for (size_t i = 0; i < ledger->holds->len; i++) {
        const HoldRecord *other = ledger->holds->pdata[i];
        if (other == hold || other->ended_revision != 0 || !hold_is_in_queue(other, hold->kind, hold->name))
            continue;
        REQUIRE(world, hold->op || other->token == 0, "P1: a second leader is appointed");
        /* A host that is leaving is passed over, just before its waiters are withdrawn. */
        bool leaving = hold->op && (other->call->host->may_halt != 0 || other->call->host->id != other->host);
        int lead = hold->op && !world->queues_reordered && !leaving
                       ? other->op->hold->priority - hold->op->hold->priority
                       : -1;
        REQUIRE(world,
                other->token != 0 || lead < 0 ||
                    (lead == 0 && other->queued_revision > hold->queued_revision),
                "hold %" PRIu64 " is granted ahead of hold %" PRIu64, hold->id, other->id);
    }
    hold->token = ledger->last_token = change->token;
    hold->granted_revision = change->revision;
}

static void follow_hold(World *world, const Change *change) {
    HoldRecord *hold = (HoldRecord *)ledger_hold(world->ledger, change->hold);
    if (change->type == EVENT_QUEUED || (!hold && change->type == EVENT_GRANTED))
        hold = add_hold(world, change, change->hold,
                        change->kind == PB__KIND__LEADER ? NULL : call_find(world, change->number));
    REQUIRE(world, hold && hold->ended_revision == 0 && hold->host == change->host,
            "revision %" PRIu64 " is about a hold that is not there", change->revision);
    if (change->type == EVENT_GRANTED)
        grant(world, hold, change);
    if (change->type == EVENT_REVOKED) {
        tally("hold: revoked");
        hold->revoked_revision = change->revision;
    }
    if (change->type == EVENT_RELEASED || change->type == EVENT_WITHDRAWN) {
        REQUIRE(world, (change->type == EVENT_RELEASED) == (hold->token != 0),
                "hold %" PRIu64 " ends as what it is not", hold->id);
        hold->ended_revision = change->revision;
        /* A successor could start now, whether or not there is one. */
        REQUIRE(world, !owners_rely_on(world, hold), "P1: hold %" PRIu64 " ends while its job runs",
                hold->id);
    }
}

static void follow_object(World *world, Change *change) {
    Ledger *ledger = world->ledger;
    change->previous = g_hash_table_lookup(ledger->latest[change->kind], change->name);
    if (!change->previous)
        g_ptr_array_add(ledger->names[change->kind], (char *)change->name);
    g_hash_table_insert(ledger->latest[change->kind], (char *)change->name, change);
    if (change->ephemeral && change->type == EVENT_CREATED) {
        HoldRecord *hold = add_hold(world, change, change->revision, call_find(world, change->wall_usec));
        hold->token = hold->granted_revision = change->revision;
    } else if (change->type == EVENT_DELETED && change->previous && change->previous->ephemeral) {
        HoldRecord *hold = (HoldRecord *)ledger_hold(ledger, change->previous->created_revision);
        change->ephemeral_ended = true;
        hold->ended_revision = change->revision;
        change->job_was_running = owners_rely_on(world, hold);
    }
}

void ledger_add(Host *host, const Event *event) {
    World *world = host->world;
    Ledger *ledger = world->ledger;
    const Object *object = event->object;
    Change *change = ledger_change(ledger, event->revision);
    if (change) {
        REQUIRE(world, change_equals(change, event), "P3: h%u has another event at revision %" PRIu64,
                host->index, event->revision);
        return;
    }
    /* The founder applies the first entry as it starts, and so reports none of its events. */
    if (event->revision < ledger->first_revision)
        return;
    TRACE(host, "applies revision %" PRIu64 ": %s %d '%.40s' hold %" PRIu64 " token %" PRIu64 " %s",
          event->revision, event_type_name(event->type), object->kind, object->name, event->hold,
          event->token, event->host_name ? event->host_name : "");
    if (ledger->changes->len == 0)
        ledger->first_revision = event->revision;
    REQUIRE(world, event->revision == ledger->first_revision + ledger->changes->len,
            "P5: no host has reported the revision before %" PRIu64, event->revision);
    change = g_new(Change, 1);
    *change = (Change){
        .revision = event->revision,
        .type = event->type,
        .kind = object->kind,
        .name = g_string_chunk_insert_const(ledger->strings, object->name),
        .value_hash = XXH3_64bits(object_value(object), object->value_size),
        .number = strtoll((const char *)object_value(object), NULL, 10),
        .version = object->version,
        .created_revision = object->created_revision,
        .password_revision = object->password ? object->password->revision : 0,
        .wall_usec = object->changed_wall_usec,
        .ephemeral = object->ephemeral,
        .host = event->host,
        .hold = event->hold,
        .token = event->token,
    };
    g_ptr_array_add(ledger->changes, change);
    if (change->hold != 0)
        follow_hold(world, change);
    else if (change->kind < N_OBJECT_KINDS)
        follow_object(world, change);
    else if (change->type == EVENT_LEFT)
        tally("member: left");
}

/* Whether a key has always had this value. */
static bool is_consistent(GHashTable *table, uint64_t key, uint64_t value) {
    void *known;
    if (g_hash_table_lookup_extended(table, GSIZE_TO_POINTER(key), NULL, &known))
        return known == GSIZE_TO_POINTER(value);
    return g_hash_table_insert(table, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(value));
}

void ledger_add_digest(Host *host) {
    Ledger *ledger = host->world->ledger;
    /* A founder applies the first entry before it has stored or shown it. */
    if (host->status.applied_index <= 1)
        return;
    if (ledger->cluster == 0)
        ledger->cluster = host->status.cluster;
    REQUIRE(host->world, host->status.cluster == ledger->cluster, "h%u is in a second cluster", host->index);
    REQUIRE(host->world,
            is_consistent(ledger->digests, host->status.applied_index, state_digest(node_state(host->node))),
            "P3: h%u has another state at index %" PRIu64, host->index, host->status.applied_index);
}

void ledger_add_sequencer(Host *host) {
    Ledger *ledger = host->world->ledger;
    if (host->status.term > ledger->term)
        tally("log: sequencer elected");
    ledger->term = MAX(ledger->term, host->status.term);
    REQUIRE(host->world, is_consistent(ledger->sequencers, host->status.term, host->status.sequencer),
            "term %" PRIu64 " has two sequencers", host->status.term);
}

void ledger_add_leader(Host *host, uint64_t token) {
    Ledger *ledger = host->world->ledger;
    REQUIRE(host->world, token >= ledger->leader_token, "P2: h%u leads with an old token", host->index);
    if (token > ledger->leader_token)
        tally("leader: took office");
    ledger->leader_token = token;
}

void ledger_add_ids(const Call *call, uint64_t first, uint64_t count) {
    World *world = call->host->world;
    Ledger *ledger = world->ledger;
    IdRange range = {first, first + count};
    REQUIRE(world, first > 0 && first >= call->floor_id, "P3: ID %" PRIu64 " is below an earlier one", first);
    for (size_t i = 0; i < ledger->id_ranges->len; i++) {
        IdRange other = g_array_index(ledger->id_ranges, IdRange, i);
        REQUIRE(world, range.end <= other.first || other.end <= range.first,
                "P3: ID %" PRIu64 " is given twice", MAX(first, other.first));
    }
    g_array_append_val(ledger->id_ranges, range);
    ledger->id_floor = MAX(ledger->id_floor, range.end);
}
