#include "cli/unit/tenure.h"

#include "cli/call.h"
#include "cli/guard/hold-client.h"
#include "cli/guard/pair.h"
#include "cli/text.h"
#include "cli/unit/fence.h"
#include "common/clock.h"

#include <fcntl.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#define LEFTOVER_POLL_USEC (5 * MSEC)
/* Services that we cannot start should run elsewhere. */
#define START_PATIENCE_USEC (10 * SEC)
/* If systemd does not confirm a kill, we die: BindsTo= then stops the services without the bus. */
#define KILL_PATIENCE_USEC (500 * MSEC)
#define RELEASE_PATIENCE_USEC (2 * SEC)

struct Tenure {
    TenureOwner owner;
    char *hold_path;
    int fd;
    Guard guard;
    HoldClient hold;
    sd_event_source *timer;
    timer_t backstop;
    bool has_backstop;
    uint64_t backstop_usec, killed_usec;
    bool unanswered; /* systemd has said nothing since the start */
};

void group_announce(const Group *group, int priority, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = g_strdelimit(text_escape(message, TEXT_BLOCK), "\n", ' ');
    sd_notifyf(false, "STATUS=%s", line);
    for (guint i = 0; i < group->services->len; i++)
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=coordctl",
                        "COORD_TOPIC=unit", "COORD_NAME=" GROUP_HOLD_PREFIX "%s", group->id,
                        "OBJECT_SYSTEMD_UNIT=%s", (const char *)group->services->pdata[i], NULL);
}

/* The guard works with less than the hold's allowance. The rest is for ExecStopPost=, should it hang. */
static uint64_t own_allowance_usec(const Group *group) {
    return group->stop_allowance_usec / 10 * 9;
}

/* When the kernel is to kill us, or 0. A guard that has not even noticed its deadline is given up early. */
static uint64_t backstop_usec(const Tenure *tenure) {
    const Deadline *deadline = &tenure->guard.deadline;
    uint64_t allowance_usec = deadline->stop_allowance_usec;
    if (!deadline->started || deadline->ended)
        return 0;
    if (tenure->killed_usec)
        return tenure->killed_usec + KILL_PATIENCE_USEC;
    if (deadline->kill_usec != NEVER)
        return deadline->kill_usec + allowance_usec / 20;
    return deadline->deadline_usec + allowance_usec / (boottime_usec() < deadline->deadline_usec ? 2 : 1);
}

/* systemd's watchdog could do this, but it may be 250 ms late, and each renewal would wake PID 1. */
static void work_refresh(void *userdata) {
    Tenure *tenure = userdata;
    uint64_t usec = backstop_usec(tenure);
    if (usec == tenure->backstop_usec)
        return;
    tenure->backstop_usec = usec;
    struct itimerspec when = {.it_value = {(time_t)(usec / SEC), (long)(usec % SEC * 1000)}};
    if (timer_settime(tenure->backstop, TIMER_ABSTIME, &when, NULL) < 0)
        abort();
}

static void review_in(Tenure *tenure, uint64_t usec) {
    sd_event_source_set_time(tenure->timer, boottime_usec() + usec);
    sd_event_source_set_enabled(tenure->timer, SD_EVENT_ONESHOT);
}

void tenure_open_gates(Tenure *tenure) {
    const Group *group = tenure->owner.group;
    int r = fence_open(group, tenure->hold_path, tenure->hold.token);
    if (r < 0)
        group_announce(group, LOG_ERR, "Cannot write to " GROUP_RUNTIME_DIRECTORY ": %s.", strerror(-r));
    tenure->owner.started(tenure->owner.userdata);
}

static void work_start(void *userdata) {
    Tenure *tenure = userdata;
    work_refresh(tenure);
    tenure->unanswered = true;
    review_in(tenure, START_PATIENCE_USEC);
    tenure_open_gates(tenure);
}

static void work_terminate(void *userdata) {
    Tenure *tenure = userdata;
    fence_close(tenure->owner.group);
    services_stop(*tenure->owner.services);
}

