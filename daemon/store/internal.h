/* What the store's own files share. */
#pragma once

#include "daemon/store/records.h"
#include "daemon/store/slots.h"
#include "daemon/store/snapshot.h"
#include "daemon/store/store.h"

#define DATA_FOLDER "data"
#define VOTE_FILE "vote"
#define VOTE_MAGIC "coordvot"
#define MARK_FILE "mark"
#define MARK_MAGIC "coordmrk"
#define N_QUEUES 2

/* How far each file is known to be durable. SQLite takes damage in its write-ahead file for the end of the
 * log; only a file that falls short of the mark shows that something acknowledged is gone. */
typedef enum MarkField {
    MARK_VOTE,     /* the serial */
    MARK_RECORDS,  /* one past the last number */
    MARK_SNAPSHOT, /* the generation */
    MARK_FIELDS,
} MarkField;

typedef enum OperationType {
    OPERATION_VOTE,
    OPERATION_RECORD,
    OPERATION_FIRST_CHUNK,
    OPERATION_CHUNK,
    OPERATION_COMMIT_SNAPSHOT,
} OperationType;

typedef struct Operation {
    OperationType type;
    uint64_t number; /* of a record; a snapshot's first_record */
    GBytes *bytes;
} Operation;

typedef struct Worker {
    GThread *thread;
    GArray *collected; /* of Operation, since the last store_flush(); the event loop's own */

    /* Under the store's lock. */
    GCond wake;
    GArray *queued;
    size_t n_done;
    int error; /* of the write that is being retried */
} Worker;

struct Store {
    char *directory;

    /* The event loop's own. */
    Node *node;
    sd_event_source *news_source;
    int reported_error;
    void (*damaged)(void *userdata);
    void *userdata;

    /* Once the threads run, the log's thread owns the first two and the marker the third. */
    Slots *vote;
    Records *records;
    Slots *mark;

    int news_fd; /* an eventfd: n_done or error has changed */
    Worker workers[N_QUEUES];
    GThread *marker;

    /* Never held during I/O. */
    GMutex lock;
    GCond marker_wake;
    bool stopping, marker_stopping;
    uint64_t first_record; /* of the durable snapshot */
    uint64_t durable[MARK_FIELDS];
    bool unmarked; /* `durable` is ahead of the mark's file */
};

GArray *operations_new(void);

void *log_thread(void *store);
void *snapshot_thread(void *store);
void *marker_thread(void *store);
