/* A watch queues nothing. It knows the span of revisions, from `next` to `last`, in which it has events, and
 * reads them from the shared history when asked. An event costs only the watches that it matches. */
#include "daemon/core/internal.h"

/* More than one request can cause, so that a watcher that keeps up never has a gap. */
#define HISTORY_EVENTS 24576
#define HISTORY_BYTES (32 * MIB)

typedef struct Topic {
    char *name;
    GQueue watches;
} Topic;

struct Watch {
    History *history;
    Topic *topic;
    Pb__Kind kind;
    bool recursive;
    uint64_t next, last;
    bool ready, queued;
    void (*callback)(void *userdata);
    void *userdata;
    GList topic_link, woken_link;
};

static int compare_text(const void *a, const void *b) {
    return strcmp(a, b);
}

void history_init(History *history) {
    *history = (History){.ring = g_new(Remembered, HISTORY_EVENTS), .first = 1};
    for (size_t i = 0; i < 2 * (size_t)N_KINDS; i++)
        history->topics[i / 2][i % 2] = g_tree_new(compare_text);
}

static void forget_oldest(History *history) {
    Remembered *event = &history->ring[history->first++ % HISTORY_EVENTS];
    history->bytes -= object_size_bytes(event->object);
    object_unref(event->object);
    if (event->details)
        g_free(event->details->host_name);
    g_free(event->details);
}

void history_done(History *history) {
    while (history->first <= history->last)
        forget_oldest(history);
    for (size_t i = 0; i < 2 * (size_t)N_KINDS; i++)
        g_tree_unref(history->topics[i / 2][i % 2]);
    g_free(history->ring);
}

/* The watch may have events from `first` to `last`. */
static void extend(Watch *watch, uint64_t first, uint64_t last) {
    if (last < watch->next)
        return;
    if (watch->last < watch->next)
        raise_to(&watch->next, first);
    watch->last = last;
    if (!watch->ready) {
        watch->ready = watch->queued = true;
        g_queue_push_tail_link(&watch->history->woken, &watch->woken_link);
    }
}

static void extend_topic(const Topic *topic, uint64_t first, uint64_t last) {
    for (GList *link = topic ? topic->watches.head : NULL; link; link = link->next)
        extend(link->data, first, last);
}

void history_reset(History *history, uint64_t revision) {
    while (history->first <= history->last)
        forget_oldest(history);
    for (size_t i = 0; i < 2 * (size_t)N_KINDS && revision > history->last; i++)
        FOREACH_IN_TREE (Topic, topic, history->topics[i / 2][i % 2])
            extend_topic(topic, history->last + 1, revision);
    history->first = revision + 1;
    history->last = revision;
}

void history_add(History *history, const Event *event) {
    g_assert(event->revision == history->last + 1);
    while (event->revision - history->first >= HISTORY_EVENTS || history->bytes > HISTORY_BYTES)
        forget_oldest(history);
    history->ring[++history->last % HISTORY_EVENTS] =
        (Remembered){event->object, event->host != 0 ? g_memdup2(event, sizeof *event) : NULL, event->type};
    history->bytes += object_size_bytes(event->object);

    const Object *object = event->object;
    GTree *plain = history->topics[object->kind][false], *recursive = history->topics[object->kind][true];
    extend_topic(g_tree_lookup(plain, object->name), event->revision, event->revision);
    extend_topic(g_tree_lookup(recursive, ""), event->revision, event->revision);
    if (object->kind != PB__KIND__KEY || g_tree_nnodes(recursive) == 0)
        return;
    g_autofree char *path = g_strdup(object->name);
    for (; *path; *strrchr(path, '/') = '\0')
        extend_topic(g_tree_lookup(recursive, path), event->revision, event->revision);
}

bool history_event(const History *history, uint64_t revision, Event *ret_event) {
    if (revision < history->first || revision > history->last)
        return false;
    const Remembered *event = &history->ring[revision % HISTORY_EVENTS];
    *ret_event = event->details ? *event->details : (Event){revision, event->type, event->object};
    return true;
}

void history_flush(History *history) {
    for (GList *link; (link = g_queue_pop_head_link(&history->woken));) {
        Watch *watch = link->data;
        watch->queued = false;
        watch->callback(watch->userdata);
    }
}

int node_watch(Node *node, Pb__Kind kind, const char *name, bool recursive, uint64_t after_revision,
               void (*ready)(void *userdata), void *userdata, Watch **ret_watch) {
    History *history = &node->history;
    if (after_revision < history->first - 1)
        return -ERANGE;
    /* The empty name stands for every name, so it is a prefix of every path. */
    if (recursive && (kind != PB__KIND__KEY || g_str_equal(name, "/")))
        name = "";
    Topic *topic = g_tree_lookup(history->topics[kind][recursive], name);
    if (!topic) {
        topic = g_new0(Topic, 1);
        topic->name = g_strdup(name);
        g_tree_insert(history->topics[kind][recursive], topic->name, topic);
    }
    Watch *watch = g_new(Watch, 1);
    *watch = (Watch){
        .history = history,
        .topic = topic,
        .kind = kind,
        .recursive = recursive,
        .next = MIN(after_revision, UINT64_MAX - 1) + 1,
        .last = history->last,
        .ready = true,
        .callback = ready,
        .userdata = userdata,
        .topic_link.data = watch,
        .woken_link.data = watch,
    };
    g_queue_push_tail_link(&topic->watches, &watch->topic_link);
    history->n_watches++;
    *ret_watch = watch;
    return 0;
}

static bool matches(const Watch *watch, const Object *object) {
    size_t length = strlen(watch->topic->name);
    return object->kind == watch->kind && strncmp(object->name, watch->topic->name, length) == 0 &&
           (!object->name[length] || (watch->recursive && (length == 0 || object->name[length] == '/')));
}

static void unqueue(Watch *watch) {
    if (watch->queued)
        g_queue_unlink(&watch->history->woken, &watch->woken_link);
    watch->queued = false;
}

WatchStep watch_next(Watch *watch, Event *ret_event) {
    while (watch->next <= watch->last) {
        Event event;
        if (!history_event(watch->history, watch->next++, &event)) {
            /* It must read the state afresh anyway, so the rest of the backlog would only delay it. */
            *ret_event = (Event){.revision = watch->history->last};
            watch->next = ret_event->revision + 1;
            return WATCH_GAP;
        }
        if (matches(watch, event.object)) {
            *ret_event = event;
            return WATCH_EVENT;
        }
    }
    unqueue(watch);
    watch->ready = false;
    return WATCH_IDLE;
}

void watch_free(Watch *watch) {
    if (!watch)
        return;
    Topic *topic = watch->topic;
    watch->history->n_watches--;
    unqueue(watch);
    g_queue_unlink(&topic->watches, &watch->topic_link);
    if (topic->watches.length == 0) {
        g_tree_remove(watch->history->topics[watch->kind][watch->recursive], topic->name);
        g_free(topic->name);
        g_free(topic);
    }
    g_free(watch);
}
