/* A hold that its caller never hears of is released at once: nobody can have used it. While a call waits, it
 * knows its hold only by the ID in call->number, since the hold may end meanwhile. */
#include "daemon/bus/holding.h"

#include "common/clock.h"

#include <unistd.h>

#define DEFAULT_LEASE_USEC (10 * SEC)

static char *command_for_listing(const char *command) {
    const char *end = command + strlen(command);
    if (end > command + LIMIT_NAME_BYTES)
        g_utf8_validate(command, LIMIT_NAME_BYTES, &end);
    return g_strndup(command, (size_t)(end - command));
}

static int prepare_owner(Call *call, sd_bus_error *error) {
    call->hold_spec.pid = call->client->pid;
    if (!call->hold_spec.command)
        call->hold_spec.command = command_for_listing(call->options.command ?: client_command(call->client));
    return 0;
}

int acquire_decode(Call *call, Pb__Op *op, sd_bus_error *error) {
    Options *options = &call->options;
    if (call->wants_fd + options->persistent + (options->ttl_usec > 0) > 1)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "A hold has one lifetime. Choose among an fd, ttl-usec and persistent.");
    if (options->persistent && options->lease_usec)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
                                "A persistent hold has no lease. Leave out lease-usec or persistent.");

    uint64_t lease_usec =
        call->kind == PB__KIND__ELECTION ? call->bus->config->lease_usec : DEFAULT_LEASE_USEC;
    Pb__HoldSpec *spec = op->hold = &call->hold_spec;
    pb__hold_spec__init(spec);
    spec->command = NULL;
    /* An owner with a ttl hears of no loss, so the lease must cover all that it counts on. */
    spec->lease_usec = options->persistent ? 0 : MAX(options->lease_usec ?: lease_usec, options->ttl_usec);
    spec->stop_allowance_usec = options->stop_allowance_usec;
    spec->persistent = options->persistent;
    spec->shared = options->shared;
    spec->slots = (uint32_t)options->slots;
    spec->priority = (int32_t)options->priority;

    bool timed = options->given & OPTION_TIMEOUT;
    op->try_once = timed && options->timeout_usec == 0;
    uint64_t now_usec = boottime_usec();
    call->timeout_at_usec =
        timed && options->timeout_usec < NEVER - now_usec ? now_usec + options->timeout_usec : NEVER;
    call->acquires = true;
    call->answer_bytes = call->wants_fd ? FD_BYTES : 0;
    call->prepare = prepare_owner;
    return 0;
}

static void call_give_up_hold(Call *call) {
    Holding *holding = holding_find(call->bus, call->number);
    if (holding && call->acquires)
        holding_release(holding);
}

/* call->text is the reason, if one is known. */
static void fail_lost(Call *call) {
    call_give_up_hold(call);
    if (g_strcmp0(call->text, "timeout") == 0)
        call_fail(call, API_ERROR_BUSY,
                  "It was still taken when the timeout came. Try again, or wait longer.");
    else
        call_fail(call, API_ERROR_STALE_TOKEN, "The hold is lost (%s). Ask for it again.",
                  call->text ?: "it has ended");
}

static void reply_with_hold(Call *call, Holding *holding, Writer *reply, bool tells_grant) {
    int fd = call->wants_fd ? holding_open_socket(holding) : -1;
    if (call->wants_fd && fd < 0) {
        sd_bus_message_unref(reply->message);
        holding_release(holding);
        call_fail(call, API_ERROR_LIMIT_EXCEEDED, "The daemon cannot open an fd: %s. Release other holds.",
                  g_strerror(-fd));
        return;
    }
    if (call->wants_fd) {
        writer_append(reply, "h", fd);
        reply->bytes += FD_BYTES;
        close(fd);
    }
    holding_record(holding);
    if (window_send(call->client, TRAFFIC_REPLY, reply) < 0) {
        holding_release(holding);
        call_fail(call, API_ERROR_LIMIT_EXCEEDED, "The daemon cannot send its answer. Try again.");
        return;
    }
    holding_announce(holding, tells_grant);
    call_free(call);
}

