/* The log: numbered, checksummed rows in SQLite. One thread uses it at a time. */
#pragma once

#include "daemon/store/file.h"

#include <stdbool.h>

#define RECORDS_FILE "log.db"

typedef struct Records Records;

int records_create(const char *directory);
/* Changes nothing. May return FILE_DAMAGED or FILE_TOO_NEW. */
int records_open(const char *directory, Records **ret_records);
void records_free(Records *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Records, records_free)

typedef int (*RecordsVisit)(void *userdata, uint64_t number, const uint8_t *bytes, size_t size);

/* Visits the records from `first` on, in order, until a visit fails. May return FILE_DAMAGED. */
int records_load(Records *records, uint64_t first, RecordsVisit visit, void *userdata);
/* Call it before relying on what was loaded, which a killed daemon may have left in the page cache only. */
int records_settle(Records *records);

/* A transaction: begin, any number of appends and trims, and end, which takes their result. If that is an
 * error, or the commit fails, nothing has happened and the whole may be tried again. */
int records_begin(Records *records);
int records_append(Records *records, uint64_t number, GBytes *bytes);
/* Deletes about `budget_bytes` of the oldest records below `first`. Returns 1 if more are left. */
int records_trim(Records *records, uint64_t first, uint64_t budget_bytes);
int records_end(Records *records, int result);

/* Empties the write-ahead file into the database if it is nearly full. A failure loses nothing. */
void records_checkpoint(Records *records);
