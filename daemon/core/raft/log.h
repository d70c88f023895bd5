/* The tail of the Raft log, in memory, and the records that put it on disk.
 *
 * base_index <= stored <= written <= last_index. Entries up to base_index are committed and forgotten. */
#pragma once

#include "daemon/core/util.h"

/* Five, and one more while a voter is being replaced. */
#define VOTERS_MAX 6

typedef struct Voters {
    uint64_t index; /* of the entry that named them */
    HostId ids[VOTERS_MAX];
    size_t n;
} Voters;

bool voters_have(const Voters *voters, HostId host);
/* False if there are too many, or one is 0 or named twice. */
bool voters_from_ids(const HostId *ids, size_t n, uint64_t index, Voters *ret_voters);

typedef struct Entry {
    uint64_t term;
    GBytes *command;    /* or NULL */
    uint64_t record;    /* the one that holds it, once written */
    uint64_t end_bytes; /* the size of all entries up to and including this one */
} Entry;

typedef struct Log {
    GArray *entries; /* of Entry; the first n_dropped are dead */
    size_t n_dropped;
    GArray *voters; /* of Voters by rising index; the first is in force at base_index */
    uint64_t base_index, base_term, base_bytes;
    uint64_t last_index, written, stored;
    uint64_t next_record;
} Log;

void log_init(Log *log);
void log_done(Log *log);
/* Empties the log, which then continues after a snapshot. */
void log_reset(Log *log, uint64_t index, uint64_t term, const Voters *voters);

const Entry *log_entry(const Log *log, uint64_t index);
/* 0 if the index is outside base_index..last_index. */
uint64_t log_term(const Log *log, uint64_t index);
/* The voters in force at an index, committed or not (§4.1). */
const Voters *log_voters(const Log *log, uint64_t index);
/* The size of the entries after `after`, up to `last`, that are still in memory. */
uint64_t log_bytes(const Log *log, uint64_t after, uint64_t last);
/* The last index up to `index` whose term is at most `term`, or is no longer known. */
uint64_t log_search_back(const Log *log, uint64_t index, uint64_t term);

/* Takes over the reference on `command`. It and `voters` may be NULL. */
void log_append(Log *log, uint64_t term, GBytes *command, const Voters *voters);
bool log_entries_valid(Pb__Entry *const *entries, size_t n_entries);
/* Puts a valid entry at `index`, dropping whatever was there and after. */
void log_put(Log *log, uint64_t index, const Pb__Entry *entry);
/* Forgets entries up to `index`, or as far as they are stored. */
void log_forget(Log *log, uint64_t index);

/* A view of some entries as messages, valid until the log changes. */
typedef struct EntryList {
    Pb__Entry **entries;
    size_t n;
} EntryList;

/* From `first` on, up to `last`: at least one, and then as many as fit in `max_bytes`. g_free() .entries. */
EntryList log_list(const Log *log, uint64_t first, uint64_t last, uint64_t max_bytes);

/* The next record to write, or NULL if all entries are written. */
GBytes *log_make_record(Log *log, uint64_t commit, uint64_t *ret_number);
void log_record_stored(Log *log, uint64_t number);
int log_load_record(Log *log, uint64_t number, const uint8_t *bytes, size_t size, uint64_t *commit);
/* The oldest record that a snapshot at `index` still needs. */
uint64_t log_first_record_after(const Log *log, uint64_t index);
