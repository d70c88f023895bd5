#include "daemon/store/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

int file_errno(void) {
    return errno == ESTALE || errno <= 0 ? -EIO : -errno;
}

int file_open(const char *directory, const char *name, int flags) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    int fd = open(path, flags | O_CLOEXEC, 0600);
    return fd < 0 ? file_errno() : fd;
}

int file_read(int fd, uint64_t offset, void *buffer, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = pread(fd, (uint8_t *)buffer + done, size - done, (off_t)(offset + done));
        if (n <= 0)
            return n == 0 ? FILE_DAMAGED : file_errno();
        done += n;
    }
    return 0;
}

int file_write(int fd, uint64_t offset, const void *buffer, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = pwrite(fd, (const uint8_t *)buffer + done, size - done, (off_t)(offset + done));
        if (n < 0)
            return file_errno();
        done += n;
    }
    return 0;
}

int file_sync(int fd) {
    return fdatasync(fd) < 0 ? file_errno() : 0;
}

int file_sync_directory(const char *directory) {
    AUTO_CLOSE int fd = file_open(directory, ".", O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fd;
    return fsync(fd) < 0 ? file_errno() : 0;
}

int file_rename(const char *directory, const char *from, const char *to) {
    g_autofree char *from_path = g_build_filename(directory, from, NULL);
    g_autofree char *to_path = g_build_filename(directory, to, NULL);
    if (rename(from_path, to_path) < 0 && (errno != ENOENT || access(to_path, F_OK) < 0))
        return file_errno();
    return file_sync_directory(directory);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position) {
    return remove(path);
}

int file_remove_folder(const char *directory, const char *name) {
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT ? file_errno() : 0;
}
