/* The job's service is bound to us and ordered after us, so its start waits until we are ready. By then its
 * gate is either open, or it is not and systemd skips the start. */
#include "cli/link.h"
#include "cli/report.h"
#include "cli/unit/calendar.h"
#include "cli/unit/guards.h"
#include "cli/unit/manager.h"
#include "cli/unit/tenure.h"
#include "cli/unit/tick.h"

#include <signal.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* A Persistent= timer fires during boot, before this host has found the others. */
#define CLUSTER_PATIENCE_USEC (20 * SEC)

typedef struct Job {
    const Group *group;
    const char *service;
    sd_event *event;
    Services *services;
    Tenure *tenure;
    bool skipped; /* by a condition of its own */
} Job;

/* When the timer fired for the start that is waiting, or 0 if it was asked for in some other way. */
static int find_trigger(const char *service, uint64_t *ret_usec) {
    g_autoptr(json_object) unit = NULL, job = NULL;
    *ret_usec = 0;
    int status = manager_unit(service, &unit);
    const char *path = status ? "/" : manager_field(manager_array(unit, "Job"), 1);
    if (g_str_equal(path, "/") || (status = manager_object(path, &job)))
        return status;
    FOREACH_RECORD (detail, manager_array(job, "ActivationDetails"))
        if (g_str_equal(manager_field(detail, 0), "trigger_timer_realtime_usec"))
            *ret_usec = g_ascii_strtoull(manager_field(detail, 1), NULL, 10);
    return STATUS_OK;
}

static int find_tick(const Group *group, uint64_t fired_usec, uint64_t *ret_tick_usec) {
    g_autofree char *name = group_timer_unit(group);
    g_autoptr(json_object) timer = NULL;
    int status = manager_unit(name, &timer);
    if (status)
        return status;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    FOREACH_RECORD (entry, manager_array(timer, "TimersCalendar"))
        g_strv_builder_add(builder, manager_field(entry, 1));
    g_auto(GStrv) expressions = g_strv_builder_end(builder);

    int64_t instant =
        *expressions ? calendar_latest(calendar_next, expressions, (int64_t)(fired_usec / SEC)) : 0;
    if (instant <= 0)
        return fail(STATUS_IO, "Cannot tell for which OnCalendar= instant %s has fired: %s.", name,
                    instant < 0 ? "systemd-analyze calendar has failed" : "none has passed");
    *ret_tick_usec = (uint64_t)instant * SEC;
    return STATUS_OK;
}

static void add_hold_options(Call *call, const void *userdata) {
    const Job *job = userdata;
    call_option_text(call, "command", job->service);
    call_option(call, "deadlines", "b", true);
    call_option(call, "stop-allowance-usec", "t", job->group->stop_allowance_usec);
    if (job->group->lease_usec)
        call_option(call, "lease-usec", "t", job->group->lease_usec);
}

static void on_started(void *userdata) {
    const Job *job = userdata;
    group_announce(job->group, LOG_INFO, "Runs on this host, with token %" PRIu64 ".",
                   tenure_token(job->tenure));
    sd_notify(false, "READY=1");
}

static void on_services_changed(void *userdata) {
    Job *job = userdata;
    if (!job->tenure)
        return;
    if (services_view(job->services)->all_stopped && tenure_is_running(job->tenure)) {
        g_autofree char *gate = group_gate_path(job->group, job->service);
        job->skipped = access(gate, F_OK) == 0;
        tenure_step_down(job->tenure);
    }
    tenure_review(job->tenure);
}

static int job_follow(Job *job) {
    int r;
    if ((r = sd_event_new(&job->event)) < 0 || (r = sd_event_set_watchdog(job->event, true)) < 0)
        return r;
    return services_new(job->event, job->group, on_services_changed, job, &job->services);
}

/* Were we gone before systemd has skipped the start, that would count as a failed dependency. */
static int job_skip(Job *job) {
    int r = job_follow(job);
    sd_notify(false, "READY=1");
    return r < 0 ? r : loop_run(job->event, &services_view(job->services)->all_stopped, NEVER);
}

static int job_guard(Job *job, Tick *tick) {
    /* systemd stops us only after the service, and the record should still get its result then. */
    signal(SIGTERM, SIG_IGN);
    const char *path;
    int fd, r;
    TenureOwner owner = {job, job->group, &job->services, on_started};
    if ((r = job_follow(job)) < 0 || (r = sd_bus_message_read(tick->hold.reply, "oh", &path, &fd)) < 0 ||
        (r = tenure_new(job->event, &owner, path, fd, &job->tenure)) < 0)
        return r;
    call_clear(&tick->hold);
    call_disconnect();
    const Deadline *deadline = tenure_deadline(job->tenure);
    if ((r = loop_run(job->event, &deadline->released, NEVER)) < 0)
        return r;

    g_autoptr(json_object) unit = NULL;
    tick_finish(tick, deadline_is_lost(deadline)          ? "lost"
                      : job->skipped                      ? "skipped"
                      : manager_unit(job->service, &unit) ? "unknown"
                                                          : record_text(unit, "Result"));
    tenure_release(job->tenure);
    return 0;
}

int job_run(Group *group) {
    Job job = {.group = group, .service = group->services->pdata[0]};
    g_auto(Tick) tick = {TICK_TIMER_FAMILY, group_name(group), .patience_usec = CLUSTER_PATIENCE_USEC,
                         .add_hold_options = add_hold_options, .userdata = &job};
    uint64_t fired_usec;
    int status = find_trigger(job.service, &fired_usec);
    if (!status && fired_usec)
        status = find_tick(group, fired_usec, &tick.tick_usec);
    if (status || (status = tick_claim(&tick))) {
        group_announce(group, LOG_WARNING, "Not started. For the reason, see systemctl status coord-tick@%s.",
                       group_name(group));
        return status;
    }
    if (tick.skipped)
        group_announce(group, LOG_INFO, "Not started here: %s.", tick.skipped);
    /* Whoever has asked for a run must hear that there was none. */
    if (tick.skipped && !fired_usec)
        return STATUS_NO;

    int r = tick.skipped ? job_skip(&job) : job_guard(&job, &tick);
    tenure_free(job.tenure);
    services_free(job.services);
    sd_event_unref(job.event);
    return r < 0 ? fail(STATUS_IO, "Cannot guard the job: %s.", strerror(-r)) : STATUS_OK;
}
