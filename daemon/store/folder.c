/* Making, setting aside and removing the data folder, each by one rename. */
#include "daemon/store/internal.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define SCRATCH_FOLDER DATA_FOLDER ".tmp"
#define SET_ASIDE_PREFIX "set-aside."
#define SET_ASIDE_COPIES 3

bool store_exists(const char *state_directory) {
    g_autofree char *path = g_build_filename(state_directory, DATA_FOLDER, NULL);
    return access(path, F_OK) == 0 || errno != ENOENT;
}

static int create_files(const char *directory) {
    const uint64_t nothing[MARK_FIELDS] = {0};
    g_autoptr(GBytes) no_vote = g_bytes_new(NULL, 0);
    g_autoptr(GBytes) mark = block_pack_numbers(nothing, MARK_FIELDS);
    int r = mkdir(directory, 0700) < 0 ? file_errno() : records_create(directory);
    if (r >= 0)
        r = slots_create(directory, VOTE_FILE, VOTE_MAGIC, no_vote);
    return r < 0 ? r : slots_create(directory, MARK_FILE, MARK_MAGIC, mark);
}

int store_create(const char *state_directory) {
    g_autofree char *scratch = g_build_filename(state_directory, SCRATCH_FOLDER, NULL);
    int r = file_remove_folder(state_directory, SCRATCH_FOLDER);
    if (r >= 0)
        r = create_files(scratch);
    return r < 0 ? r : file_rename(state_directory, SCRATCH_FOLDER, DATA_FOLDER);
}

int store_remove(const char *state_directory) {
    int r = file_remove_folder(state_directory, SCRATCH_FOLDER);
    if (r < 0 || !store_exists(state_directory))
        return r;
    r = file_rename(state_directory, DATA_FOLDER, SCRATCH_FOLDER);
    return r < 0 ? r : file_remove_folder(state_directory, SCRATCH_FOLDER);
}

/* Removes the copies numbered below `keep_from`, and finds the highest number. */
static int scan_copies(const char *state_directory, uint64_t keep_from, uint64_t *ret_newest) {
    g_autoptr(GDir) entries = g_dir_open(state_directory, 0, NULL);
    if (!entries)
        return -EIO;

    uint64_t newest = 0;
    for (const char *name; (name = g_dir_read_name(entries));) {
        guint64 number;
        if (!g_str_has_prefix(name, SET_ASIDE_PREFIX) ||
            !g_ascii_string_to_unsigned(name + strlen(SET_ASIDE_PREFIX), 10, 1, INT64_MAX, &number, NULL))
            continue;
        newest = MAX(newest, number);
        int r = number < keep_from ? file_remove_folder(state_directory, name) : 0;
        if (r < 0)
            return r;
    }
    *ret_newest = newest;
    return 0;
}

int store_set_aside(const char *state_directory, char **ret_path) {
    if (!store_exists(state_directory)) {
        *ret_path = NULL;
        return 0;
    }

    uint64_t newest = 0;
    int r = scan_copies(state_directory, 0, &newest);
    if (r >= 0 && newest >= SET_ASIDE_COPIES)
        r = scan_copies(state_directory, newest + 2 - SET_ASIDE_COPIES, &newest);
    if (r < 0)
        return r;

    g_autofree char *name = g_strdup_printf(SET_ASIDE_PREFIX "%" PRIu64, newest + 1);
    r = file_rename(state_directory, DATA_FOLDER, name);
    if (r >= 0)
        *ret_path = g_build_filename(state_directory, name, NULL);
    return r;
}
