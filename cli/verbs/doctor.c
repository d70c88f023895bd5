/* doctor: what is wrong, and what to do about it, from this host's own view. */
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/verbs.h"

#include <stdio.h>

/* Voters send a beacon every 50 election timeouts. */
#define BEACON_TIMEOUTS 120
#define SLOW_SYNC_USEC (100 * MSEC)
#define LONG_HOLD_USEC (SEC * 60 * 60)

typedef struct Doctor {
    json_object *status, *members, *findings;
    bool online;
} Doctor;

G_GNUC_PRINTF(4, 5)
static void find(Doctor *doctor, const char *id, const char *fix, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object *finding = json_object_new_object();
    record_set_text(finding, "id", id);
    record_set_text(finding, "cause", cause);
    record_set_text(finding, "fix", fix);
    json_object_array_add(doctor->findings, finding);
}

static json_object *member_where(const Doctor *doctor, const char *field, const char *text) {
    FOREACH_RECORD (member, doctor->members)
        if (g_str_equal(record_text(member, field), text))
            return member;
    return NULL;
}

static void check_majority(Doctor *doctor) {
    const char *state = record_text(doctor->status, "state");
    Majority majority = status_majority(doctor->status);
    if (g_str_equal(state, "unconfigured"))
        find(doctor, "unconfigured",
             "Run \"coordctl init\" on the first host and \"coordctl join\" on the others.",
             "This host is in no cluster.");
    else if (g_str_equal(state, "joining"))
        find(doctor, "joining", "Start a majority of the other hosts, and see to anything else listed here.",
             "This host has a key, but no cluster has admitted it yet.");
    else if (!doctor->online)
        find(doctor, "no-majority",
             "Bring the other voters back. If they are gone for good, run \"coordctl recover\" here.",
             "This host reaches fewer than the %u of %u voters that are needed.", majority.n_needed,
             majority.n_voters);
    else if (majority.n_spare == 0)
        find(doctor, "no-tolerance",
             majority.n_online < majority.n_voters
                 ? "Bring the offline voters back, or add a host."
                 : "Use three hosts or more; one with Role=witness will do.",
             "No failure is tolerated: %u of %u voters are online, and a majority is %u.", majority.n_online,
             majority.n_voters, majority.n_needed);
}

static bool is_recent(const Doctor *doctor, json_object *record) {
    return json_object_object_get(record, "beacon_age_usec") &&
           record_number(record, "beacon_age_usec") <
               BEACON_TIMEOUTS * record_number(doctor->status, "election_timeout_usec");
}

static void check_link(Doctor *doctor, json_object *member) {
    const char *name = record_text(member, "name"), *address = record_text(member, "address");
    bool expected =
        record_flag(member, "voter") || record_flag(member_where(doctor, "local", "true"), "voter");
    if (record_flag(member, "local") || (record_flag(member, "linked") && !record_flag(member, "relayed")))
        return;
    /* A member that was restored into a cluster of its own sends beacons too, and no port is to blame. */
    if (expected && is_recent(doctor, member) && !*record_text(doctor->status, "foreign"))
        find(doctor, "one-way",
             "Open that TCP port in both hosts' firewalls (the profile \"coord\" does), and check the route "
             "from "
             "here.",
             "%s's beacons arrive, but there is no link to %s: the port is blocked, or the link works only "
             "one way.",
             name, address);
    else if (doctor->online && !record_flag(member, "online"))
        find(doctor, "offline", "Start it. If it is gone for good, run \"coordctl remove\" on its name.",
             "%s is offline.", name);
    else if (expected)
        find(doctor, "no-link",
             "Check that it is running, that its port is open, and the network between the two.",
             "There is no direct link to %s at %s%s.", name, address,
             doctor->online ? ", though other hosts reach it" : "");
}

static void check_network(Doctor *doctor) {
    bool has_voter_link = false;
    FOREACH_RECORD (member, doctor->members) {
        check_link(doctor, member);
        if (record_flag(member, "leaving"))
            find(doctor, "leaving", "Bring offline voters back or remove them, and see \"coordctl holds\".",
                 "%s is still leaving: its holds must end, and the others need a majority without it.",
                 record_text(member, "name"));
        has_voter_link |=
            record_flag(member, "voter") && record_flag(member, "linked") && !record_flag(member, "local");
    }
    if (json_object_object_get(doctor->status, "beacon_age_usec") && !is_recent(doctor, doctor->status) &&
        (has_voter_link || json_object_array_length(doctor->members) == 0))
        find(doctor, "no-multicast",
             "Let UDP multicast through, or set Peers= and Multicast=no in coord.conf.",
             "No beacon arrives from another host, so hosts cannot find each other by multicast.");

    FOREACH_RECORD (trouble, json_object_object_get(doctor->status, "troubles")) {
        const char *kind = record_text(trouble, "kind"), *address = record_text(trouble, "address");
        json_object *member = member_where(doctor, "address", address);
        /* A cluster that serves has no quarrel with strangers on its network. */
        if (doctor->online && !member)
            continue;
        if (g_str_equal(kind, "wrong-key"))
            find(
                doctor, "wrong-key",
                "On the host whose key is wrong, run \"coordctl leave --force\" and join with the right one.",
                "The host at %s has a different cluster key.", address);
        else if (!member && (g_str_equal(kind, "unreachable") || g_str_equal(kind, "refused")))
            find(doctor, "blocked-port",
                 "Check that coord runs there, and open that TCP port in its firewall.",
                 "Connecting to %s %s.", address, *kind == 'r' ? "is refused" : "gets no answer");
    }
    if (*record_text(doctor->status, "foreign"))
        find(doctor, "two-clusters",
             "Stop coord.service on all hosts of the one to be given up. Then, one at a time, start it and "
             "run "
             "\"coordctl leave --force\" and \"coordctl join\".",
             "The host at %s has this key, but is in another cluster.",
             record_text(doctor->status, "foreign"));
}

