/* Reading the key tree. */
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/text.h"
#include "cli/verbs.h"
#include "common/names.h"

#include <stdio.h>

static Call read_key(const char *path, const char *member) {
    Call call = kind_call(&kind_key, path, member, false);
    call_open_options(&call);
    call_pass_options(&call, OPTION_BIT(OPTION_STALE));
    return call;
}

static int read_stat(Call *call, const char *path, json_object **ret_stat) {
    int status = call_result_record(call, ret_stat);
    g_autofree char *canonical = path_canonical(path);
    if (status == STATUS_OK)
        record_set_text(*ret_stat, "path", canonical);
    return status;
}

/* A pipe or file gets the very bytes. A terminal must not be handed escape sequences. */
static void print_value(const void *value, size_t size) {
    if (size == 0)
        return;
    if (!output_is_terminal()) {
        fwrite(value, 1, size, stdout);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    text_append(text, value, size, TEXT_BLOCK);
    printf("%s%s", text->str, g_str_has_suffix(text->str, "\n") ? "" : "\n");
}

int verb_get(char **arguments, char **command) {
    g_auto(Call) call = read_key(arguments[0], "Get");
    const void *value;
    size_t size;
    int status = call_run(&call) ?: call_result_bytes(&call, &value, &size);
    if (status)
        return status;
    if (!options.json) {
        print_value(value, size);
        return STATUS_OK;
    }
    g_autoptr(json_object) stat = NULL;
    if ((status = read_stat(&call, arguments[0], &stat)))
        return status;
    record_set_value(stat, value, size);
    output_json(stat);
    return STATUS_OK;
}

static void print_stat(json_object *stat) {
    g_autofree char *created = output_format_time(record_number(stat, "created_usec"));
    g_autofree char *changed = output_format_time(record_number(stat, "changed_usec"));
    output_property("Path", COLOUR_NONE, "%s", record_text(stat, "path"));
    output_property("Size", COLOUR_NONE, "%s", record_text(stat, "size"));
    output_property("Version", COLOUR_NONE, "%s", record_text(stat, "version"));
    output_property("Owner", COLOUR_NONE, "UID %s on %s", record_text(stat, "uid"),
                    *record_text(stat, "host") ? record_text(stat, "host") : "no member");
    output_property("Created", COLOUR_NONE, "%s, revision %s", created,
                    record_text(stat, "created_revision"));
    output_property("Changed", COLOUR_NONE, "%s, revision %s", changed,
                    record_text(stat, "changed_revision"));
    output_property("Children", COLOUR_NONE, record_flag(stat, "has_children") ? "yes" : "no");
    output_property("Password", COLOUR_NONE, record_flag(stat, "protected") ? "yes" : "no");
    output_property("Ephemeral", COLOUR_NONE, record_flag(stat, "ephemeral") ? "yes" : "no");
}

int verb_stat(char **arguments, char **command) {
    g_auto(Call) call = read_key(arguments[0], "Stat");
    g_autoptr(json_object) stat = NULL;
    int status = call_run(&call) ?: read_stat(&call, arguments[0], &stat);
    if (status)
        return status;
    if (options.json)
        output_json(stat);
    else
        print_stat(stat);
    return STATUS_OK;
}

/* Paths go out as they are, to be fed back to us: the daemon admits no control character to them. */
static int print_path(Call *call, json_object **ret_item) {
    const char *path;
    int status = call_result(call, "s", &path);
    if (status == STATUS_OK && options.json)
        *ret_item = json_object_new_string(path);
    else if (status == STATUS_OK)
        puts(path);
    return status;
}

static int print_path_and_value(Call *call, json_object **ret_item) {
    const char *path;
    const void *value;
    size_t size;
    g_autoptr(json_object) stat = NULL;
    int status = call_check_reply(sd_bus_message_enter_container(call->reply, SD_BUS_TYPE_STRUCT, NULL))
        ?: call_result(call, "s", &path) ?: call_result_bytes(call, &value, &size) ?: read_stat(call, path, &stat)
        ?: call_check_reply(sd_bus_message_exit_container(call->reply));
    if (status)
        return status;
    if (options.json) {
        record_set_value(stat, value, size);
        *ret_item = g_steal_pointer(&stat);
        return STATUS_OK;
    }
    g_autoptr(GString) line = g_string_new(NULL);
    text_append(line, path, strlen(path), TEXT_WORD);
    g_string_append(line, size ? " " : "");
    text_append(line, value, size, TEXT_LINE);
    puts(line->str);
    return STATUS_OK;
}

/* A JSON list is written item by item, so that a large tree is never in memory whole. */
static int print_page(Call *call, size_t *n_items) {
    int status = call_check_reply(sd_bus_message_enter_container(call->reply, SD_BUS_TYPE_ARRAY, NULL));
    while (status == STATUS_OK && sd_bus_message_at_end(call->reply, false) == 0) {
        g_autoptr(json_object) item = NULL;
        status = (option_given(OPTION_VALUES) ? print_path_and_value : print_path)(call, &item);
        if (item)
            output_json_item(item, (*n_items)++);
    }
    return status ?: output_flush();
}

int verb_list(char **arguments, char **command) {
    g_auto(KeyPager) pager = {arguments[0] ?: "/", option_given(OPTION_RECURSIVE), option_given(OPTION_STALE),
                              option_given(OPTION_VALUES)};
    size_t n_items = 0;
    while (key_pager_has_more(&pager)) {
        g_auto(Call) call = {0};
        int status = key_pager_next(&pager, &call);
        if (status)
            return status;
        output_page();
        if ((status = print_page(&call, &n_items)))
            return status;
    }
    if (options.json)
        output_json_end(n_items);
    return STATUS_OK;
}
