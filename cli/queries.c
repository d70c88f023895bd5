#include "cli/queries.h"

#include "cli/report.h"
#include "common/names.h"

const Kind kind_lock = {"lock", API_LOCK_PREFIX, API_LOCK};
const Kind kind_election = {"election", API_ELECTION_PREFIX, API_ELECTION};
const Kind kind_counter = {"counter", API_COUNTER_PREFIX, API_COUNTER};
const Kind kind_key = {"key", API_KEYS_PATH, API_KEYS};

int kind_parse(const char *text, const char *choices, const Kind **ret_kind) {
    static const Kind *const kinds[] = {&kind_lock, &kind_election, &kind_counter, &kind_key};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(kinds[i]->name, text))
            *ret_kind = kinds[i];
    return parse_choice("The kind", text, choices);
}

int kind_check_name(const Kind *kind, const char *name) {
    size_t length = strlen(name);
    if (kind != &kind_key && length > LIMIT_NAME_BYTES)
        return fail(STATUS_NO, "The %s's name has %zu bytes, and the limit is %d.", kind->name, length,
                    LIMIT_NAME_BYTES);
    const char *problem = name_problem(name);
    return problem ? fail(STATUS_USAGE, "\"%s\" cannot name a %s: %s.", name, kind->name, problem)
                   : STATUS_OK;
}

Call kind_call(const Kind *kind, const char *name, const char *member, bool changes) {
    int status = kind_check_name(kind, name);
    if (status)
        return (Call){.status = status};
    g_autofree char *path = kind == &kind_key ? g_strdup(kind->prefix) : api_object_path(kind->prefix, name);
    Call call = (changes ? call_change : call_read)(path, kind->interface, member);
    if (kind == &kind_key)
        call_add_text(&call, name);
    return call;
}

static int compare_names(const void *a, const void *b) {
    return strverscmp(record_text(*(json_object *const *)a, "name"),
                      record_text(*(json_object *const *)b, "name"));
}

int query_status(json_object **ret_status) {
    g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, "Status");
    g_autoptr(json_object) record = NULL;
    int status = call_run(&call) ?: call_result_record(&call, &record);
    if (status)
        return status;
    json_object *members = json_object_object_get(record, "members");
    if (!json_object_is_type(members, json_type_array))
        return call_check_reply(-EBADMSG);
    json_object_array_sort(members, compare_names);
    *ret_status = g_steal_pointer(&record);
    return STATUS_OK;
}

static int query_pages(const char *member, const char *kind, const char *name, bool stale, json_object *all) {
    g_autofree char *after = NULL;
    while (!after || *after) {
        g_auto(Call) call = call_read(API_CLUSTER_PATH, API_CLUSTER, member);
        call_open_options(&call);
        call_option(&call, "stale", "b", stale);
        if (kind)
            call_option_text(&call, "kind", kind);
        if (name)
            call_option_text(&call, "name", name);
        if (after)
            call_option_text(&call, "after", after);

        g_autoptr(json_object) page = NULL;
        const char *next;
        int status = call_run(&call) ?: call_result_record(&call, &page) ?: call_result(&call, "s", &next);
        if (status)
            return status;
        FOREACH_RECORD (item, page)
            json_object_array_add(all, json_object_get(item));
        g_free(after);
        after = g_strdup(next);
    }
    return STATUS_OK;
}

int query_holds(const char *kind, const char *name, bool stale, json_object *holds) {
    return query_pages("ListHolds", kind, name, stale, holds);
}

int query_counters(bool stale, json_object *counters) {
    g_autoptr(json_object) pairs = json_object_new_array();
    int status = query_pages("ListCounters", NULL, NULL, stale, pairs);
    FOREACH_RECORD (pair, pairs) {
        json_object *counter = json_object_new_object();
        json_object_object_add(counter, "name", json_object_get(json_object_array_get_idx(pair, 0)));
        json_object_object_add(counter, "value", json_object_get(json_object_array_get_idx(pair, 1)));
        json_object_array_add(counters, counter);
    }
    return status;
}

void key_pager_clear(KeyPager *pager) {
    g_clear_pointer(&pager->after, g_free);
}

bool key_pager_has_more(const KeyPager *pager) {
    return !pager->after || *pager->after;
}

int key_pager_next(KeyPager *pager, Call *ret_call) {
    g_auto(Call) call = kind_call(&kind_key, pager->path, pager->values ? "ListValues" : "List", false);
    call_open_options(&call);
    call_option(&call, "recursive", "b", pager->recursive);
    call_option(&call, "stale", "b", pager->stale);
    if (pager->after)
        call_option_text(&call, "after", pager->after);

    const char *next;
    int status = call_run(&call) ?: call_check_reply(sd_bus_message_skip(call.reply, NULL)) ?: call_result(&call, "s", &next);
    if (status)
        return status;
    g_free(pager->after);
    pager->after = g_strdup(next);
    *ret_call = call;
    call = (Call){0};
    return call_check_reply(sd_bus_message_rewind(ret_call->reply, true));
}

Majority status_majority(json_object *status) {
    Majority majority = {0};
    FOREACH_RECORD (member, json_object_object_get(status, "members")) {
        majority.n_voters += record_flag(member, "voter");
        majority.n_online += record_flag(member, "voter") && record_flag(member, "online");
    }
    majority.n_needed = majority.n_voters / 2 + 1;
    majority.n_spare = majority.n_online - MIN(majority.n_online, majority.n_needed);
    return majority;
}
