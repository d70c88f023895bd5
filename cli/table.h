/* Aligned columns. Cells are escaped so that each row is one line, and an empty one shows as "-". */
#pragma once

#include "cli/output.h"

typedef struct Table Table;

/* The headings are separated by spaces. */
Table *table_new(const char *headings);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Cells fill the rows from left to right. */
void table_add(Table *table, const char *text);
void table_add_coloured(Table *table, Colour colour, const char *text);
/* `noun`, unless NULL, is for a closing line such as "3 members listed." */
void table_print(const Table *table, const char *noun);
