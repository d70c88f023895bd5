#include "daemon/core/raft/log.h"

/* Roughly what an entry costs beyond its command, so that limits in bytes also bound small entries. */
#define ENTRY_OVERHEAD_BYTES 96
#define RECORD_BYTES MIB

bool voters_have(const Voters *voters, HostId host) {
    for (size_t i = 0; i < voters->n; i++)
        if (voters->ids[i] == host)
            return true;
    return false;
}

bool voters_from_ids(const HostId *ids, size_t n, uint64_t index, Voters *ret_voters) {
    Voters voters = {.index = index};
    if (n > VOTERS_MAX)
        return false;
    for (size_t i = 0; i < n; i++) {
        if (ids[i] == 0 || voters_have(&voters, ids[i]))
            return false;
        voters.ids[voters.n++] = ids[i];
    }
    *ret_voters = voters;
    return true;
}

static Entry *entry_at(const Log *log, uint64_t index) {
    g_assert(index > log->base_index && index <= log->last_index);
    return &g_array_index(log->entries, Entry, log->n_dropped + (index - log->base_index - 1));
}

static void entry_clear(void *entry) {
    g_clear_pointer(&((Entry *)entry)->command, g_bytes_unref);
}

static uint64_t end_bytes(const Log *log, uint64_t index) {
    return index <= log->base_index ? log->base_bytes : entry_at(log, index)->end_bytes;
}

void log_init(Log *log) {
    *log = (Log){
        .entries = g_array_new(FALSE, FALSE, sizeof(Entry)),
        .voters = g_array_new(FALSE, TRUE, sizeof(Voters)),
        .next_record = 1,
    };
    g_array_set_clear_func(log->entries, entry_clear);
    g_array_set_size(log->voters, 1);
}

void log_done(Log *log) {
    g_array_unref(log->entries);
    g_array_unref(log->voters);
}

void log_reset(Log *log, uint64_t index, uint64_t term, const Voters *voters) {
    g_array_set_size(log->entries, 0);
    g_array_set_size(log->voters, 1);
    g_array_index(log->voters, Voters, 0) = *voters;
    g_array_index(log->voters, Voters, 0).index = 0;
    log->n_dropped = 0;
    log->base_index = log->last_index = log->written = log->stored = index;
    log->base_term = term;
}

const Entry *log_entry(const Log *log, uint64_t index) {
    return entry_at(log, index);
}

uint64_t log_term(const Log *log, uint64_t index) {
    if (index < log->base_index || index > log->last_index)
        return 0;
    return index == log->base_index ? log->base_term : entry_at(log, index)->term;
}

const Voters *log_voters(const Log *log, uint64_t index) {
    size_t i = log->voters->len - 1;
    while (i > 0 && g_array_index(log->voters, Voters, i).index > index)
        i--;
    return &g_array_index(log->voters, Voters, i);
}

uint64_t log_bytes(const Log *log, uint64_t after, uint64_t last) {
    return after < last ? end_bytes(log, last) - end_bytes(log, after) : 0;
}

uint64_t log_search_back(const Log *log, uint64_t index, uint64_t term) {
    lower_to(&index, log->last_index);
    while (log_term(log, index) > term)
        index--;
    return index;
}

void log_append(Log *log, uint64_t term, GBytes *command, const Voters *voters) {
    Entry entry = {
        .term = term,
        .command = command,
        .end_bytes = end_bytes(log, log->last_index) + bytes_borrow(command).len + ENTRY_OVERHEAD_BYTES,
    };
    g_array_append_val(log->entries, entry);
    log->last_index++;
    if (voters) {
        Voters named = *voters;
        named.index = log->last_index;
        g_array_append_val(log->voters, named);
    }
}

static void truncate_after(Log *log, uint64_t index) {
    g_assert(index >= log->base_index && index <= log->last_index);
    g_array_set_size(log->entries, log->n_dropped + (index - log->base_index));
    while (log_voters(log, UINT64_MAX)->index > index)
        g_array_set_size(log->voters, log->voters->len - 1);
    log->last_index = index;
    /* Writes under way still hold the old entries, and must not be taken for the new ones. */
    lower_to(&log->written, index);
    lower_to(&log->stored, index);
}

