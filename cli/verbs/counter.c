/* Counters and IDs. */
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/verbs.h"

#include <stdio.h>

#define CONDITIONS (OPTION_BIT(OPTION_IF_VALUE) | OPTION_BIT(OPTION_IF_VERSION))

static void print_counter(const char *name, int64_t value, bool only_as_json) {
    g_autoptr(json_object) record = json_object_new_object();
    record_set_text(record, "name", name);
    record_set_signed(record, "value", value);
    output_result(record, only_as_json ? NULL : "value");
}

static int call_for_value(Call *call, const char *name) {
    int64_t value;
    int status = call_run(call) ?: call_result(call, "x", &value);
    if (status == STATUS_OK)
        print_counter(name, value, false);
    return status;
}

static Call change_counter(const char *name, const char *member, int64_t number) {
    Call call = kind_call(&kind_counter, name, member, true);
    call_add(&call, "x", number);
    call_write_options(&call, CONDITIONS);
    return call;
}

int verb_counter_get(char **arguments, char **command) {
    g_auto(Call) call = kind_call(&kind_counter, arguments[0], "Get", false);
    return call_for_value(&call, arguments[0]);
}

int verb_counter_add(char **arguments, char **command) {
    int64_t delta;
    int status = parse_signed("DELTA", arguments[1] ?: "1", INT64_MIN, INT64_MAX, &delta);
    if (status)
        return status;
    g_auto(Call) call = change_counter(arguments[0], "Add", delta);
    return call_for_value(&call, arguments[0]);
}

int verb_counter_set(char **arguments, char **command) {
    int64_t value;
    int status = parse_signed("A counter's value", arguments[1], INT64_MIN, INT64_MAX, &value);
    if (status)
        return status;
    g_auto(Call) call = change_counter(arguments[0], "Set", value);
    if ((status = call_run(&call)) == STATUS_OK)
        print_counter(arguments[0], value, true);
    return status;
}

int verb_counter_delete(char **arguments, char **command) {
    g_auto(Call) call = kind_call(&kind_counter, arguments[0], "Delete", true);
    call_write_options(&call, CONDITIONS);
    return call_run(&call);
}

int verb_counter_list(char **arguments, char **command) {
    g_autoptr(json_object) counters = json_object_new_array();
    int status = query_counters(option_given(OPTION_STALE), counters);
    if (status)
        return status;
    output_page();
    if (options.json) {
        output_json(counters);
        return STATUS_OK;
    }
    g_autoptr(Table) table = table_new("NAME VALUE");
    FOREACH_RECORD (counter, counters) {
        table_add(table, record_text(counter, "name"));
        table_add(table, record_text(counter, "value"));
    }
    table_print(table, "counter");
    return STATUS_OK;
}

int verb_id(char **arguments, char **command) {
    uint64_t count = option_number(OPTION_COUNT, 1), first;
    g_auto(Call) call = call_change(API_ID_PATH, API_ID, "Reserve");
    call_add(&call, "u", (uint32_t)count);
    int status = call_run(&call) ?: call_result(&call, "t", &first);
    if (status)
        return status;

    g_autoptr(json_object) record = json_object_new_object();
    record_set_number(record, "id", first);
    record_set_number(record, "count", count);
    output_result(record, NULL);
    for (uint64_t i = 0; i < count && !options.json; i++)
        printf("%" PRIu64 "\n", first + i);
    return STATUS_OK;
}
