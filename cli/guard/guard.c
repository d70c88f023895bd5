#include "cli/guard/guard.h"

#include "common/clock.h"

#include <glib.h>

/* What survives the first kills is stuck in the kernel or not ours to kill, so the retries slow down. */
#define KILL_INTERVAL_MIN_USEC MSEC
#define KILL_INTERVAL_MAX_USEC (500 * MSEC)

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Guard *guard = userdata;
    if (guard->deadline.killed && !guard->deadline.ended)
        guard->work.kill(guard->work.userdata);
    guard_advance(guard);
    return 0;
}

int guard_init(Guard *guard, sd_event *event, uint64_t stop_allowance_usec, const GuardWork *work) {
    *guard = (Guard){
        .deadline = deadline_init(stop_allowance_usec),
        .work = *work,
        .kill_interval_usec = KILL_INTERVAL_MIN_USEC,
    };
    int r = sd_event_add_time(event, &guard->timer, CLOCK_BOOTTIME, NEVER, 1, on_timer, guard);
    if (r < 0)
        return r;
    return sd_event_source_set_priority(guard->timer, SD_EVENT_PRIORITY_IMPORTANT);
}

void guard_clear(Guard *guard) {
    guard->timer = sd_event_source_disable_unref(guard->timer);
}

static void arm_timer(Guard *guard) {
    uint64_t next_usec = deadline_next_usec(&guard->deadline);
    if (guard->deadline.killed && !guard->deadline.ended) {
        next_usec = boottime_usec() + guard->kill_interval_usec;
        guard->kill_interval_usec = MIN(guard->kill_interval_usec * 5 / 4, KILL_INTERVAL_MAX_USEC);
    }
    sd_event_source_set_time(guard->timer, next_usec);
    sd_event_source_set_enabled(guard->timer, SD_EVENT_ONESHOT);
}

void guard_advance(Guard *guard) {
    const GuardWork *work = &guard->work;
    for (;;) {
        uint64_t now_usec = boottime_usec();
        if (work->refresh)
            work->refresh(work->userdata);
        switch (deadline_step(&guard->deadline, now_usec)) {
        case DEADLINE_START:
            work->start(work->userdata);
            break;
        case DEADLINE_TERMINATE:
            work->terminate(work->userdata);
            break;
        case DEADLINE_KILL:
            work->kill(work->userdata);
            break;
        case DEADLINE_RELEASE:
            work->release(work->userdata);
            break;
        case DEADLINE_IDLE:
            arm_timer(guard);
            return;
        }
    }
}
