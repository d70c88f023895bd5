/* A connection's calls start in order. Writes run beside writes, since the node keeps their order, and reads
 * beside reads; a call of the other turn waits until those have been answered. */
#include "daemon/bus/call.h"

#include "daemon/bus/access.h"
#include "daemon/bus/objects.h"

#define CALLS_PER_USER 20000
#define CALL_BYTES_PER_USER (64 * MIB)
#define CALL_OVERHEAD_BYTES (2 * KIB)

static void client_advance(void *userdata);

const char *status_error_name(Pb__Result__Status status) {
    static const char *const names[] = {
        [PB__RESULT__STATUS__NOT_CONFIGURED] = API_ERROR_NOT_CONFIGURED,
        [PB__RESULT__STATUS__NO_QUORUM] = API_ERROR_NO_QUORUM,
        [PB__RESULT__STATUS__OUTCOME_UNKNOWN] = API_ERROR_OUTCOME_UNKNOWN,
        [PB__RESULT__STATUS__NOT_FOUND] = API_ERROR_NOT_FOUND,
        [PB__RESULT__STATUS__EXISTS] = API_ERROR_EXISTS,
        [PB__RESULT__STATUS__CONFLICT] = API_ERROR_CONFLICT,
        [PB__RESULT__STATUS__BUSY] = API_ERROR_BUSY,
        [PB__RESULT__STATUS__NOT_OWNER] = API_ERROR_NOT_OWNER,
        [PB__RESULT__STATUS__STALE_TOKEN] = API_ERROR_STALE_TOKEN,
        [PB__RESULT__STATUS__READ_ONLY] = API_ERROR_READ_ONLY,
        [PB__RESULT__STATUS__WRONG_PASSWORD] = API_ERROR_WRONG_PASSWORD,
        [PB__RESULT__STATUS__OVERFLOW] = API_ERROR_OVERFLOW,
        [PB__RESULT__STATUS__LIMIT_EXCEEDED] = API_ERROR_LIMIT_EXCEEDED,
        [PB__RESULT__STATUS__INVALID] = SD_BUS_ERROR_INVALID_ARGS,
        [PB__RESULT__STATUS__DENIED] = SD_BUS_ERROR_ACCESS_DENIED,
    };
    return (size_t)status < G_N_ELEMENTS(names) && names[status] ? names[status] : SD_BUS_ERROR_FAILED;
}

static void call_move(Call *call, GQueue *queue) {
    if (call->client_queue)
        g_queue_unlink(call->client_queue, &call->client_link);
    call->client_queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &call->client_link);
}

static void call_stop_running(Call *call) {
    if (!call->running)
        return;
    call->running = false;
    call->client->n_running--;
    call->client->exclusive = false;
}

void call_free(Call *call) {
    Client *client = call->client;
    call_move(call, NULL);
    call_stop_running(call);
    sender_cancel(&call->sender);
    g_queue_unlink(&call->bus->calls, &call->bus_link);
    client->user->n_calls--;
    client->user->call_bytes -= call->bytes;
    client->user->n_holds -= call->n_holds;

    access_clear(&call->access);
    for (size_t i = 0; i < call->n_ops; i++)
        g_free(call->ops[i].name);
    g_free(call->ops);
    g_free(call->hold_spec.command);
    g_free(call->created_path);
    g_free(call->peers);
    g_free(call->name);
    sd_bus_message_unref(call->message);
    g_free(call);

    client_advance(client);
    client_unref(client);
}

void call_fail(Call *call, const char *name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = text_make_valid(text);
    if (!call->client->gone || call->bus->stopping) {
        sd_bus_reply_method_error(call->message, &SD_BUS_ERROR_MAKE_CONST(name, valid));
        window_charge_forced(call->client, MESSAGE_BYTES + strlen(valid));
    }
    call_free(call);
}

void call_send(Call *call, Writer *reply) {
    int r = window_send(call->client, TRAFFIC_REPLY, reply);
    if (r < 0)
        call_fail(call, call->turn == TURN_WRITE ? API_ERROR_OUTCOME_UNKNOWN : SD_BUS_ERROR_FAILED,
                  "The daemon cannot send its answer: %s. Try again.", g_strerror(-r));
    else
        call_free(call);
}

static void call_answer(Call *call, const Pb__Result *result) {
    if (call->answer)
        call->answer(call, result);
    else
        call_reply(call, "");
}

static void on_room(void *userdata) {
    call_answer(userdata, NULL);
}

void call_answer_when_room(Call *call) {
    call->sender = (Sender){.bytes = call->answer_bytes, .send = on_room, .userdata = call};
    window_queue_reply(call->client, &call->sender);
}

/* A confirmed read may be served later: the replica only ever moves on. */
static void call_serve_read(Call *call) {
    if (call->client->gone) {
        call_free(call);
        return;
    }
    if (call->kind == PB__KIND__KEY && !call->answer_bytes) {
        const Object *key = state_object(bus_state(call->bus), call->kind, call->name);
        call->answer_bytes = key ? key->value_size : 0;
    }
    call_answer_when_room(call);
}

void call_done(void *userdata, const Pb__Result *result) {
    Call *call = userdata;
    Client *client = call->client;
    if (result->status == PB__RESULT__STATUS__OK) {
        if (call->turn == TURN_READ)
            call_serve_read(call);
        else
            call_answer(call, result);
        return;
    }
    /* Trying again behind a later write would change their order. */
    if (!client->gone && call->start_number == client->last_start && !access_is_waiting(client) &&
        access_should_retry(call, result->status)) {
        call_stop_running(call);
        call->client_queue = &client->queued;
        g_queue_push_head_link(&client->queued, &call->client_link);
        client_advance(client);
        return;
    }
    call_fail(call, status_error_name(result->status), "%s", result->message);
}

