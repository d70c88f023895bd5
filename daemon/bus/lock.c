/* /Lock/NAME */
#include "daemon/bus/holding.h"
#include "daemon/bus/objects.h"

static int lock_request(Call *call, void (*answer)(Call *, const Pb__Result *), sd_bus_error *error) {
    call->answer = answer;
    return acquire_decode(call, call_add_op(call, PB__OP__TYPE__HOLD_ACQUIRE, &call->options), error);
}

static int decode_lock(Call *call, bool wants_fd, void (*answer)(Call *, const Pb__Result *),
                       sd_bus_error *error) {
    call->wants_fd = wants_fd;
    int r = call_read_options(
        call, OPTIONS_WRITE | OPTIONS_HOLD | OPTION_TIMEOUT | OPTION_SHARED | OPTION_SLOTS, error);
    return r < 0 ? r : lock_request(call, answer, error);
}

CALL_HANDLER(method_acquire) {
    return decode_lock(call, false, acquire_answer_granted, error);
}

CALL_HANDLER(method_acquire_fd) {
    return decode_lock(call, true, acquire_answer_granted, error);
}

CALL_HANDLER(method_enqueue) {
    return decode_lock(call, false, acquire_answer_queued, error);
}

CALL_HANDLER(method_enqueue_fd) {
    return decode_lock(call, true, acquire_answer_queued, error);
}

CALL_HANDLER(method_try_acquire) {
    uint32_t ttl_seconds;
    int r = sd_bus_message_read(message, "u", &ttl_seconds);
    if (r < 0)
        return r;
    if (ttl_seconds == 0 || ttl_seconds > LIMIT_LEASE_MAX_USEC / SEC)
        return sd_bus_error_setf(error, ttl_seconds ? API_ERROR_LIMIT_EXCEEDED : SD_BUS_ERROR_INVALID_ARGS,
                                 "The ttl must be from 1 to %" PRIu64 " seconds.",
                                 LIMIT_LEASE_MAX_USEC / SEC);
    call->options = (Options){.given = OPTION_TIMEOUT, .ttl_usec = ttl_seconds * SEC};
    return lock_request(call, acquire_answer_token, error);
}

static int prepare_token(Call *call, sd_bus_error *error) {
    const Hold *hold = call->token ? state_hold_by_token(bus_state(call->bus), call->token) : NULL;
    if (!hold || hold->queue->kind != call->kind || !g_str_equal(hold->queue->name, call->name))
        return sd_bus_error_setf(error, API_ERROR_STALE_TOKEN,
                                 "The lock '%s' is not held with the token %" PRIu64 ". Acquire it again.",
                                 call->name, call->token);
    call->number = hold->id;
    return prepare_own_hold(call, error);
}

static int decode_token(Call *call, void (*start)(Call *)) {
    call->turn = TURN_WRITE;
    call->prepare = prepare_token;
    call->start = start;
    return sd_bus_message_read(call->message, "t", &call->token);
}

CALL_HANDLER(method_renew_token) {
    return decode_token(call, start_renew);
}

CALL_HANDLER(method_release_token) {
    return decode_token(call, start_release);
}

const sd_bus_vtable lock_vtable[] = {
    SD_BUS_VTABLE_START(0),
    METHOD("Acquire", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", hold, "t", token), method_acquire),
    METHOD("AcquireFd", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", hold, "t", token, "h", fd),
           method_acquire_fd),
    METHOD("Enqueue", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", hold), method_enqueue),
    METHOD("EnqueueFd", SD_BUS_ARGS("a{sv}", options), SD_BUS_RESULT("o", hold, "h", fd), method_enqueue_fd),
    METHOD("TryAcquire", SD_BUS_ARGS("u", ttl_seconds), SD_BUS_RESULT("t", token), method_try_acquire),
    METHOD("Renew", SD_BUS_ARGS("t", token), SD_BUS_NO_RESULT, method_renew_token),
    METHOD("Release", SD_BUS_ARGS("t", token), SD_BUS_NO_RESULT, method_release_token),
    QUEUE_MEMBERS,
    SD_BUS_VTABLE_END,
};
