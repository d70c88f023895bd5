/* File operations that the store's formats share. */
#pragma once

#include "common/fd.h"

#include <errno.h>
#include <glib.h>
#include <stdint.h>

/* What reading a file can find, beside an error of the system. */
#define FILE_DAMAGED (-EBADMSG)
#define FILE_TOO_NEW (-EPROTONOSUPPORT)

/* The negative errno of the call that just failed. A network file system's ESTALE becomes EIO, so that it is
 * not taken for the node's verdict on its data. */
int file_errno(void);

/* Returns a descriptor. A file that `flags` creates has mode 0600. */
int file_open(const char *directory, const char *name, int flags);
/* FILE_DAMAGED if the file ends first. */
int file_read(int fd, uint64_t offset, void *buffer, size_t size);
int file_write(int fd, uint64_t offset, const void *buffer, size_t size);
int file_sync(int fd);
int file_sync_directory(const char *directory);
/* Durably. Doing it again after a failure is harmless, even if only the sync failed. */
int file_rename(const char *directory, const char *from, const char *to);
/* Removes a folder of plain files, if it exists. */
int file_remove_folder(const char *directory, const char *name);
