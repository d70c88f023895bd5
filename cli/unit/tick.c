#include "cli/unit/tick.h"

#include "cli/output.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "common/clock.h"

#include <unistd.h>

#define RETRY_MIN_USEC (10 * MSEC)
#define RETRY_MAX_USEC (500 * MSEC)
/* Outlasts the default lease and allowance of a host that died between the lock and the claim. */
#define BUSY_PATIENCE_USEC (20 * SEC)
#define FINISH_PATIENCE_USEC (5 * SEC)

/* One claim, through all its attempts. */
typedef struct Claim {
    Tick *tick;
    char *lock, *host;
    char *hold_path;
    uint64_t token;
    bool won;
    Call call; /* the last one, not yet reported */
} Claim;

void tick_clear(Tick *tick) {
    g_free(tick->skipped);
    call_clear(&tick->hold);
    json_object_put(tick->record);
}

json_object *tick_parse_record(const void *value, size_t size) {
    g_autofree char *text = g_strndup(size ? value : "", size);
    g_autoptr(json_object) record = json_tokener_parse(text);
    return json_object_is_type(record, json_type_object) ? g_steal_pointer(&record)
                                                         : json_object_new_object();
}

static Call key_call(const Tick *tick, const char *member, bool changes) {
    g_autofree char *component = g_uri_escape_string(tick->name, "@:\\", TRUE);
    g_autofree char *path = g_strdup_printf("/%s/%s", tick->family, component);
    return kind_call(&kind_key, path, member, changes);
}

static Call write_call(const Tick *tick, uint64_t token) {
    const char *text = json_object_to_json_string_ext(tick->record, JSON_C_TO_STRING_PLAIN);
    Call call = key_call(tick, "Set", true);
    call_add_bytes(&call, text, strlen(text));
    call_write_options(&call, 0);
    call_option(&call, "if-version", "t", tick->version);
    if (token)
        call_option(&call, "if-token", "t", token);
    return call;
}

static Call *claim_call(Claim *claim, Call call) {
    call_clear(&claim->call);
    claim->call = call;
    return &claim->call;
}

static int read_host(Claim *claim) {
    Call *call = claim_call(claim, call_read(API_CLUSTER_PATH, API_CLUSTER, "Status"));
    g_autoptr(json_object) cluster = NULL;
    int status = call_try(call) ?: call_result_record(call, &cluster);
    if (status)
        return status;
    g_free(claim->host);
    claim->host = g_strdup(record_text(cluster, "host"));
    FOREACH_RECORD (member, json_object_object_get(cluster, "members"))
        if (claim->tick->tick_usec && record_flag(member, "local") &&
            (record_flag(member, "drained") || g_str_equal(record_text(member, "role"), "witness")))
            claim->tick->skipped = g_strdup("this host is drained, or a witness");
    return STATUS_OK;
}

static int read_record(Claim *claim) {
    Tick *tick = claim->tick;
    Call *call = claim_call(claim, key_call(tick, "Get", false));
    call_open_options(call);
    const void *value = NULL;
    size_t size = 0;
    g_autoptr(json_object) stat = NULL;
    int status = call_try(call) ?: call_result_bytes(call, &value, &size) ?: call_result_record(call, &stat);
    if (status && !call_failed_with(call, API_ERROR_NOT_FOUND))
        return status;
    json_object_put(tick->record);
    tick->record = tick_parse_record(value, size);
    tick->version = record_number(stat, "version");

    /* If it has our token, a claim whose answer we missed has taken effect. */
    uint64_t claimed_usec = record_number(tick->record, "tick_usec");
    claim->won = claim->token && record_number(tick->record, "token") == claim->token;
    if (!claim->won && tick->tick_usec && claimed_usec >= tick->tick_usec) {
        g_autofree char *when = output_format_time(claimed_usec);
        tick->skipped =
            g_strdup_printf("the tick of %s has gone to %s", when, record_text(tick->record, "host"));
    }
    return STATUS_OK;
}

/* The lock's holder is either running the job, or about to claim a tick and may yet fail to. */
static int check_holder(Claim *claim) {
    Tick *tick = claim->tick;
    if (!g_str_equal(record_text(tick->record, "result"), TICK_RUNNING))
        return STATUS_NO;
    Call *call = claim_call(claim, kind_call(&kind_lock, claim->lock, "Check", false));
    call_add(call, "t", record_number(tick->record, "token"));
    int stands;
    int status = call_try(call) ?: call_result(call, "b", &stands);
    if (status || !stands)
        return status ?: STATUS_NO;
    tick->skipped = g_strdup_printf("a run on %s is still going", record_text(tick->record, "host"));
    return STATUS_OK;
}

