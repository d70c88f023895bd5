/* Closes a file descriptor when its variable goes out of scope. g_steal_fd() keeps it open. */
#pragma once

#include <unistd.h>

static inline void fd_closep(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#define AUTO_CLOSE __attribute__((cleanup(fd_closep)))
