#include "cli/backup-file.h"

#include "cli/report.h"
#include "common/fd.h"
#include "common/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define MAGIC "coord backup "
#define HEADER MAGIC "1\n"
#define CHUNK_MAX_BYTES (4 * MIB)
#define DIGEST_BYTES 32

void backup_file_clear(BackupFile *file) {
    if (file->stream && file->stream != stdin && file->stream != stdout)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    g_free(file->temporary);
    g_clear_pointer(&file->checksum, g_checksum_free);
}

static int fail_to_write(const BackupFile *file) {
    return fail(STATUS_IO, "Cannot write the backup to %s: %s.", file->name, strerror(errno));
}

static int put(BackupFile *file, const void *bytes, size_t size) {
    g_checksum_update(file->checksum, bytes, (gssize)size);
    return fwrite(bytes, 1, size, file->stream) == size ? STATUS_OK : fail_to_write(file);
}

int backup_file_create(BackupFile *file, const char *name) {
    *file = (BackupFile){.name = name, .checksum = g_checksum_new(G_CHECKSUM_SHA256)};
    struct stat existing;
    if (g_str_equal(name, "-")) {
        if (isatty(STDOUT_FILENO))
            return fail(STATUS_USAGE, "A backup is binary. Name a file, or redirect the output.");
        file->stream = stdout;
    } else if (lstat(name, &existing) == 0 && !S_ISREG(existing.st_mode)) {
        return fail(STATUS_USAGE,
                    "%s is not a plain file, so it will not be replaced. Name another, or use -.", name);
    } else {
        g_autofree char *temporary = g_strconcat(name, ".XXXXXX", NULL);
        int fd = mkostemp(temporary, O_CLOEXEC);
        if (fd < 0)
            return fail_to_write(file);
        file->temporary = g_steal_pointer(&temporary);
        file->stream = fdopen(fd, "w");
    }
    return file->stream ? put(file, HEADER, strlen(HEADER)) : fail_to_write(file);
}

int backup_file_write(BackupFile *file, const void *chunk, size_t size) {
    uint32_t prefix = GUINT32_TO_BE((uint32_t)size);
    return put(file, &prefix, sizeof prefix) ?: put(file, chunk, size);
}

static void get_digest(const BackupFile *file, uint8_t ret_digest[DIGEST_BYTES]) {
    size_t size = DIGEST_BYTES;
    g_checksum_get_digest(file->checksum, ret_digest, &size);
}

int backup_file_finish(BackupFile *file) {
    uint8_t digest[DIGEST_BYTES];
    int status = backup_file_write(file, "", 0);
    if (status)
        return status;
    get_digest(file, digest);
    if (fwrite(digest, sizeof digest, 1, file->stream) != 1 || fflush(file->stream) != 0)
        return fail_to_write(file);
    if (!file->temporary)
        return STATUS_OK;

    if (fsync(fileno(file->stream)) < 0 || rename(file->temporary, file->name) < 0)
        return fail_to_write(file);
    g_clear_pointer(&file->temporary, g_free);
    g_autofree char *folder = g_path_get_dirname(file->name);
    AUTO_CLOSE int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder_fd < 0 || fsync(folder_fd) < 0 ? fail_to_write(file) : STATUS_OK;
}

static int refuse(const BackupFile *file, const char *why) {
    if (!file->stream || ferror(file->stream))
        return fail(STATUS_IO, "Cannot read %s: %s.", file->name, strerror(errno));
    return fail(STATUS_NO, "%s %s. Nothing was changed.", file->name, why);
}

static int take(BackupFile *file, void *bytes, size_t size) {
    if (fread(bytes, 1, size, file->stream) != size)
        return refuse(file, "is cut short");
    g_checksum_update(file->checksum, bytes, (gssize)size);
    file->done_bytes += size;
    return STATUS_OK;
}

int backup_file_open(BackupFile *file, const char *name) {
    *file = (BackupFile){.name = name, .checksum = g_checksum_new(G_CHECKSUM_SHA256)};
    file->stream = g_str_equal(name, "-") ? stdin : fopen(name, "re");
    char header[sizeof HEADER] = "";
    struct stat about;
    if (!file->stream || !fgets(header, sizeof header, file->stream) || !g_str_has_prefix(header, MAGIC))
        return refuse(file, "is not a backup of coord");
    if (!g_str_equal(header, HEADER))
        return refuse(file, strchr(header, '\r') ? "was copied as text, which has damaged it"
                                                 : "was written by a newer version of coord");
    g_checksum_update(file->checksum, (const uint8_t *)header, -1);
    if (fstat(fileno(file->stream), &about) == 0)
        file->size_bytes = (uint64_t)about.st_size;
    return STATUS_OK;
}

int backup_file_read(BackupFile *file, GByteArray *chunk) {
    uint32_t size;
    int status = take(file, &size, sizeof size);
    if (status)
        return status;
    size = GUINT32_FROM_BE(size);
    if (size > CHUNK_MAX_BYTES)
        return refuse(file, "is damaged");
    g_byte_array_set_size(chunk, size);
    if (size > 0)
        return take(file, chunk->data, size);

    uint8_t expected[DIGEST_BYTES], found[DIGEST_BYTES];
    get_digest(file, expected);
    if (fread(found, sizeof found, 1, file->stream) != 1)
        return refuse(file, "is cut short");
    return memcmp(expected, found, sizeof found) == 0 && fgetc(file->stream) == EOF
               ? STATUS_OK
               : refuse(file, "is damaged: its checksum is wrong");
}
