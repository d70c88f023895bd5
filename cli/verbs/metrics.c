/* metrics: this host's status in Prometheus's text format. */
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"

#include <stdio.h>

typedef struct Metric {
    const char *name, *field, *help;
} Metric;

static const Metric host_metrics[] = {
    {"online", "online", "Whether this host reaches a majority."},
    {"is_leader", "is_leader", "Whether this host leads."},
    {"leader_token", "leader_token", "The leader's fencing token, or 0. It changes with the leader."},
    {"failures_tolerated", "failures_tolerated", "How many more voters may fail."},
    {"term", "term", "The log's term. It rises when the log fails over."},
    {"revision", "revision", "The last change that this host has applied."},
    {"store_bytes", "store_bytes", "The size that counts against MaxStoreSize=."},
    {"sync_seconds", "sync_usec", "How long a sync of the log takes lately."},
    {"disk_failing", "disk_failing", "Whether writes to the disk fail."},
    {"diverged", "diverged", "Whether this host's data differs from the cluster's."},
};

static const Metric member_metrics[] = {
    {"member_online", "online", "Whether the member is online, as last agreed."},
    {"member_voter", "voter", "Whether the member votes."},
    {"member_drained", "drained", "Whether the member is drained."},
    {"member_lag_entries", "lag", "How many log entries the member was last heard to be behind this host."},
    {"member_round_trip_seconds", "round_trip_usec", "The round trip to the member."},
};

static void print_heading(const Metric *metric) {
    printf("# HELP coord_%s %s\n# TYPE coord_%s gauge\n", metric->name, metric->help, metric->name);
}

static void print_sample(const Metric *metric, json_object *record, const char *labels) {
    if (!json_object_object_get(record, metric->field))
        return;
    unsigned long long number = record_number(record, metric->field);
    if (g_str_has_suffix(metric->field, "_usec"))
        printf("coord_%s%s %llu.%06llu\n", metric->name, labels, number / SEC, number % SEC);
    else
        printf("coord_%s%s %llu\n", metric->name, labels, number);
}

/* Names have no control characters. Two members may share one, so the ID keeps their series apart. */
static char *member_labels(json_object *member) {
    g_autoptr(GString) name = g_string_new(record_text(member, "name"));
    g_string_replace(name, "\\", "\\\\", 0);
    g_string_replace(name, "\"", "\\\"", 0);
    return g_strdup_printf("{name=\"%s\",id=\"%s\"}", name->str, record_text(member, "id"));
}

int verb_metrics(char **arguments, char **command) {
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    bool online = g_str_equal(record_text(record, "state"), "online");
    record_set_flag(record, "online", online);
    record_set_flag(record, "disk_failing", *record_text(record, "disk_trouble"));
    record_set_number(record, "failures_tolerated", online ? status_majority(record).n_spare : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(host_metrics); i++) {
        print_heading(&host_metrics[i]);
        print_sample(&host_metrics[i], record, "");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(member_metrics); i++) {
        print_heading(&member_metrics[i]);
        FOREACH_RECORD (member, json_object_object_get(record, "members")) {
            g_autofree char *labels = member_labels(member);
            print_sample(&member_metrics[i], member, labels);
        }
    }
    return STATUS_OK;
}