static void check_software(Doctor *doctor) {
    json_object *status = doctor->status;
    const char *fix = "Upgrade the hosts one at a time.";
    if (*record_text(status, "incompatible"))
        find(doctor, "mixed-versions", fix, "The host at %s speaks another version of the protocol.",
             record_text(status, "incompatible"));
    FOREACH_RECORD (member, doctor->members) {
        if (!g_str_equal(record_text(member, "version"), record_text(status, "version")))
            find(doctor, "mixed-versions", fix, "%s runs coord %s, and this host %s.",
                 record_text(member, "name"), record_text(member, "version"), record_text(status, "version"));
        if (record_flag(member, "key_behind") && !record_flag(member, "online") &&
            record_flag(status, "rotating"))
            find(doctor, "rotation", "Start that host, or shut it out with \"coordctl key rotate --force\".",
                 "The old cluster key still works, because %s is offline.", record_text(member, "name"));
    }
    if (record_flag(status, "diverged"))
        find(doctor, "diverged", "Keep a \"coordctl backup --stale\" from here, then leave and join again.",
             "This host's data differs from the cluster's.");
}

static void check_disk(Doctor *doctor) {
    uint64_t sync_usec = record_number(doctor->status, "sync_usec");
    if (*record_text(doctor->status, "disk_trouble"))
        find(doctor, "disk-failing", "Free some space, or repair the disk. coord then carries on by itself.",
             "This host cannot write to its disk: %s", record_text(doctor->status, "disk_trouble"));
    else if (sync_usec >= SLOW_SYNC_USEC)
        find(doctor, "disk-slow", "Put /var/lib/coord on a faster disk, or give this host Role=observer.",
             "Syncing the log takes %u ms.", (unsigned)(sync_usec / MSEC));
}

static bool is_awaited(json_object *holds, size_t i) {
    json_object *hold = json_object_array_get_idx(holds, i), *next = json_object_array_get_idx(holds, i + 1);
    return next && g_str_equal(record_text(next, "state"), "waiting") &&
           g_str_equal(record_text(next, "name"), record_text(hold, "name"));
}

static void check_holds(Doctor *doctor, json_object *holds) {
    const char *fix = "See \"coordctl holds\". If its work is over, free it with \"coordctl break\".";
    for (size_t i = 0; i < json_object_array_length(holds); i++) {
        json_object *hold = json_object_array_get_idx(holds, i);
        const char *name = record_text(hold, "name"), *host = record_text(hold, "host");
        uint64_t held_usec = (uint64_t)MAX(g_get_real_time() - (int64_t)record_number(hold, "since_usec"), 0);
        if (!g_str_equal(record_text(hold, "state"), "held") || g_str_equal(record_text(hold, "kind"), "key"))
            continue;
        if (record_flag(hold, "persistent") && !record_flag(member_where(doctor, "name", host), "online"))
            find(doctor, "stuck-hold", fix, "\"%s\" is held, with no lease, by %s, which is offline.", name,
                 host);
        else if (g_str_equal(record_text(hold, "kind"), "lock") && held_usec > LONG_HOLD_USEC &&
                 is_awaited(holds, i))
            find(doctor, "stuck-hold", fix, "Others wait for \"%s\", which %s has held for %u minutes.", name,
                 host, (unsigned)(held_usec / (60 * SEC)));
    }
}

int verb_doctor(char **arguments, char **command) {
    g_autoptr(json_object) record = NULL;
    g_autoptr(json_object) holds = json_object_new_array();
    g_autoptr(json_object) findings = json_object_new_array();
    int status = query_status(&record);
    if (status == STATUS_OK && !g_str_equal(record_text(record, "state"), "unconfigured"))
        status = query_holds(NULL, NULL, true, holds);
    if (status)
        return status;
    Doctor doctor = {record, json_object_object_get(record, "members"), findings,
                     g_str_equal(record_text(record, "state"), "online")};
    check_majority(&doctor);
    check_network(&doctor);
    check_software(&doctor);
    check_disk(&doctor);
    check_holds(&doctor, holds);

    size_t n = json_object_array_length(findings);
    if (options.json)
        output_json(findings);
    else if (n == 0)
        puts("No problem found.");
    for (size_t i = 0; i < n && !options.json; i++) {
        json_object *finding = json_object_array_get_idx(findings, i);
        fputs(i > 0 ? "\n" : "", stdout);
        output_property("Problem", COLOUR_BAD, "%s", record_text(finding, "cause"));
        output_property("Fix", COLOUR_NONE, "%s", record_text(finding, "fix"));
    }
    return n == 0 ? STATUS_OK : STATUS_NO;
}
