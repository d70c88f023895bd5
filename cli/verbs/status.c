/* The verbs that only look at the cluster. */
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/verbs.h"

#include <stdio.h>

static void print_members(json_object *status, const char *noun) {
    g_autoptr(Table) table = table_new("NAME ADDRESS ROLE STATE LAG RTT ID NOTES");
    FOREACH_RECORD (member, json_object_object_get(status, "members")) {
        bool online = record_flag(member, "online");
        table_add(table, record_text(member, "name"));
        table_add(table, record_text(member, "address"));
        table_add(table, record_text(member, "role"));
        table_add_coloured(table, online ? COLOUR_GOOD : COLOUR_BAD, online ? "online" : "offline");
        table_add(table, record_text(member, "lag"));
        g_autofree char *round_trip =
            g_strdup_printf("%.2fms", (double)record_number(member, "round_trip_usec") / MSEC);
        table_add(table, record_number(member, "round_trip_usec") > 0 ? round_trip : "");
        table_add(table, record_text(member, "id"));

        g_autoptr(GString) notes = g_string_new(NULL);
        if (g_str_equal(record_text(member, "name"), record_text(status, "leader")))
            g_string_append(notes, ",leader");
        for (const char *const *flag = (const char *const[]){"local", "drained", "leaving", "relayed", NULL};
             *flag; flag++)
            if (record_flag(member, *flag))
                g_string_append_printf(notes, ",%s", *flag);
        table_add(table, notes->str + (notes->len > 0));
    }
    table_print(table, noun);
}

static void print_majority(json_object *status) {
    Majority majority = status_majority(status);
    /* Who is online is itself decided by a majority, so without one the list is old news. */
    if (!g_str_equal(record_text(status, "state"), "online")) {
        output_property("Voters", COLOUR_NONE, "%u, of which %u are needed", majority.n_voters,
                        majority.n_needed);
        output_property("Warning", COLOUR_BAD,
                        "This host reaches no majority: it leads nothing and takes no "
                        "writes. The list below is as last agreed.");
        return;
    }
    output_property("Voters", COLOUR_NONE, "%u of %u online, %u needed; %u more may fail", majority.n_online,
                    majority.n_voters, majority.n_needed, majority.n_spare);
    if (majority.n_voters == 2)
        output_property("Warning", COLOUR_WARNING,
                        "With two voters, the loss of either stops the cluster. Add a "
                        "third host; one with Role=witness will do.");
    else if (majority.n_spare == 0)
        output_property("Warning", COLOUR_WARNING, "The loss of one more voter stops the cluster.");
}

static void print_troubles(json_object *status) {
    static const struct {
        const char *field, *before, *after;
    } troubles[] = {
        {"disk_trouble", "This host cannot write to its disk: ", ""},
        {"foreign", "The host at ", " has our key but belongs to another cluster."},
        {"incompatible", "The host at ", " speaks another version of the protocol."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(troubles); i++)
        if (*record_text(status, troubles[i].field))
            output_property("Warning", COLOUR_BAD, "%s%s%s", troubles[i].before,
                            record_text(status, troubles[i].field), troubles[i].after);
    if (record_flag(status, "diverged"))
        output_property("Warning", COLOUR_BAD,
                        "This host's data differs from the cluster's. Have it leave and join again.");
}

static void print_status(json_object *status) {
    const char *state = record_text(status, "state"), *leader = record_text(status, "leader");
    bool is_member = json_object_array_length(json_object_object_get(status, "members")) > 0;
    output_property("Host", COLOUR_NONE, "%s", record_text(status, "host"));
    output_property("State",
                    g_str_equal(state, "online") ? COLOUR_GOOD
                    : is_member                  ? COLOUR_BAD
                                                 : COLOUR_WARNING,
                    "%s", state);
    if (!is_member) {
        print_troubles(status);
        puts(g_str_equal(state, "unconfigured")
                 ? "\nFound a cluster with \"coordctl init\", or enter one with \"coordctl join\"."
                 : "\nThis host has a key and is looking for the other hosts.");
        return;
    }

    if (*leader)
        output_property("Leader", COLOUR_NONE, "%s (token %s)", leader, record_text(status, "leader_token"));
    else
        output_property("Leader", COLOUR_WARNING, "none");
    output_property("Cluster", COLOUR_NONE, "%s", record_text(status, "cluster_id"));
    output_property("Store", COLOUR_NONE, "revision %s, %.1f MiB", record_text(status, "revision"),
                    (double)record_number(status, "store_bytes") / MIB);
    print_majority(status);
    print_troubles(status);
    putchar('\n');
    print_members(status, NULL);
}

static int show_status(bool only_members) {
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    output_page();
    if (options.json)
        output_json(only_members ? json_object_object_get(record, "members") : record);
    else if (only_members)
        print_members(record, "member");
    else
        print_status(record);
    return STATUS_OK;
}

int verb_status(char **arguments, char **command) {
    return show_status(false);
}

int verb_members(char **arguments, char **command) {
    return show_status(true);
}

int verb_leader(char **arguments, char **command) {
    const char *election = arguments[0], *name, *detail;
    uint64_t token;
    g_auto(Call) call = election ? kind_call(&kind_election, election, "Get", false)
                                 : call_read(API_LEADER_PATH, API_LEADER, "Get");
    int status = call_run(&call) ?: call_result(&call, "sst", &name, &detail, &token);
    if (status)
        return status;
    if (!*name && election)
        return fail(STATUS_NO, "The election \"%s\" has no winner.", election);
    if (!*name)
        return fail(STATUS_NO, "No host leads. See coordctl status: drained hosts and witnesses never do.");

    g_autoptr(json_object) record = json_object_new_object();
    record_set_text(record, "name", name);
    record_set_text(record, election ? "value" : "address", detail);
    record_set_number(record, "token", token);
    output_result(record, "name");
    return STATUS_OK;
}

int verb_is_leader(char **arguments, char **command) {
    g_auto(Call) call = call_read(API_LEADER_PATH, "org.freedesktop.DBus.Properties", "Get");
    call_add(&call, "ss", API_LEADER, "IsLeader");
    int is_leader;
    int status = call_run(&call) ?: call_result(&call, "v", "b", &is_leader);
    if (status)
        return status;
    g_autoptr(json_object) record = json_object_new_object();
    record_set_flag(record, "is_leader", is_leader);
    output_result(record, NULL);
    return is_leader ? STATUS_OK : STATUS_NO;
}

int verb_path(char **arguments, char **command) {
    const Kind *kind;
    int status =
        kind_parse(arguments[0], "lock|election|counter", &kind) ?: kind_check_name(kind, arguments[1]);
    if (status)
        return status;
    g_autofree char *path = api_object_path(kind->prefix, arguments[1]);
    g_autoptr(json_object) record = json_object_new_object();
    record_set_text(record, "path", path);
    record_set_text(record, "interface", kind->interface);
    output_result(record, "path");
    return STATUS_OK;
}
