/* What several verbs ask of the daemon. Functions that return int return a status. */
#pragma once

#include "cli/call.h"

/* A kind of named object. */
typedef struct Kind {
    const char *name, *prefix, *interface;
} Kind;

extern const Kind kind_lock, kind_election, kind_counter, kind_key;

/* `choices` are the kinds that may be named, as for parse_choice(). */
int kind_parse(const char *text, const char *choices, const Kind **ret_kind);
int kind_check_name(const Kind *kind, const char *name);
/* A call on a lock, election or counter. For a key, it is on /Keys and starts with the path. */
Call kind_call(const Kind *kind, const char *name, const char *member, bool changes);

/* Cluster.Status, with the members in name order. */
int query_status(json_object **ret_status);

/* The voters in a status, as last agreed. */
typedef struct Majority {
    unsigned n_voters, n_online, n_needed;
    unsigned n_spare; /* how many more may fail */
} Majority;

Majority status_majority(json_object *status);

/* Appends every page of Cluster.ListHolds to `holds`. `kind` and `name` may be NULL. */
int query_holds(const char *kind, const char *name, bool stale, json_object *holds);
/* Appends an object with "name" and "value" for each counter. */
int query_counters(bool stale, json_object *counters);

/* Pages through the keys below a key. */
typedef struct KeyPager {
    const char *path;
    bool recursive, stale;
    bool values; /* ListValues rather than List */
    char *after; /* NULL before the first page, and empty after the last */
} KeyPager;

void key_pager_clear(KeyPager *pager);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeyPager, key_pager_clear)
bool key_pager_has_more(const KeyPager *pager);
/* Leaves the reply at its first argument, the page. */
int key_pager_next(KeyPager *pager, Call *ret_call);