void call_park(Call *call, void (*abort)(Call *call)) {
    call->abort = abort;
    call_move(call, abort ? &call->client->parked : NULL);
    call_stop_running(call);
    client_advance(call->client);
}

static void call_submit(Call *call) {
    const Access *access = &call->access;
    Pb__Op *ops[LIMIT_TRANSACTION_OPS];
    for (size_t i = 0; i < call->n_ops; i++)
        ops[i] = &call->ops[i];

    Pb__Request request = PB__REQUEST__INIT;
    request.ops = ops;
    request.n_ops = call->n_ops;
    request.uid = call->client->user->uid;
    request.wall_usec = (uint64_t)g_get_real_time();
    request.may_write = access->may_write;
    request.force = call->options.force;
    if (access->proofs) {
        request.proofs = &g_array_index(access->proofs, uint64_t, 0);
        request.n_proofs = access->proofs->len;
    }
    if (access->sets_password)
        request.new_password_hash = access->new_hash;
    node_submit(call->bus->node, &request, call_done, call);
}

/* A host without a cluster has no old data either, and an empty answer would pass for some. */
static bool call_may_be_stale(const Call *call) {
    if (!call->options.stale || !(call->options.given & (OPTION_STALE | OPTION_AFTER_REVISION)))
        return call->options.stale;
    NodeStatus status = node_status(call->bus->node);
    return status.state != NODE_UNCONFIGURED || status.cluster != 0;
}

static void call_start(Call *call) {
    Client *client = call->client;
    call_move(call, NULL);
    call->running = true;
    call->start_number = ++client->last_start;
    client->n_running++;
    client->turn = call->turn;
    /* Another host may be giving the object its password just now, and then this call is tried again. */
    client->exclusive = call->access.sets_password;

    if (call->start)
        call->start(call);
    else if (call->n_ops > 0)
        call_submit(call);
    else if (call_may_be_stale(call))
        call_serve_read(call);
    else
        node_read(call->bus->node, call_done, call);
}

static bool client_start_next(Client *client) {
    Call *call = g_queue_peek_head(&client->queued);
    if (!call || call->access.waiting || client->advance.queue)
        return false;
    if (client->n_running > 0 && (client->exclusive || client->turn != call->turn))
        return false;
    if (!window_has_room(client, TRAFFIC_REPLY, 0) || window_must_yield(client)) {
        client->advance = (Sender){.send = client_advance, .userdata = client};
        window_queue_reply(client, &client->advance);
        return false;
    }

    g_auto(sd_bus_error) error = SD_BUS_ERROR_NULL;
    int r = access_check(call, &error);
    if (r < 0)
        call_fail(call, error.name, "%s", error.message);
    else if (r == ACCESS_GRANTED)
        call_start(call);
    return r != ACCESS_PENDING;
}

static void client_advance(void *userdata) {
    Client *client = userdata;
    if (client->advancing || client->gone || !client_is_identified(client))
        return;
    client->advancing = true;
    while (client_start_next(client))
        continue;
    client->advancing = false;
}

void call_resume(void *userdata) {
    Call *call = userdata;
    call->access.waiting = false;
    if (call->client->gone)
        call_free(call);
    else
        client_advance(call->client);
}

static bool call_refuse_excess(Call *call) {
    const User *user = call->client->user;
    if (user->n_calls <= CALLS_PER_USER && user->call_bytes <= CALL_BYTES_PER_USER)
        return false;
    call_fail(call, API_ERROR_LIMIT_EXCEEDED,
              "This user has over %d calls or %" PRIu64 " MiB under way. Wait for answers, then call again.",
              CALLS_PER_USER, CALL_BYTES_PER_USER / MIB);
    return true;
}

void calls_admit(Client *client) {
    client->advancing = true;
    while (client->queued.tail && call_refuse_excess(client->queued.tail->data))
        continue;
    client->advancing = false;
    client_advance(client);
}

void calls_abort(Client *client) {
    for (Call *call; (call = g_queue_peek_head(&client->queued));) {
        call_move(call, NULL);
        if (call->access.waiting)
            access_cancel(call);
        else
            call_fail(call, API_ERROR_NO_QUORUM, "The daemon is stopping. Call again once it is back.");
    }
    for (Call *call; (call = g_queue_peek_head(&client->parked));)
        call->abort(call);
}

int call_accept(Bus *bus, sd_bus_message *message, CallDecoder decode, sd_bus_error *error) {
    Call *call = g_new0(Call, 1);
    call->bus = bus;
    call->client = client_ref(client_of(bus, message)); /* client_filter() has made it */
    call->message = sd_bus_message_ref(message);
    call->bus_link.data = call->client_link.data = call->wait_link.data = call;
    g_queue_push_tail_link(&bus->calls, &call->bus_link);

    window_refund_forced(call->client);

    int r = objects_address(call, error);
    if (r >= 0)
        r = decode(call, message, error);
    call->bytes += CALL_OVERHEAD_BYTES;
    for (size_t i = 0; i < call->n_ops; i++)
        call->bytes += sizeof(Pb__Op) + call->ops[i].value.len + 2 * strlen(call->ops[i].name);
    call->client->user->n_calls++;
    call->client->user->call_bytes += call->bytes;

    if (r < 0 && sd_bus_error_is_set(error))
        call_fail(call, error->name, "%s", error->message);
    else if (r < 0)
        call_fail(call, SD_BUS_ERROR_INVALID_ARGS,
                  "The arguments cannot be read: %s. Strings must be UTF-8 without noncharacters.",
                  g_strerror(-r));
    else if (!call_refuse_excess(call)) {
        call_move(call, &call->client->queued);
        client_advance(call->client);
    }
    sd_bus_error_free(error);
    return 1;
}
