/* Reboots in turn. cli/reboot/turn.h has the rule. */
#include "cli/absence.h"
#include "cli/input.h"
#include "cli/link.h"
#include "cli/queries.h"
#include "cli/reboot/turn.h"
#include "cli/reboot/window.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "common/clock.h"
#include "common/fd.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

/* Held by the one process that is waiting to reboot this host. */
#define WAITER_FILE "/run/coord/reboot.lock"
/* Random, so that hosts which have just made way for each other do not meet again. */
#define RETRY_MIN_USEC (250 * MSEC)
#define RETRY_MAX_USEC SEC

typedef struct Turn {
    const char *lock, *window_text;
    uint64_t n_slots;
    Window window;
    bool has_asked; /* so a slot of this boot is ours to give back, and not that of a reboot under way */
} Turn;

/* What the cluster looked like at one moment, or later. */
typedef struct View {
    json_object *holds, *status;
    json_object *slot;     /* taken by this host since it booted, or NULL */
    json_object *old_slot; /* taken before that, or NULL */
} View;

static void view_clear(View *view) {
    json_object_put(view->holds);
    json_object_put(view->status);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(View, view_clear)

/* A slot says which boot took it, so that it is never freed before the reboot has happened. */
static char *slot_title(void) {
    sd_id128_t boot = {0};
    sd_id128_get_boot(&boot);
    return g_strconcat("reboot-after-", SD_ID128_TO_STRING(boot), NULL);
}

/* The holds first: that read brings this host's replica up to date, and so the status too. */
static int view_read(View *view) {
    view->holds = json_object_new_array();
    int status = query_holds(kind_lock.name, NULL, false, view->holds) ?: query_status(&view->status);
    g_autofree char *title = slot_title();
    FOREACH_RECORD (hold, view->holds)
        if (hold_is_reboot_slot(hold) && record_flag(hold, "local"))
            *(g_str_equal(record_text(hold, "command"), title) ? &view->slot : &view->old_slot) = hold;
    return status;
}

/* Returns the file descriptor, or -1 with errno set. */
static int become_the_waiter(void) {
    AUTO_CLOSE int fd = open(WAITER_FILE, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : g_steal_fd(&fd);
}

/* ---- After the reboot ---- */

static int free_old_slots(void) {
    for (;;) {
        AUTO_CLOSE int waiter_fd = become_the_waiter();
        g_auto(View) view = {0};
        int status = view_read(&view);
        if (status)
            return status;
        /* The file stays if the next reboot is on its way already. */
        if (!view.old_slot)
            return waiter_fd < 0 || view.slot ? STATUS_OK : absence_forget(ABSENCE_REBOOT_FILE);
        if (*record_text(view.status, "disk_trouble") || record_flag(view.status, "diverged"))
            return fail(STATUS_NO, "This host is not healthy, so it keeps its slot. See coordctl status.");
        if ((status = absence_release(record_number(view.old_slot, "id"))))
            return status;
        report("This host is back, and has freed its slot of %s.", record_text(view.old_slot, "name"));
    }
}

/* ---- Before it ---- */

static char *window_obstacle(const Turn *turn) {
    time_t now = time(NULL);
    if (window_is_open(&turn->window, localtime(&now)))
        return NULL;
    return g_strdup_printf("The window \"%s\" is closed.", turn->window_text);
}

static char *find_obstacle(const Turn *turn, const View *view) {
    if (view->old_slot)
        return g_strdup("This host still has the slot of its last reboot. See systemctl status "
                        "coord-reboot-finish.service.");
    return window_obstacle(turn) ?: turn_obstacle(view->status, view->holds, turn->lock, turn->n_slots);
}

static int take_slot(Turn *turn) {
    int status = absence_note(ABSENCE_REBOOT_FILE);
    if (status)
        return status;
    g_autofree char *title = slot_title();
    g_auto(Call) call = absence_hold_call(turn->lock, turn->n_slots, title);
    turn->has_asked = true;
    call_try(&call);
    return call_failed_with(&call, API_ERROR_BUSY) ? STATUS_OK : call_report(&call);
}

static int run_systemctl(const char *verb, GSpawnFlags flags, char **ret_output) {
    int wait_status;
    g_autoptr(GError) error = NULL;
    if (!g_spawn_sync(NULL, (char *[]){"systemctl", (char *)verb, NULL}, NULL, G_SPAWN_SEARCH_PATH | flags,
                      NULL, NULL, ret_output, NULL, &wait_status, &error))
        return fail(STATUS_CANNOT_RUN, "Cannot run systemctl: %s.", error->message);
    return wait_status == 0 ? STATUS_OK : STATUS_IO;
}

static int reboot_now(const Turn *turn, json_object *slot) {
    report("It is this host's turn. Rebooting.");
    if (run_systemctl("reboot", G_SPAWN_CHILD_INHERITS_STDIN, NULL) == STATUS_OK)
        return STATUS_OK;
    /* The shutdown itself may have cut systemctl short. */
    g_autofree char *state = NULL;
    run_systemctl("is-system-running", G_SPAWN_DEFAULT, &state);
    if (state && g_str_has_prefix(state, "stopping"))
        return STATUS_OK;
    if (absence_release(record_number(slot, "id")))
        return fail(STATUS_IO, "systemctl reboot failed. Free the slot with: coordctl break %s", turn->lock);
    return fail(STATUS_IO, "systemctl reboot failed, so the slot was given back.");
}

/* Sets the obstacle, unless it reboots or fails. */
static int try_turn(Turn *turn, char **ret_obstacle) {
    if (!turn->has_asked && (*ret_obstacle = window_obstacle(turn)))
        return STATUS_OK;
    for (;;) {
        g_auto(View) view = {0};
        int status = view_read(&view);
        if (status)
            return status;
        if ((*ret_obstacle = find_obstacle(turn, &view))) {
            if (view.slot && turn->has_asked)
                status = absence_release(record_number(view.slot, "id"));
            turn->has_asked &= status != STATUS_OK;
            return status;
        }
        if (view.slot)
            return reboot_now(turn, view.slot);
        if ((status = take_slot(turn)))
            return status;
    }
}

/* A signal between taking the slot and rebooting would leave it stuck. */
static int try_turn_undisturbed(Turn *turn, char **ret_obstacle) {
    sigset_t signals, before;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGHUP, SIGINT, SIGPIPE, SIGTERM, 0}; *number; number++)
        sigaddset(&signals, *number);
    sigprocmask(SIG_BLOCK, &signals, &before);
    int status = try_turn(turn, ret_obstacle);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static int wait_for_turn(Turn *turn) {
    uint64_t timeout_usec = option_given(OPTION_NONBLOCK) ? 0 : option_number(OPTION_TIMEOUT, NEVER);
    uint64_t until_usec = time_after(boottime_usec(), timeout_usec);
    g_autofree char *told = NULL;
    for (;;) {
        g_autofree char *obstacle = NULL;
        int status = try_turn_undisturbed(turn, &obstacle);
        bool is_passing = status == STATUS_UNAVAILABLE || status == STATUS_UNKNOWN;
        if (status ? !is_passing : !obstacle)
            return status;
        uint64_t now_usec = boottime_usec();
        if (now_usec >= until_usec && status && turn->has_asked)
            return fail(STATUS_UNKNOWN, "Did not reboot, but may have taken a slot. See coordctl holds %s.",
                        turn->lock);
        if (now_usec >= until_usec)
            return status ?: fail(STATUS_NO, "Did not reboot. %s", obstacle);
        if (obstacle && g_strcmp0(obstacle, told) != 0) {
            report("Waiting. %s", obstacle);
            g_autofree char *line = g_strdelimit(g_strdup(obstacle), "\n", ' ');
            sd_notifyf(false, "STATUS=%s", line);
            g_free(told);
            told = g_steal_pointer(&obstacle);
        }
        uint64_t pause_usec = g_random_int_range(RETRY_MIN_USEC, RETRY_MAX_USEC);
        /* The call has reported its error, and will again each time. */
        g_usleep(MIN(status ? 5 * pause_usec : pause_usec, until_usec - now_usec));
    }
}

static int check_cluster(void) {
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    if (g_str_equal(record_text(record, "state"), "unconfigured"))
        return fail(STATUS_UNAVAILABLE, "This host is in no cluster. Join one, or run systemctl reboot.");
    g_autofree char *never = turn_never_comes(record);
    return never ? fail(STATUS_NO, "%s", never) : STATUS_OK;
}

int verb_reboot(char **arguments, char **command) {
    const char *group = options.text[OPTION_GROUP] ?: "default";
    g_autofree char *lock = g_strconcat(REBOOT_LOCK_PREFIX, group, NULL);
    Turn turn = {lock, options.text[OPTION_WINDOW] ?: WINDOW_ALWAYS, option_number(OPTION_SLOTS, 1)};
    if (!*group || group[strspn(group, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-")])
        return fail(STATUS_USAGE, "\"%s\" cannot name a group. Use letters, digits, and any of ._-", group);
    if (window_parse(turn.window_text, &turn.window) < 0)
        return fail(STATUS_USAGE, "--window must be like 02:00-05:00 or \"Sat,Sun 22:00-04:00\", not \"%s\".",
                    turn.window_text);
    int status = kind_check_name(&kind_lock, lock) ?: absence_check_caller("coordctl reboot");
    if (status)
        return status;
    if (option_given(OPTION_FINISH))
        return absence_end(free_old_slots);

    if ((status = check_cluster() ?: input_confirm("This host will reboot as soon as it is its turn.")))
        return status;
    AUTO_CLOSE int waiter_fd = become_the_waiter();
    if (waiter_fd < 0 && errno == EWOULDBLOCK)
        return fail(STATUS_NO, "Another process is already waiting to reboot this host. See systemctl status "
                               "coord-reboot.service.");
    if (waiter_fd < 0)
        return fail(STATUS_IO, "Cannot lock " WAITER_FILE ": %s.", strerror(errno));
    return wait_for_turn(&turn);
}
