/* Standard output: the pager, colour, JSON and write errors. */
#pragma once

#include "cli/record.h"

typedef enum Colour {
    COLOUR_NONE,
    COLOUR_HEADING,
    COLOUR_GOOD,
    COLOUR_WARNING,
    COLOUR_BAD,
} Colour;

bool output_is_terminal(void);
/* Sends the rest of the output through a pager, on a terminal. */
void output_page(void);
void output_coloured(Colour colour, const char *text);
void output_json(json_object *value);
/* A JSON array, an item at a time. */
void output_json_item(json_object *item, size_t index);
void output_json_end(size_t n_items);
/* Prints a record with --json, and otherwise its one field, if any, as a line. */
void output_result(json_object *record, const char *field);
/* One "Label: text" line of a listing like systemctl status. */
void output_property(const char *label, Colour colour, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* A wall-clock time in the local zone. */
char *output_format_time(uint64_t wall_usec);

/* Returns a status: whether all output so far was written. */
int output_flush(void);
/* Flushes, waits for the pager, and returns the status to exit with. */
int output_finish(int status);