static void answer_queued(Call *call, const Pb__Result *result) {
    Holding *holding = holding_find(call->bus, call->number);
    if (!holding || call->client->gone) {
        /* Its timeout may have come while this answer waited. */
        call->text = boottime_usec() >= call->timeout_at_usec ? "timeout" : NULL;
        fail_lost(call);
        return;
    }
    Writer reply = writer_for_reply(call->message);
    if (call->created_path) {
        writer_text(&reply, call->created_path);
        writer_append(&reply, "t", call->revision);
    }
    writer_append(&reply, "o", api_numbered_path(API_HOLD_PREFIX, call->number).text);
    reply_with_hold(call, holding, &reply, false);
}

static void on_renewed(void *userdata, const Pb__Result *result) {
    Call *call = userdata;
    if (result->status == PB__RESULT__STATUS__OK) {
        call_answer_when_room(call);
        return;
    }
    call_give_up_hold(call);
    call_fail(call, status_error_name(result->status), "%s", result->message);
}

static void answer_granted(Call *call, const Pb__Result *result) {
    Holding *holding = holding_find(call->bus, call->number);
    if (!holding || call->client->gone || !holding_is_held(holding)) {
        fail_lost(call);
        return;
    }
    /* The deadline dates from the host's last renewal, which was before the ttl began. */
    if (holding->ttl_usec && holding->status.deadline_usec < holding->expiry_usec && !call->repeated) {
        call->repeated = true;
        node_renew(call->bus->node, on_renewed, call);
        return;
    }
    Writer reply = writer_for_reply(call->message);
    if (call->wants_path)
        writer_append(&reply, "o", api_numbered_path(API_HOLD_PREFIX, call->number).text);
    writer_append(&reply, "t", holding->status.token);
    if (call->acquires)
        reply_with_hold(call, holding, &reply, true);
    else
        call_send(call, &reply);
}

static void abort_waiting(Call *call) {
    g_queue_unlink(&holding_find(call->bus, call->number)->waiters, &call->wait_link);
    call_give_up_hold(call);
    /* The next start revokes any other kind of hold that it does not find in the ledger. */
    if (call->options.persistent)
        call_fail(call, API_ERROR_OUTCOME_UNKNOWN,
                  "The daemon is stopping, and the hold may still be queued. See 'coordctl holds'.");
    else
        call_fail(call, API_ERROR_NO_QUORUM, "The daemon is stopping. Call again once it is back.");
}

void acquire_wait(Call *call) {
    Holding *holding = holding_find(call->bus, call->number);
    call->answer = answer_granted;
    call->text = holding ? holding->lost_reason : NULL;
    if (!holding || holding->status.state != HOLD_WAITING) {
        call_answer_when_room(call);
        return;
    }
    g_queue_push_tail_link(&holding->waiters, &call->wait_link);
    call_park(call, abort_waiting);
}

static void take_hold(Call *call, const Pb__Result *result) {
    call->number = result->n_holds > 0 ? result->holds[0] : 0;
    Holding *holding = call->number ? holding_take(call, call->number) : NULL;
    /* A try that succeeded is only waiting for its first deadline. */
    if (holding && holding->status.state == HOLD_WAITING) {
        const Hold *hold = state_hold(bus_state(call->bus), call->number);
        holding_set_expiry(holding, hold && hold->token ? NEVER : call->timeout_at_usec);
    }
}

void acquire_answer_queued(Call *call, const Pb__Result *result) {
    take_hold(call, result);
    call->answer = answer_queued;
    call_answer_when_room(call);
}

void acquire_answer_token(Call *call, const Pb__Result *result) {
    take_hold(call, result);
    acquire_wait(call);
}

void acquire_answer_granted(Call *call, const Pb__Result *result) {
    call->wants_path = true;
    acquire_answer_token(call, result);
}
