#include "cli/verbs.h"

#include "cli/report.h"

#define O(name) OPTION_BIT(OPTION_##name)
#define HOLDING (O(LEASE) | O(STOP_ALLOWANCE))
#define QUEUEING                                                                                             \
    (HOLDING | O(NONBLOCK) | O(TIMEOUT) | O(CONFLICT_EXIT_CODE) | O(COMMAND) | O(VERBOSE) | O(IF_TOKEN))
#define COUNTING (O(IF_VALUE) | O(IF_VERSION) | O(IF_TOKEN))
#define WATCHING O(AFTER_REVISION)

/* clang-format off */
const Verb verb_table[] = {
    {"status", "", verb_status, "Show the cluster as this host sees it (the default)", .section = "Cluster"},
    {"members", "", verb_members, "List the hosts"},
    {"leader", "[ELECTION]", verb_leader, "Print the host that leads, or that has won an election"},
    {"is-leader", "", verb_is_leader, "Succeed if this host leads"},
    {"doctor", "", verb_doctor, "Say what is wrong, and how to fix it"},
    {"metrics", "", verb_metrics, "Print the status for Prometheus"},
    {"wait online", "", verb_wait_online, "Wait until this host serves", O(TIMEOUT)},
    {"wait leader", "", verb_wait_leader, "Wait until there is a leader", O(TIMEOUT) | O(LOCAL)},

    {"init", "", verb_init, "Found a cluster and print its key", .section = "Administration"},
    {"join", "", verb_join, "Join the cluster whose key is on standard input", O(PEER)},
    {"leave", "", verb_leave, "Take this host out of the cluster", O(YES)},
    {"remove", "HOST", verb_remove, "Take a host out of the cluster", O(YES)},
    {"transfer", "HOST", verb_transfer, "Hand the lead to a host"},
    {"drain", "[HOST]", verb_drain, "Move the lead and elections away, and keep them away",
     O(TIMEOUT) | O(NO_BLOCK) | O(SLEEP)},
    {"undrain", "[HOST]", verb_undrain, "Let a drained host lead again", O(SLEEP)},
    {"reboot", "", verb_reboot, "Reboot this host when it is its turn",
     O(YES) | O(GROUP) | O(SLOTS) | O(WINDOW) | O(NONBLOCK) | O(TIMEOUT) | O(FINISH)},
    {"key generate", "", verb_key_generate, "Print a new cluster key, for /etc/coord/key"},
    {"key show", "", verb_key_show, "Print this cluster's key"},
    {"key rotate", "", verb_key_rotate, "Replace the cluster's key, and print the new one"},
    {"backup", "FILE", verb_backup, "Save the keys, counters and passwords", O(STALE)},
    {"restore", "FILE", verb_restore, "Make this host a new cluster with a backup's data", O(YES)},
    {"recover", "", verb_recover, "Make this host a new cluster, when the majority is gone", O(YES)},

    {"lock", "LOCK", verb_lock, "Run a command while holding a lock",
     QUEUEING | O(SHARED) | O(EXCLUSIVE) | O(SLOTS), COMMAND_ALWAYS, "Locks and elections"},
    {"elect", "ELECTION", verb_elect, "Run a command once this candidate has won",
     QUEUEING | O(VALUE) | O(PRIORITY), COMMAND_ALWAYS},
    {"holds", "[NAME]", verb_holds, "List who holds and who waits", O(KIND) | O(STALE)},
    {"break", "NAME", verb_break, "Take a lock or election from its holders", O(KIND) | O(HOLD) | O(YES)},

    {"unit enable", "UNIT...", verb_unit_enable, "Run a service, or each tick of a timer, on one host only",
     HOLDING | O(NOW) | O(LEADER) | O(ELECTION), .section = "Units and jobs"},
    {"unit disable", "UNIT...", verb_unit_disable, "Stop and disable a unit here, and make it an ordinary one", O(NOW)},
    {"unit list", "", verb_unit_list, "List where the units run, and the timers' last runs", O(STALE)},
    {"unit move", "UNIT [HOST]", verb_unit_move, "Move a service to another host", O(TIMEOUT)},
    {"unit guard", "GROUP", verb_unit_guard, "What coord's guard units run"},
    {"unit fence", "GROUP", verb_unit_fence, "What they run when they have ended"},
    {"once", "NAME", verb_once, "Run a command on one host only in each period",
     HOLDING | O(EVERY) | O(CONFLICT_EXIT_CODE) | O(COMMAND) | O(VERBOSE), COMMAND_ALWAYS},

    {"counter get", "COUNTER", verb_counter_get, "Print a counter", .section = "Counters and IDs"},
    {"counter add", "COUNTER [DELTA]", verb_counter_add, "Add 1, or DELTA, and print the new value", COUNTING},
    {"counter set", "COUNTER NUMBER", verb_counter_set, "Set a counter", COUNTING},
    {"counter delete", "COUNTER", verb_counter_delete, "Delete a counter", COUNTING},
    {"counter list", "", verb_counter_list, "List the counters", O(STALE)},
    {"id", "", verb_id, "Print an ID that is unique in the cluster", O(COUNT)},

    {"get", "PATH", verb_get, "Print a key's value", O(STALE), .section = "Keys"},
    {"set", "PATH VALUE", verb_set, "Write a key, making what is missing; VALUE - is standard input",
     O(IF_VERSION) | O(IF_TOKEN)},
    {"create", "PATH VALUE", verb_create, "Make a key that does not exist yet",
     O(SEQUENTIAL) | O(RECURSIVE) | O(EPHEMERAL) | HOLDING | O(IF_TOKEN), COMMAND_MAYBE},
    {"delete", "PATH", verb_delete, "Delete a key", O(RECURSIVE) | O(IF_VERSION) | O(IF_TOKEN) | O(YES)},
    {"list", "[PATH]", verb_list, "List the keys below a key", O(RECURSIVE) | O(VALUES) | O(STALE)},
    {"stat", "PATH", verb_stat, "Show a key's version, owner and times", O(STALE)},
    {"txn", "[FILE]", verb_txn, "Carry out a list of changes, all or none", O(IF_TOKEN)},

    {"watch leader", "", verb_watch_leader, "Follow who leads", 0, COMMAND_MAYBE, "Watching"},
    {"watch members", "", verb_watch_members, "Follow the hosts", WATCHING, COMMAND_MAYBE},
    {"watch lock", "[LOCK]", verb_watch_lock, "Follow a lock, or all", WATCHING, COMMAND_MAYBE},
    {"watch election", "[ELECTION]", verb_watch_election, "Follow an election, or all", WATCHING, COMMAND_MAYBE},
    {"watch counter", "[COUNTER]", verb_watch_counter, "Follow a counter, or all", WATCHING, COMMAND_MAYBE},
    {"watch key", "PATH", verb_watch_key, "Follow a key", WATCHING | O(RECURSIVE), COMMAND_MAYBE},

    {"passwd", "KIND NAME", verb_passwd, "Set the password of a key, lock, election or counter",
     O(REMOVE) | O(IF_TOKEN), .section = "Other"},
    {"path", "KIND NAME", verb_path, "Print the D-Bus path of a lock, election or counter"},
    {"complete", "", verb_complete, "Print what the last word of CMD may become, for a shell", 0, COMMAND_ALWAYS},
    {"help", "[VERB] [WORD]", verb_help, "Show this list, or a verb's options"},
    {0},
};
/* clang-format on */

