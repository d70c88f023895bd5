/* Linearizable reads (§6.4). One Ask serves all the reads that are waiting: the sequencer confirms it with
 * its commit index, and they are answered once that is applied here. A renewal is an Ask too. */
#include "daemon/core/internal.h"

#define RESEND_TIMEOUTS 2

void reads_done(Reads *reads) {
    g_queue_clear_full(&reads->reads, pending_free);
    g_queue_clear_full(&reads->renewals, pending_free);
    g_queue_clear_full(&reads->confirmed, pending_free);
}

void node_read(Node *node, NodeReply reply, void *userdata) {
    pending_add(node, &node->reads.reads, reply, userdata);
}

void node_renew(Node *node, NodeReply reply, void *userdata) {
    pending_add(node, &node->reads.renewals, reply, userdata);
}

static bool has_unasked(const GQueue *queue) {
    return queue->tail && ((Pending *)queue->tail->data)->number == 0;
}

static void mark_asked(GQueue *queue, uint64_t number) {
    for (GList *link = queue->tail; link && ((Pending *)link->data)->number == 0; link = link->prev)
        ((Pending *)link->data)->number = number;
}

static void send_ask(Node *node, bool renew) {
    Reads *reads = &node->reads;
    Pb__Ask ask = PB__ASK__INIT;
    ask.nonce = node->identity.nonce;
    ask.number = ++reads->last_ask;
    ask.renew = renew;
    ask.sent_usec = node->now_usec;
    mark_asked(renew ? &reads->renewals : &reads->reads, ask.number);
    route_send(node, node->raft.leader, LANE_URGENT, MESSAGE(ask, ASK, &ask));
}

void reads_renew(Node *node) {
    send_ask(node, true);
}

static bool is_covered(const GList *link, uint64_t number) {
    return link && ((Pending *)link->data)->number != 0 && ((Pending *)link->data)->number <= number;
}

void reads_confirm(Node *node, const Pb__Confirm *confirm) {
    Reads *reads = &node->reads;
    const Pb__Ask *ask = confirm->ask;
    if (!ask || ask->nonce != node->identity.nonce || ask->sent_usec > node->now_usec)
        return;
    while (is_covered(reads->reads.head, ask->number)) {
        ((Pending *)reads->reads.head->data)->index = confirm->read_index;
        g_queue_push_tail_link(&reads->confirmed, g_queue_pop_head_link(&reads->reads));
    }
    node_wake(node);
    if (!ask->renew)
        return;
    holds_confirm(node, ask->sent_usec, confirm->renew_index);
    /* The entry that it names may never commit, so renewals stay where they are asked for again. */
    uint64_t index = MAX(confirm->read_index, confirm->renew_index);
    for (GList *link = reads->renewals.head; is_covered(link, ask->number); link = link->next) {
        Pending *pending = link->data;
        pending->index = pending->index == 0 ? index : MIN(pending->index, index);
    }
}

static void deliver_queue(Node *node, GQueue *queue) {
    Pb__Result result = PB__RESULT__INIT;
    result.revision = node->state->revision;
    for (Pending *pending; (pending = g_queue_peek_head(queue)) && pending->index != 0 &&
                           pending->index <= node->raft.applied;) {
        g_queue_pop_head(queue);
        pending->reply(pending->userdata, &result);
        pending_free(pending);
    }
}

void reads_deliver(Node *node) {
    deliver_queue(node, &node->reads.confirmed);
    deliver_queue(node, &node->reads.renewals);
}

void reads_flush(Node *node) {
    Reads *reads = &node->reads;
    pending_expire(node, &reads->confirmed, false);
    pending_expire(node, &reads->reads, false);
    pending_expire(node, &reads->renewals, false);
    if (!identity_may_ask(node) || (!reads->reads.head && !reads->renewals.head))
        return;

    bool again = reads->epoch != node->identity.epoch || node_due(node, reads->resend_usec);
    bool read = reads->reads.head && (again || has_unasked(&reads->reads));
    bool renew = reads->renewals.head && (again || has_unasked(&reads->renewals));
    if (again)
        reads->resend_usec = node_after(node, timeouts(node, RESEND_TIMEOUTS));
    reads->epoch = node->identity.epoch;
    if (read)
        send_ask(node, false);
    if (renew)
        send_ask(node, true);
}
