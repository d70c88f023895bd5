/* A backup: the line "coord backup 1", then each chunk after its size as 4 bytes, big-endian, then a size of
 * 0 and the SHA-256 of everything before. Functions that return int return a status. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct BackupFile {
    const char *name;
    char *temporary; /* a file is written under this name until it is whole */
    FILE *stream;
    GChecksum *checksum;
    uint64_t size_bytes, done_bytes; /* when reading; the size is 0 for a pipe */
} BackupFile;

/* Removes what was written, unless it was finished. */
void backup_file_clear(BackupFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BackupFile, backup_file_clear)

/* "-" is standard output or input. */
int backup_file_create(BackupFile *file, const char *name);
int backup_file_write(BackupFile *file, const void *chunk, size_t size);
int backup_file_finish(BackupFile *file);

int backup_file_open(BackupFile *file, const char *name);
/* Leaves `chunk` empty at the end, once the checksum has proved right. */
int backup_file_read(BackupFile *file, GByteArray *chunk);
