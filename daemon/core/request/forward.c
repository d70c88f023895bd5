/* Writes (P4). Each gets the next number of this start, and is sent again whenever it may have been lost.
 * No answer travels back: this host applies the log like any other, and finds the result in its own member
 * record, even if it got there by a snapshot. */
#include "daemon/core/internal.h"

#define BATCH_BYTES (256 * KIB)
#define IN_FLIGHT_BYTES (4 * MIB)
#define IN_FLIGHT_REQUESTS 2048
#define WAITING_BYTES (128 * MIB)
#define RESEND_TIMEOUTS 3

void requests_done(Requests *requests) {
    g_queue_clear_full(&requests->unsent, pending_free);
    g_queue_clear_full(&requests->sent, pending_free);
    g_queue_clear_full(&requests->ready, pending_free);
}

void node_submit(Node *node, const Pb__Request *request, NodeReply reply, void *userdata) {
    Requests *requests = &node->requests;
    Pb__Result result = PB__RESULT__INIT;
    if (!request_check(request, &result) || !request_check_level(node->state, request, &result)) {
        reply_later(node, reply, userdata, &result);
        g_free(result.message);
    } else if (requests->unsent_bytes > WAITING_BYTES &&
               request->ops[0]->type != PB__OP__TYPE__HOLD_RELEASE) {
        result.status = PB__RESULT__STATUS__LIMIT_EXCEEDED;
        result.message = "Too many writes are waiting on this host. Try again later.";
        reply_later(node, reply, userdata, &result);
    } else {
        Pending *pending = pending_add(node, &requests->unsent, reply, userdata);
        pending->bytes = message_pack(request);
        requests->unsent_bytes += g_bytes_get_size(pending->bytes);
    }
}

static void expect_progress(Node *node, uint64_t patience_usec) {
    node->requests.patience_usec = patience_usec;
    node->requests.resend_usec = node->now_usec + patience_usec;
}

void requests_deliver(Node *node) {
    Requests *requests = &node->requests;
    const Member *member = identity_member(node);
    if (!member || !requests->sent.head)
        return;
    uint64_t sequence = member->last_sequence - member->results.length;
    for (const GList *link = member->results.head; link && requests->sent.head; link = link->next) {
        if (++sequence != ((Pending *)requests->sent.head->data)->number)
            continue;
        Pending *pending = g_queue_pop_head(&requests->sent);
        ProtobufCBinaryData data = bytes_borrow(link->data);
        UNPACKED Pb__Result *result = pb__result__unpack(NULL, data.len, data.data);
        requests->sent_bytes -= g_bytes_get_size(pending->bytes);
        expect_progress(node, timeouts(node, RESEND_TIMEOUTS));
        for (size_t i = 0; i < result->n_holds; i++)
            holds_adopt(node, result->holds[i], pending->sent_usec);
        if (pending->reply)
            pending->reply(pending->userdata, result);
        pending_free(pending);
    }
}

static void send_from(Node *node, const GList *link) {
    g_autoptr(GArray) requests = g_array_new(FALSE, FALSE, sizeof(ProtobufCBinaryData));
    while (link) {
        Pb__Batch batch = PB__BATCH__INIT;
        batch.host = node->raft.self;
        batch.incarnation = node->identity.incarnation;
        batch.floor = ((Pending *)node->requests.sent.head->data)->number;
        batch.first_sequence = ((Pending *)link->data)->number;
        g_array_set_size(requests, 0);
        for (uint64_t bytes = 0; link && bytes < BATCH_BYTES; link = link->next) {
            ProtobufCBinaryData data = bytes_borrow(((Pending *)link->data)->bytes);
            g_array_append_val(requests, data);
            bytes += data.len;
        }
        batch.requests = (ProtobufCBinaryData *)(void *)requests->data;
        batch.n_requests = requests->len;
        route_send(node, node->raft.leader, LANE_BULK, MESSAGE(batch, BATCH, &batch));
    }
}

void requests_flush(Node *node) {
    Requests *requests = &node->requests;
    requests->sent_bytes -= pending_expire(node, &requests->sent, true);
    requests->unsent_bytes -= pending_expire(node, &requests->unsent, true);
    if (!identity_may_send(node))
        return;

    const GList *first = NULL;
    if (!requests->sent.head || requests->epoch != node->identity.epoch) {
        first = requests->sent.head;
        expect_progress(node, timeouts(node, RESEND_TIMEOUTS));
    } else if (node_due(node, requests->resend_usec)) {
        first = requests->sent.head;
        expect_progress(node, 2 * requests->patience_usec);
    }
    requests->epoch = node->identity.epoch;

    while (requests->unsent.head && requests->sent_bytes < IN_FLIGHT_BYTES &&
           requests->sent.length < IN_FLIGHT_REQUESTS) {
        GList *link = g_queue_pop_head_link(&requests->unsent);
        Pending *pending = link->data;
        pending->number = ++requests->last_sequence;
        pending->sent_usec = node->now_usec;
        requests->unsent_bytes -= g_bytes_get_size(pending->bytes);
        requests->sent_bytes += g_bytes_get_size(pending->bytes);
        g_queue_push_tail_link(&requests->sent, link);
        first = first ? first : link;
    }
    if (first) {
        lower_to(&node->wake_usec, requests->resend_usec);
        send_from(node, first);
    }
}
