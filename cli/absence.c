#include "cli/absence.h"

#include "cli/queries.h"
#include "cli/report.h"
#include "common/fd.h"

#include <fcntl.h>

#define RETRY_MIN_USEC (50 * MSEC)
#define RETRY_MAX_USEC (2 * SEC)

int absence_check_caller(const char *what) {
    if (option_given(OPTION_INSTANCE))
        return fail(STATUS_USAGE, "\"%s\" works only with coord.service. Leave out --instance.", what);
    return geteuid() == 0 ? STATUS_OK : fail(STATUS_DENIED, "Only root can run \"%s\".", what);
}

/* The folder is the daemon's, so nothing that is already there is followed or opened. */
int absence_note(const char *file) {
    g_autofree char *folder = g_path_get_dirname(file);
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0 && errno == EEXIST)
        return STATUS_OK;
    AUTO_CLOSE int folder_fd = fd < 0 ? -1 : open(folder, O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0 || fsync(fd) < 0 || fsync(folder_fd) < 0)
        return fail(STATUS_IO, "Cannot create %s: %s.", file, strerror(errno));
    return STATUS_OK;
}

int absence_forget(const char *file) {
    if (unlink(file) < 0 && errno != ENOENT)
        return fail(STATUS_IO, "Cannot remove %s: %s.", file, strerror(errno));
    return STATUS_OK;
}

Call absence_hold_call(const char *lock, uint64_t n_slots, const char *title) {
    Call call = kind_call(&kind_lock, lock, "Acquire", true);
    call_open_options(&call);
    call_option(&call, "persistent", "b", true);
    call_option(&call, "timeout-usec", "t", UINT64_C(0));
    call_option(&call, "slots", "t", n_slots);
    call_option_text(&call, "command", title);
    return call;
}

int absence_release(uint64_t hold_id) {
    g_auto(Call) call = call_change(api_numbered_path(API_HOLD_PREFIX, hold_id).text, API_HOLD, "Release");
    return call_run(&call);
}

/* Without a word, unlike query_status(). Empty while there is no daemon. */
static char *read_state(void) {
    g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, "Status");
    g_autoptr(json_object) record = NULL;
    if (call_try(&call) || call_result_record(&call, &record))
        return g_strdup("");
    return g_strdup(record_text(record, "state"));
}

int absence_end(int (*step)(void)) {
    bool told = false;
    for (uint64_t pause_usec = RETRY_MIN_USEC;; pause_usec = MIN(pause_usec * 5 / 4, RETRY_MAX_USEC)) {
        g_autofree char *state = read_state();
        if (g_str_equal(state, "unconfigured"))
            return STATUS_OK;
        int status = g_str_equal(state, "online") ? step() : STATUS_UNAVAILABLE;
        if (status != STATUS_UNAVAILABLE && status != STATUS_UNKNOWN)
            return status;
        if (!told)
            report("Waiting until this host is online.");
        told = true;
        g_usleep(pause_usec);
    }
}
