#include "cli/guard/deadline.h"

#include "common/limits.h"

/* The work must be dead, not just signalled, when the allowance is up. So the kill comes a little early. */
#define KILL_LEAD_MAX_USEC (50 * MSEC)
#define KILL_LEAD_DIVISOR 20

static uint64_t earlier(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

Deadline deadline_init(uint64_t stop_allowance_usec) {
    return (Deadline){.stop_allowance_usec = stop_allowance_usec, .kill_usec = NEVER};
}

bool deadline_is_lost(const Deadline *deadline) {
    return deadline->cause >= DEADLINE_CAUSE_LOST;
}

static void set_cause(Deadline *deadline, DeadlineCause cause) {
    if (!deadline_is_lost(deadline) && cause > deadline->cause)
        deadline->cause = cause;
}

static void start_allowance(Deadline *deadline, DeadlineCause cause, uint64_t from_usec) {
    uint64_t grace_usec = deadline->stop_allowance_usec;
    grace_usec -= earlier(grace_usec / KILL_LEAD_DIVISOR, KILL_LEAD_MAX_USEC);
    deadline->kill_usec = earlier(deadline->kill_usec, from_usec + earlier(grace_usec, NEVER - from_usec));
    set_cause(deadline, cause);
}

/* The allowance runs from the deadline, however late we notice: the cluster does not wait for us. */
static void check_expiry(Deadline *deadline, uint64_t now_usec) {
    if (deadline->deadline_usec != 0 && now_usec >= deadline->deadline_usec && !deadline->released)
        start_allowance(deadline, DEADLINE_CAUSE_EXPIRED, deadline->deadline_usec);
}

void deadline_confirmed(Deadline *deadline, uint64_t deadline_usec, uint64_t now_usec) {
    check_expiry(deadline, now_usec);
    if (!deadline_is_lost(deadline) && deadline_usec > deadline->deadline_usec)
        deadline->deadline_usec = deadline_usec;
}

void deadline_lost(Deadline *deadline, uint64_t now_usec) {
    check_expiry(deadline, now_usec);
    if (!deadline->released)
        start_allowance(deadline, DEADLINE_CAUSE_LOST, now_usec);
}

void deadline_asked(Deadline *deadline) {
    if (!deadline->ended)
        set_cause(deadline, DEADLINE_CAUSE_ASKED);
}

void deadline_aborted(Deadline *deadline, uint64_t now_usec) {
    if (!deadline->ended)
        start_allowance(deadline, DEADLINE_CAUSE_ABORTED, now_usec);
}

void deadline_ended(Deadline *deadline) {
    deadline->ended = true;
}

static DeadlineAction once(bool *done, DeadlineAction action) {
    if (*done)
        return DEADLINE_IDLE;
    *done = true;
    return action;
}

DeadlineAction deadline_step(Deadline *deadline, uint64_t now_usec) {
    check_expiry(deadline, now_usec);
    bool stopping = deadline->cause != DEADLINE_CAUSE_NONE;

    if (deadline->ended || (stopping && !deadline->started))
        return once(&deadline->released, DEADLINE_RELEASE);
    if (!stopping)
        return deadline->deadline_usec == 0 ? DEADLINE_IDLE : once(&deadline->started, DEADLINE_START);
    if (now_usec >= deadline->kill_usec)
        return once(&deadline->killed, DEADLINE_KILL);
    return once(&deadline->terminated, DEADLINE_TERMINATE);
}

uint64_t deadline_next_usec(const Deadline *deadline) {
    if (!deadline->started || deadline->killed || deadline->released)
        return NEVER;
    if (deadline_is_lost(deadline))
        return deadline->kill_usec;
    return earlier(deadline->deadline_usec, deadline->kill_usec);
}
