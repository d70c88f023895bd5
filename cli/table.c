#include "cli/table.h"

#include "cli/options.h"
#include "cli/text.h"

#include <stdio.h>

/* A longer cell pushes the rest of its own row aside, rather than widening every row. */
#define COLUMN_WIDTH_MAX 60

typedef struct Cell {
    char *text;
    Colour colour;
} Cell;

struct Table {
    size_t n_columns;
    GArray *cells;
};

static void cell_clear(void *cell) {
    g_free(((Cell *)cell)->text);
}

Table *table_new(const char *headings) {
    Table *table = g_new0(Table, 1);
    table->cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    g_array_set_clear_func(table->cells, cell_clear);
    g_auto(GStrv) words = g_strsplit(headings, " ", -1);
    for (; words[table->n_columns]; table->n_columns++)
        table_add_coloured(table, COLOUR_HEADING, words[table->n_columns]);
    return table;
}

void table_free(Table *table) {
    if (table)
        g_array_unref(table->cells);
    g_free(table);
}

void table_add_coloured(Table *table, Colour colour, const char *text) {
    Cell cell = {text_escape(*text ? text : "-", TEXT_LINE), colour};
    g_array_append_val(table->cells, cell);
}

void table_add(Table *table, const char *text) {
    table_add_coloured(table, COLOUR_NONE, text);
}

static void print_cells(const Table *table, size_t first) {
    const Cell *cells = (const void *)table->cells->data;
    g_autofree size_t *widths = g_new0(size_t, table->n_columns);
    for (size_t i = first; i < table->cells->len; i++) {
        size_t width = text_width(cells[i].text);
        if (width <= COLUMN_WIDTH_MAX)
            widths[i % table->n_columns] = MAX(widths[i % table->n_columns], width);
    }
    for (size_t i = first; i < table->cells->len; i++) {
        size_t column = i % table->n_columns, width = text_width(cells[i].text);
        output_coloured(cells[i].colour, cells[i].text);
        if (column + 1 == table->n_columns)
            putchar('\n');
        else
            printf("%*s", (int)(MAX(widths[column], width) - width + 1), "");
    }
}

void table_print(const Table *table, const char *noun) {
    size_t n_rows = table->cells->len / table->n_columns - 1;
    bool legend = !option_given(OPTION_NO_LEGEND);
    if (n_rows > 0)
        print_cells(table, legend ? 0 : table->n_columns);
    if (!legend || !noun)
        return;
    if (n_rows == 0)
        printf("No %ss.\n", noun);
    else
        printf("\n%zu %s%s listed.\n", n_rows, noun, n_rows == 1 ? "" : "s");
}
