/* backup, restore and recover. */
#include "cli/backup-file.h"
#include "cli/input.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"
#include "common/clock.h"

#include <unistd.h>

#define RESTART_USEC (60 * SEC)
#define POLL_USEC (50 * MSEC)

/* Shows on a terminal, once the work has turned out to be long. */
typedef struct Progress {
    const char *label;
    uint64_t show_usec;
    bool shown;
} Progress;

static Progress progress_begin(const char *label) {
    return (Progress){label, isatty(STDERR_FILENO) ? boottime_usec() + SEC / 2 : NEVER};
}

static void progress_show(Progress *progress, uint64_t percent) {
    if (boottime_usec() < progress->show_usec)
        return;
    fprintf(stderr, "%s %3u%%\r", progress->label, (unsigned)percent);
    progress->show_usec = boottime_usec() + SEC / 10;
    progress->shown = true;
}

static void progress_end(Progress *progress) {
    if (progress->shown)
        fputs("\033[K", stderr);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_end)

int verb_backup(char **arguments, char **command) {
    g_auto(BackupFile) file = {0};
    g_auto(Progress) progress = progress_begin("Backing up");
    uint64_t id = 0;
    int status = backup_file_create(&file, arguments[0]);
    for (int last = false; !status && !last;) {
        const void *chunk;
        size_t size;
        uint32_t percent = 0;
        g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, "ReadBackup");
        call_add(&call, "t", id);
        call_open_options(&call);
        call_pass_options(&call, OPTION_BIT(OPTION_STALE));
        status = call_run(&call)                                ?: call_result(&call, "t", &id)
                 ?: call_result_bytes(&call, &chunk, &size)     ?: call_result(&call, "ub", &percent, &last)
                 ?: backup_file_write(&file, chunk, size);
        progress_show(&progress, percent);
    }
    return status ?: backup_file_finish(&file);
}

static int upload(const char *name, uint64_t *id) {
    g_auto(BackupFile) file = {0};
    g_auto(Progress) progress = progress_begin("Reading the backup");
    g_autoptr(GByteArray) chunk = g_byte_array_new();
    int status = backup_file_open(&file, name) ?: backup_file_read(&file, chunk);
    while (!status && chunk->len > 0) {
        g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, "WriteRestore");
        call_add(&call, "t", *id);
        call_add_bytes(&call, chunk->data, chunk->len);
        status = call_run(&call) ?: call_result(&call, "t", id) ?: backup_file_read(&file, chunk);
        if (file.size_bytes > 0)
            progress_show(&progress, file.done_bytes * 100 / file.size_bytes);
    }
    return status;
}

static int confirm(json_object *before, const char *loss) {
    g_autoptr(GString) others = g_string_new(NULL);
    FOREACH_RECORD (member, json_object_object_get(before, "members"))
        if (!record_flag(member, "local"))
            g_string_append_printf(others, "%s%s",
                                   others->len ? ", "
                                               : " These hosts are shut out; start them only one at a time, "
                                                 "each to run \"coordctl leave --force\": ",
                                   record_text(member, "name"));
    return input_confirm(
        "%s Every lock, election and ephemeral key ends, and this host becomes a new cluster on its "
        "own.%s%s",
        loss, others->str, others->len ? "." : "");
}

/* The daemon starts anew from what it has written. */
static int refound(Call *call, json_object *before) {
    /* The daemon says nothing of how far it is, and a full store takes it seconds. */
    g_auto(Progress) progress = {.shown = isatty(STDERR_FILENO)};
    if (progress.shown)
        fputs("Storing the data...\r", stderr);
    int status = call_run(call);
    if (status)
        return status;
    for (uint64_t until_usec = boottime_usec() + RESTART_USEC; boottime_usec() < until_usec;
         usleep(POLL_USEC)) {
        g_auto(Call) poll = call_read(API_CLUSTER_PATH, API_CLUSTER, "Status");
        g_autoptr(json_object) now = NULL;
        if (call_try(&poll) == STATUS_OK && call_result_record(&poll, &now) == STATUS_OK &&
            g_str_equal(record_text(now, "state"), "online") &&
            !g_str_equal(record_text(now, "cluster_id"), record_text(before, "cluster_id")))
            return STATUS_OK;
    }
    return fail(STATUS_UNAVAILABLE,
                "The new cluster is stored, but does not serve yet. See coordctl doctor.");
}

int verb_restore(char **arguments, char **command) {
    g_autoptr(json_object) before = NULL;
    uint64_t id = 0;
    int status = query_status(&before) ?: upload(arguments[0], &id)
                 ?: confirm(before, "All keys, counters and passwords are replaced by the backup's.");
    if (status)
        return status;
    g_auto(Call) call = call_change(API_CLUSTER_PATH, API_CLUSTER, "Restore");
    call_add(&call, "t", id);
    return refound(&call, before);
}

int verb_recover(char **arguments, char **command) {
    g_autoptr(json_object) before = NULL;
    int status = query_status(&before) ?: confirm(before, "Writes that had not reached this host are lost.");
    if (status)
        return status;
    g_auto(Call) call = call_change(API_CLUSTER_PATH, API_CLUSTER, "Recover");
    return refound(&call, before);
}