bool log_entries_valid(Pb__Entry *const *entries, size_t n_entries) {
    Voters voters;
    for (size_t i = 0; i < n_entries; i++)
        if (entries[i]->term < (i > 0 ? entries[i - 1]->term : 1) ||
            !voters_from_ids(entries[i]->voters, entries[i]->n_voters, 0, &voters))
            return false;
    return true;
}

void log_put(Log *log, uint64_t index, const Pb__Entry *entry) {
    Voters voters;
    bool valid = voters_from_ids(entry->voters, entry->n_voters, index, &voters);
    g_assert(valid);
    truncate_after(log, index - 1);
    log_append(log, entry->term,
               entry->command.len > 0 ? g_bytes_new(entry->command.data, entry->command.len) : NULL,
               voters.n > 0 ? &voters : NULL);
}

void log_forget(Log *log, uint64_t index) {
    for (lower_to(&index, log->stored); log->base_index < index; log->base_index++, log->n_dropped++) {
        Entry *entry = entry_at(log, log->base_index + 1);
        log->base_term = entry->term;
        log->base_bytes = entry->end_bytes;
        entry_clear(entry);
    }
    while (log->voters->len > 1 && g_array_index(log->voters, Voters, 1).index <= log->base_index)
        g_array_remove_index(log->voters, 0);
    if (log->n_dropped > log->entries->len / 2) {
        g_array_remove_range(log->entries, 0, log->n_dropped);
        log->n_dropped = 0;
    }
}

EntryList log_list(const Log *log, uint64_t first, uint64_t last, uint64_t max_bytes) {
    EntryList list = {.n = 1};
    while (first + list.n <= last && log_bytes(log, first - 1, first + list.n) <= max_bytes)
        list.n++;
    list.entries = g_malloc_n(list.n, sizeof(Pb__Entry *) + sizeof(Pb__Entry));
    Pb__Entry *messages = (Pb__Entry *)(list.entries + list.n);
    for (size_t i = 0; i < list.n; i++) {
        const Entry *entry = entry_at(log, first + i);
        const Voters *voters = log_voters(log, first + i);
        messages[i] = (Pb__Entry)PB__ENTRY__INIT;
        messages[i].term = entry->term;
        messages[i].command = bytes_borrow(entry->command);
        messages[i].voters = (uint64_t *)voters->ids;
        messages[i].n_voters = voters->index == first + i ? voters->n : 0;
        list.entries[i] = &messages[i];
    }
    return list;
}

GBytes *log_make_record(Log *log, uint64_t commit, uint64_t *ret_number) {
    if (log->written == log->last_index)
        return NULL;
    EntryList list = log_list(log, log->written + 1, log->last_index, RECORD_BYTES);
    Pb__Record record = PB__RECORD__INIT;
    record.first_index = log->written + 1;
    record.entries = list.entries;
    record.n_entries = list.n;
    record.commit = MIN(commit, log->written + list.n);
    GBytes *bytes = message_pack(&record);
    g_free(list.entries);

    *ret_number = log->next_record++;
    for (size_t i = 0; i < list.n; i++)
        entry_at(log, ++log->written)->record = *ret_number;
    return bytes;
}

void log_record_stored(Log *log, uint64_t number) {
    while (log->stored < log->written && entry_at(log, log->stored + 1)->record <= number)
        log->stored++;
}

int log_load_record(Log *log, uint64_t number, const uint8_t *bytes, size_t size, uint64_t *commit) {
    UNPACKED Pb__Record *record = pb__record__unpack(NULL, size, bytes);
    if (!record || number < log->next_record || record->first_index == 0 ||
        record->first_index > log->last_index + 1 || !log_entries_valid(record->entries, record->n_entries))
        return -EBADMSG;

    /* A record may be older than the snapshot. What it says of committed entries is then superseded. */
    if (record->first_index <= *commit)
        truncate_after(log, *commit);
    for (size_t i = 0; i < record->n_entries; i++) {
        uint64_t index = record->first_index + i;
        if (index <= *commit)
            continue;
        log_put(log, index, record->entries[i]);
        entry_at(log, index)->record = number;
    }
    log->written = log->stored = log->last_index;
    log->next_record = number + 1;
    raise_to(commit, MIN(record->commit, log->last_index));
    return 0;
}

uint64_t log_first_record_after(const Log *log, uint64_t index) {
    return index < log->written ? entry_at(log, index + 1)->record : log->next_record;
}