bool verb_is_in_group(const Verb *verb, const char *word) {
    return g_str_has_prefix(verb->name, word) && verb->name[strlen(word)] == ' ';
}

bool verb_group_exists(const char *word) {
    for (const Verb *verb = verb_table; verb->name; verb++)
        if (verb_is_in_group(verb, word))
            return true;
    return false;
}

const Verb *verb_find(char **words, char ***ret_arguments) {
    for (const Verb *verb = verb_table; verb->name && words[0]; verb++) {
        const char *second = strchr(verb->name, ' ');
        if (second ? verb_is_in_group(verb, words[0]) && g_strcmp0(second + 1, words[1]) == 0
                   : g_str_equal(verb->name, words[0])) {
            *ret_arguments = words + (second ? 2 : 1);
            return verb;
        }
    }
    return NULL;
}

size_t verb_count_arguments(const Verb *verb, bool optional_too) {
    if (optional_too && g_str_has_suffix(verb->arguments, "..."))
        return SIZE_MAX;
    size_t count = 0;
    for (const char *p = verb->arguments; *p; p++)
        count += (p == verb->arguments || p[-1] == ' ') && (optional_too || *p != '[');
    return count;
}

const char *verb_command_synopsis(const Verb *verb) {
    return verb->command == COMMAND_ALWAYS  ? " -- CMD..."
           : verb->command == COMMAND_MAYBE ? " [-- CMD...]"
                                            : "";
}

int verb_report_unknown(char **words) {
    g_autoptr(GString) choices = g_string_new(NULL);
    for (const Verb *verb = verb_table; verb->name; verb++)
        if (verb_is_in_group(verb, words[0]))
            g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", strchr(verb->name, ' ') + 1);
    if (choices->len > 0)
        return fail(STATUS_USAGE, "\"%s\" must be followed by one of: %s.", words[0], choices->str);
    return fail(STATUS_USAGE, "Unknown verb \"%s\". See coordctl --help.", words[0]);
}

bool verb_starts_command(char **words) {
    char **arguments;
    const Verb *verb = verb_find(words, &arguments);
    return verb && verb->command == COMMAND_ALWAYS &&
           g_strv_length(arguments) == verb_count_arguments(verb, true);
}