static void work_kill(void *userdata) {
    Tenure *tenure = userdata;
    if (!tenure->killed_usec)
        work_terminate(tenure);
    fence_kill(tenure->owner.group);
    tenure->killed_usec = tenure->killed_usec ?: boottime_usec();
}

static void work_release(void *userdata) {
    fence_remove(((Tenure *)userdata)->owner.group);
}

void tenure_review(Tenure *tenure) {
    Deadline *deadline = &tenure->guard.deadline;
    const ServicesView *view = services_view(*tenure->owner.services);
    tenure->unanswered &= !view->known;
    if (!(deadline->terminated || deadline->killed) || deadline->ended)
        return;
    if (view->any_running)
        services_stop(*tenure->owner.services);
    if (!view->all_stopped)
        return;
    /* KillMode= may have spared some. */
    if (fence_kill(tenure->owner.group)) {
        review_in(tenure, LEFTOVER_POLL_USEC);
        return;
    }
    deadline_ended(deadline);
    guard_advance(&tenure->guard);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Tenure *tenure = userdata;
    tenure_review(tenure);
    if (tenure->unanswered) {
        group_announce(tenure->owner.group, LOG_ERR, "systemd does not answer on the bus. Giving way.");
        deadline_aborted(&tenure->guard.deadline, boottime_usec());
        guard_advance(&tenure->guard);
    }
    return 0;
}

int tenure_new(sd_event *event, const TenureOwner *owner, const char *hold_path, int fd,
               Tenure **ret_tenure) {
    g_autoptr(Tenure) tenure = g_new(Tenure, 1);
    *tenure =
        (Tenure){.owner = *owner, .hold_path = g_strdup(hold_path), .fd = fcntl(fd, F_DUPFD_CLOEXEC, 3)};
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (tenure->fd < 0 || timer_create(CLOCK_BOOTTIME, &death, &tenure->backstop) < 0)
        return -errno;
    tenure->has_backstop = true;

    GuardWork work = {tenure, work_start, work_terminate, work_kill, work_release, work_refresh};
    int r;
    if ((r = guard_init(&tenure->guard, event, own_allowance_usec(owner->group), &work)) < 0 ||
        (r = sd_event_add_time(event, &tenure->timer, CLOCK_BOOTTIME, NEVER, MSEC, on_timer, tenure)) < 0 ||
        (r = hold_client_init(&tenure->hold, event, tenure->fd, &tenure->guard, true)) < 0)
        return r;
    *ret_tenure = g_steal_pointer(&tenure);
    return 0;
}

void tenure_free(Tenure *tenure) {
    if (!tenure)
        return;
    hold_client_clear(&tenure->hold);
    guard_clear(&tenure->guard);
    sd_event_source_disable_unref(tenure->timer);
    if (tenure->has_backstop)
        timer_delete(tenure->backstop);
    if (tenure->fd >= 0)
        close(tenure->fd);
    g_free(tenure->hold_path);
    g_free(tenure);
}

bool tenure_is_running(const Tenure *tenure) {
    return tenure && tenure->guard.deadline.started && tenure->guard.deadline.cause == DEADLINE_CAUSE_NONE;
}

void tenure_step_down(Tenure *tenure) {
    if (tenure->guard.deadline.cause != DEADLINE_CAUSE_NONE)
        return;
    deadline_asked(&tenure->guard.deadline);
    guard_advance(&tenure->guard);
}

const Deadline *tenure_deadline(const Tenure *tenure) {
    return &tenure->guard.deadline;
}

uint64_t tenure_token(const Tenure *tenure) {
    return tenure->hold.token;
}

void tenure_release(Tenure *tenure) {
    if (!tenure->hold.hung_up)
        hold_release(call_bus_name(), tenure->hold_path, RELEASE_PATIENCE_USEC);
    const Deadline *deadline = &tenure->guard.deadline;
    if (deadline->started && deadline_is_lost(deadline))
        group_announce(tenure->owner.group, LOG_WARNING, "Stopped because %s.",
                       pair_reason(deadline->cause, false));
}
