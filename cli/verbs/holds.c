/* Other people's holds: listing and breaking them. */
#include "cli/input.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/verbs.h"

static int find_holds(const char *name, json_object *holds) {
    const char *kind = options.text[OPTION_KIND];
    bool stale = option_given(OPTION_STALE);
    if (kind || !name)
        return query_holds(kind, name, stale, holds);
    return query_holds("lock", name, stale, holds) ?: query_holds("election", name, stale, holds);
}

static void print_holds(json_object *holds) {
    g_autoptr(Table) table = table_new("KIND NAME STATE TOKEN HOST USER PID SINCE ID COMMAND");
    FOREACH_RECORD (hold, holds) {
        const char *state = record_text(hold, "state");
        g_autofree char *since = output_format_time(record_number(hold, "since_usec"));
        table_add(table, record_text(hold, "kind"));
        table_add(table, record_text(hold, "name"));
        table_add_coloured(table,
                           g_str_equal(state, "held")      ? COLOUR_GOOD
                           : g_str_equal(state, "revoked") ? COLOUR_BAD
                                                           : COLOUR_NONE,
                           state);
        table_add(table, record_number(hold, "token") ? record_text(hold, "token") : "");
        table_add(table, record_text(hold, "host"));
        table_add(table, record_text(hold, "user"));
        table_add(table, record_text(hold, "pid"));
        /* One word, for awk. */
        table_add(table, g_strdelimit(since, " ", 'T'));
        table_add(table, record_text(hold, "id"));
        table_add(table, record_text(hold, "command"));
    }
    table_print(table, "hold");
}

int verb_holds(char **arguments, char **command) {
    g_autoptr(json_object) holds = json_object_new_array();
    int status = find_holds(arguments[0], holds);
    if (status)
        return status;
    output_page();
    if (options.json)
        output_json(holds);
    else
        print_holds(holds);
    return STATUS_OK;
}

static bool is_to_break(json_object *hold) {
    if (option_given(OPTION_HOLD))
        return record_number(hold, "id") == options.number[OPTION_HOLD];
    return record_number(hold, "token") != 0;
}

/* By its ID, so that a successor who took over while the user read the question is spared. */
static int break_hold(const Kind *kind, const char *name, json_object *hold) {
    g_auto(Call) call = kind_call(kind, name, "Break", true);
    call_write_options(&call, 0);
    call_option(&call, "hold", "t", record_number(hold, "id"));
    call_try(&call);
    return call_failed_with(&call, API_ERROR_NOT_FOUND) ? STATUS_OK : call_report(&call);
}

int verb_break(char **arguments, char **command) {
    const char *name = arguments[0];
    const Kind *kind = NULL;
    g_autoptr(json_object) holds = json_object_new_array();
    int status =
        option_given(OPTION_KIND) ? kind_parse(options.text[OPTION_KIND], "lock|election", &kind) : STATUS_OK;
    if (status || (status = find_holds(name, holds)))
        return status;

    g_autoptr(GString) victims = g_string_new(NULL);
    FOREACH_RECORD (hold, holds) {
        if (!is_to_break(hold))
            continue;
        if (kind && !g_str_equal(kind->name, record_text(hold, "kind")))
            return fail(STATUS_USAGE, "Both a lock and an election are named \"%s\". Choose with --kind.",
                        name);
        kind = g_str_equal(record_text(hold, "kind"), kind_lock.name) ? &kind_lock : &kind_election;
        g_string_append_printf(victims, "%s%s (PID %s of %s on %s)", victims->len ? ", " : "",
                               record_text(hold, "command"), record_text(hold, "pid"),
                               record_text(hold, "user"), record_text(hold, "host"));
    }
    if (!kind || victims->len == 0)
        return fail(STATUS_NO, "There is no such hold on \"%s\". See coordctl holds.", name);
    if (input_would_ask())
        status = input_confirm("This takes the %s \"%s\" from %s, whose work will be cut short.", kind->name,
                               name, victims->str);
    FOREACH_RECORD (hold, holds)
        if (status == STATUS_OK && is_to_break(hold))
            status = break_hold(kind, name, hold);
    return status;
}