static int take_lock(Claim *claim) {
    Tick *tick = claim->tick;
    if (!claim->hold_path) {
        Call *call = claim_call(claim, kind_call(&kind_lock, claim->lock, "EnqueueFd", false));
        call_write_options(call, 0);
        call_option(call, "timeout-usec", "t", UINT64_C(0));
        tick->add_hold_options(call, tick->userdata);
        const char *path;
        int status = call_try(call) ?: call_result(call, "o", &path);
        if (status)
            return call_failed_with(call, API_ERROR_BUSY) ? check_holder(claim) : status;
        claim->hold_path = g_strdup(path);
        sd_bus_message_rewind(call->reply, true);
        tick->hold = *call;
        *call = (Call){0};
    }
    Call *call = claim_call(claim, call_read(claim->hold_path, API_HOLD, "Wait"));
    return call_try(call) ?: call_result(call, "t", &claim->token);
}

static void drop_lock(Claim *claim) {
    if (!claim->hold_path)
        return;
    g_auto(Call) call = call_change(claim->hold_path, API_HOLD, "Release");
    call_try(&call);
    call_clear(&claim->tick->hold);
    g_clear_pointer(&claim->hold_path, g_free);
    claim->token = 0;
}

static int write_claim(Claim *claim) {
    Tick *tick = claim->tick;
    uint64_t tick_usec = tick->tick_usec ?: record_number(tick->record, "tick_usec");
    json_object_put(tick->record);
    tick->record = json_object_new_object();
    record_set_number(tick->record, "tick_usec", tick_usec);
    record_set_text(tick->record, "host", claim->host);
    record_set_number(tick->record, "token", claim->token);
    record_set_number(tick->record, "started_usec", (uint64_t)g_get_real_time());
    record_set_text(tick->record, "result", TICK_RUNNING);
    int status = call_try(claim_call(claim, write_call(tick, claim->token)));
    claim->won = status == STATUS_OK;
    tick->version += claim->won;
    return status;
}

static int claim_attempt(Claim *claim) {
    int (*const steps[])(Claim *) = {read_host, read_record, take_lock, write_claim};
    int status = STATUS_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(steps) && !status && !claim->won && !claim->tick->skipped; i++)
        status = steps[i](claim);
    if (call_failed_with(&claim->call, API_ERROR_STALE_TOKEN))
        drop_lock(claim);
    return status;
}

static bool is_contention(const Claim *claim, int status) {
    const Call *call = &claim->call;
    return status == STATUS_NO && !call->status &&
           (call->reply ||
            sd_bus_error_has_names(&call->error, API_ERROR_BUSY, API_ERROR_CONFLICT, API_ERROR_STALE_TOKEN));
}

static bool is_outage(int status) {
    return status == STATUS_UNAVAILABLE || status == STATUS_UNKNOWN;
}

int tick_claim(Tick *tick) {
    Claim claim = {.tick = tick, .lock = g_strjoin(".", tick->family, tick->name, NULL)};
    uint64_t start_usec = boottime_usec();
    int status;
    for (uint64_t pause_usec = RETRY_MIN_USEC;; pause_usec = MIN(pause_usec * 2, RETRY_MAX_USEC)) {
        status = claim_attempt(&claim);
        uint64_t patience_usec = is_contention(&claim, status) ? BUSY_PATIENCE_USEC
                                 : is_outage(status)           ? tick->patience_usec
                                                               : 0;
        if (boottime_usec() - start_usec >= patience_usec)
            break;
        usleep((useconds_t)pause_usec);
    }
    if (is_contention(&claim, status)) {
        tick->skipped = g_strdup_printf("the lock %s is taken", claim.lock);
        status = STATUS_OK;
    } else if (status) {
        call_report(&claim.call);
    }
    if (!claim.won)
        drop_lock(&claim);
    call_clear(&claim.call);
    g_free(claim.lock);
    g_free(claim.host);
    g_free(claim.hold_path);
    return status;
}

void tick_finish(Tick *tick, const char *result) {
    record_set_text(tick->record, "result", result);
    record_set_number(tick->record, "ended_usec", (uint64_t)g_get_real_time());
    for (uint64_t until_usec = boottime_usec() + FINISH_PATIENCE_USEC;; usleep(RETRY_MAX_USEC / 5)) {
        g_auto(Call) call = write_call(tick, 0);
        int status = call_try(&call);
        if (!status || call_failed_with(&call, API_ERROR_CONFLICT))
            return;
        if (!is_outage(status) || boottime_usec() >= until_usec) {
            report("The result (%s) is not recorded: %s", result, call.error.message ?: "see above.");
            return;
        }
    }
}
