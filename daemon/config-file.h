/* The syntax of a configuration file, as editors on any system save it. */
#pragma once

/* `where` is "FILE:LINE". Returns NULL, or an allocated phrase that says what is wrong. */
typedef char *(*ConfigAssign)(void *userdata, const char *where, const char *name, const char *value);

/* Calls `assign` for each setting until one fails. Returns -ENOENT, without a problem, if there is no file.
 */
int config_file_read(const char *path, ConfigAssign assign, void *userdata, char **ret_problem);
