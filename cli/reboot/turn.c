#include "cli/reboot/turn.h"

#include "cli/output.h"

#define FOREACH_MEMBER(member, status) FOREACH_RECORD (member, json_object_object_get(status, "members"))

bool hold_is_reboot_slot(json_object *hold) {
    return g_str_has_prefix(record_text(hold, "name"), REBOOT_LOCK_PREFIX) &&
           record_number(hold, "token") != 0;
}

/* 0 unless this host is one of them. */
static unsigned count_fellow_voters(json_object *status) {
    unsigned n_voters = 0;
    bool votes = false;
    FOREACH_MEMBER(member, status) {
        n_voters += record_flag(member, "voter");
        votes |= record_flag(member, "voter") && record_flag(member, "local");
    }
    return votes ? n_voters : 0;
}

char *turn_never_comes(json_object *status) {
    unsigned n_voters = count_fellow_voters(status);
    if (n_voters == 0 || json_object_array_length(json_object_object_get(status, "members")) > 2)
        return NULL;
    return g_strdup("With fewer than three hosts, a voter's reboot always stops the cluster. Add a host (one "
                    "with Role=witness will do), or accept that and run systemctl reboot.");
}

static bool is_rebooting(json_object *member, json_object *holds) {
    FOREACH_RECORD (hold, holds)
        if (hold_is_reboot_slot(hold) && g_str_equal(record_text(hold, "host"), record_text(member, "name")))
            return true;
    return false;
}

static char *majority_obstacle(json_object *status, json_object *holds) {
    unsigned n_voters = count_fellow_voters(status), n_left = 0;
    g_autoptr(GString) missing = g_string_new(NULL);
    FOREACH_MEMBER(member, status) {
        if (!record_flag(member, "voter") || record_flag(member, "local"))
            continue;
        /* A link closes sooner than the cluster agrees that its host is offline. */
        const char *why = is_rebooting(member, holds)                                        ? "is rebooting"
                          : !record_flag(member, "online") || !record_flag(member, "linked") ? "is offline"
                          : record_flag(member, "leaving")                                   ? "is leaving"
                                                                                             : NULL;
        if (why)
            g_string_append_printf(missing, "%s %s %s", missing->len ? "," : ":", record_text(member, "name"),
                                   why);
        else
            n_left++;
    }
    if (n_voters == 0 || n_left > n_voters / 2)
        return NULL;
    return g_strdup_printf("A reboot would cost the majority, which is %u of %u voters%s.", n_voters / 2 + 1,
                           n_voters, missing->str);
}

static char *slot_obstacle(json_object *holds, const char *lock, uint64_t n_slots) {
    g_autoptr(GString) holders = g_string_new(NULL);
    uint64_t n_taken = 0;
    FOREACH_RECORD (hold, holds) {
        if (!hold_is_reboot_slot(hold) || record_flag(hold, "local") ||
            !g_str_equal(record_text(hold, "name"), lock))
            continue;
        g_autofree char *since = output_format_time(record_number(hold, "since_usec"));
        g_string_append_printf(holders, "%s%s has had a slot since %s (hold %s)", n_taken++ ? ", " : "",
                               record_text(hold, "host"), since, record_text(hold, "id"));
    }
    if (n_taken < n_slots)
        return NULL;
    return g_strdup_printf("%s. If a host will not come back, free its slot with: coordctl break %s%s",
                           holders->str, lock, n_taken > 1 ? " --hold=ID" : "");
}

char *turn_obstacle(json_object *status, json_object *holds, const char *lock, uint64_t n_slots) {
    return slot_obstacle(holds, lock, n_slots) ?: majority_obstacle(status, holds);
}
