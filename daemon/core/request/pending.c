/* Calls that wait, and how they give up. */
#include "daemon/core/internal.h"

/* With the time that a cut-off sequencer takes to notice, this stays under three seconds. */
#define NO_QUORUM_USEC (2 * SEC)
/* For a cluster that has a sequencer but commits nothing. The bus gives up after 25 s. */
#define STUCK_USEC (20 * SEC)

Pending *pending_add(Node *node, GQueue *queue, NodeReply reply, void *userdata) {
    Pending *pending = g_new(Pending, 1);
    *pending = (Pending){.reply = reply, .userdata = userdata};
    g_queue_push_tail(queue, pending);
    node_wake(node);
    return pending;
}

void pending_free(void *pointer) {
    Pending *pending = pointer;
    g_clear_pointer(&pending->bytes, g_bytes_unref);
    g_free(pending);
}

static Pb__Result failure(const Node *node, bool sent) {
    Pb__Result result = PB__RESULT__INIT;
    if (sent) {
        result.status = PB__RESULT__STATUS__OUTCOME_UNKNOWN;
        result.message = "The request was sent, but no majority confirmed it in time. It may or may not take "
                         "effect: read the object before trying again.";
    } else if (!node->started) {
        result.status = PB__RESULT__STATUS__NOT_CONFIGURED;
        result.message = "This host is in no cluster. Run 'coordctl init' or 'coordctl join'.";
    } else {
        result.status = PB__RESULT__STATUS__NO_QUORUM;
        result.message = node->halted ? "The daemon is stopping, so nothing was done. Try again shortly."
                                      : "This host cannot reach a majority of the cluster, so nothing was "
                                        "done. See 'coordctl status'.";
    }
    return result;
}

static bool has_expired(Node *node, const Pending *pending) {
    if (!node->started || node->halted)
        return true;
    uint64_t patience_usec = MAX(NO_QUORUM_USEC, timeouts(node, 20));
    return node_due(node, pending->since_usec + MAX(STUCK_USEC, patience_usec)) ||
           (node->raft.leader == 0 &&
            node_due(node, MAX(pending->since_usec, node->shown.contact_usec) + patience_usec));
}

uint64_t pending_expire(Node *node, GQueue *queue, bool writes) {
    for (GList *link = queue->tail; link && ((Pending *)link->data)->since_usec == 0; link = link->prev)
        ((Pending *)link->data)->since_usec = node->now_usec;

    uint64_t bytes = 0;
    while (queue->head && has_expired(node, queue->head->data)) {
        Pending *pending = g_queue_pop_head(queue);
        Pb__Result result = failure(node, writes && pending->number != 0);
        bytes += bytes_borrow(pending->bytes).len;
        reply_later(node, pending->reply, pending->userdata, &result);
        pending_free(pending);
    }
    return bytes;
}

void reply_later(Node *node, NodeReply reply, void *userdata, const Pb__Result *result) {
    if (reply)
        pending_add(node, &node->requests.ready, reply, userdata)->bytes = message_pack(result);
}

void replies_flush(Node *node) {
    /* Not those that the replies themselves add, or a caller that always retries would never let go. */
    for (size_t n = node->requests.ready.length; n > 0; n--) {
        Pending *pending = g_queue_pop_head(&node->requests.ready);
        ProtobufCBinaryData data = bytes_borrow(pending->bytes);
        UNPACKED Pb__Result *result = pb__result__unpack(NULL, data.len, data.data);
        pending->reply(pending->userdata, result);
        pending_free(pending);
    }
}
