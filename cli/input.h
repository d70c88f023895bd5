/* What coordctl reads: files, secrets and answers. A file named "-" is standard input. Each function
 * returns a status. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `what` is for messages: "the value". */
int input_read(const char *file, const char *what, size_t max_bytes, GString **ret_bytes);
/* The same, for UTF-8 text. A byte order mark is dropped. */
int input_read_text(const char *file, const char *what, size_t max_bytes, char **ret_text);
/* The text of a key or password, without white space around it. From a terminal it is one line, typed
 * after `prompt` without echo. */
int input_read_secret(const char *file, const char *what, const char *prompt, char **ret_secret);
/* A secret of exactly one line. */
int input_read_password(const char *file, const char *prompt, char **ret_password);

/* Whether input_confirm() would ask someone. */
bool input_would_ask(void);
/* Goes ahead with --yes, or if the user at the terminal agrees. */
int input_confirm(const char *format, ...) G_GNUC_PRINTF(1, 2);
