/* The one table of verbs, from which dispatch, --help and completion all work. */
#pragma once

#include "cli/options.h"

typedef enum VerbCommand {
    COMMAND_NEVER,
    COMMAND_MAYBE,  /* after "--" */
    COMMAND_ALWAYS, /* after the arguments; as with flock(1), "--" may be left out */
} VerbCommand;

/* `arguments` ends with NULL, and `command` is NULL if there is none. Returns a status. */
typedef int VerbFunction(char **arguments, char **command);

typedef struct Verb {
    const char *name;      /* one word or two */
    const char *arguments; /* words; the optional ones in brackets, and "..." after one that repeats */
    VerbFunction *run;
    const char *help;
    OptionSet options; /* besides the global ones */
    VerbCommand command;
    const char *section; /* of --help, if the verb starts one */
} Verb;

/* Ends with an entry that has no name. */
extern const Verb verb_table[];

/* The verb that `words` start with, or NULL. */
const Verb *verb_find(char **words, char ***ret_arguments);
/* Whether the verb has two words, of which this is the first. */
bool verb_is_in_group(const Verb *verb, const char *word);
bool verb_group_exists(const char *word);
size_t verb_count_arguments(const Verb *verb, bool optional_too);
/* For options_parse(). */
bool verb_starts_command(char **words);
/* How the synopsis ends: " -- CMD...", the same in brackets, or "". */
const char *verb_command_synopsis(const Verb *verb);
/* For words that verb_find() does not know. Returns a status. */
int verb_report_unknown(char **words);

VerbFunction verb_status, verb_members, verb_leader, verb_is_leader, verb_wait_online, verb_wait_leader,
    verb_path;
VerbFunction verb_init, verb_join, verb_leave, verb_remove, verb_transfer, verb_drain, verb_undrain;
VerbFunction verb_reboot;
VerbFunction verb_key_generate, verb_key_show, verb_key_rotate;
VerbFunction verb_doctor, verb_metrics, verb_backup, verb_restore, verb_recover;
VerbFunction verb_lock, verb_elect, verb_holds, verb_break;
VerbFunction verb_counter_get, verb_counter_add, verb_counter_set, verb_counter_delete, verb_counter_list,
    verb_id;
VerbFunction verb_get, verb_set, verb_create, verb_delete, verb_list, verb_stat, verb_txn, verb_passwd;
VerbFunction verb_watch_leader, verb_watch_members, verb_watch_lock, verb_watch_election, verb_watch_counter,
    verb_watch_key;
VerbFunction verb_unit_enable, verb_unit_disable, verb_unit_list, verb_unit_move, verb_unit_guard,
    verb_unit_fence, verb_once;
VerbFunction verb_help, verb_complete;
