/* Completion for any shell, from the tables of verbs and options and from this host's copy of the data. It
 * prints one candidate a line, or one of the two words below, which leave the job to the shell. */
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/unit/group.h"
#include "cli/verbs.h"

#include <stdio.h>

#define COMPLETE_FILE ":file"
#define COMPLETE_COMMAND ":command"

static void offer(const char *typed, const char *candidate) {
    if (g_str_has_prefix(candidate, typed))
        puts(candidate);
}

static void offer_choices(const char *typed, const char *prefix, const char *choices) {
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (char **word = words; *word; word++) {
        g_autofree char *candidate = g_strconcat(prefix, *word, NULL);
        offer(typed, candidate);
    }
}

static void offer_options(const char *typed, OptionSet set) {
    for (Option option = 0; option < N_OPTIONS; option++) {
        const OptionInfo *info = &option_table[option];
        g_autofree char *word = g_strconcat("--", info->name, info->placeholder ? "=" : "", NULL);
        if (!(set & OPTION_BIT(option)))
            continue;
        if (!info->placeholder || !g_str_has_prefix(typed, word))
            offer(typed, word);
        else if (strchr(info->placeholder, '|'))
            offer_choices(typed, word, info->placeholder);
        else if (g_str_equal(info->placeholder, "FILE"))
            puts(COMPLETE_FILE);
    }
}

static void offer_verbs(const char *typed, const char *group) {
    g_autofree char *previous = NULL;
    for (const Verb *verb = verb_table; verb->name; verb++) {
        if (group && verb_is_in_group(verb, group))
            offer(typed, strchr(verb->name, ' ') + 1);
        if (group || (previous && verb_is_in_group(verb, previous)))
            continue;
        g_free(previous);
        previous = g_strndup(verb->name, strcspn(verb->name, " "));
        offer(typed, previous);
    }
}

static void offer_keys(const char *typed) {
    const char *slash = strrchr(typed, '/');
    g_autofree char *parent = g_strndup(typed, slash ? (size_t)(slash - typed) + 1 : 0);
    g_auto(KeyPager) pager = {.path = *parent ? parent : "/", .stale = true};
    g_auto(Call) call = {0};
    g_autoptr(json_object) paths = NULL;
    if (key_pager_next(&pager, &call) ?: call_result_record(&call, &paths))
        return;
    FOREACH_RECORD (path, paths)
        offer(typed, json_object_get_string(path) + (*typed && *typed != '/'));
}

static void offer_names(const char *typed, const char *placeholder) {
    g_autoptr(json_object) found = NULL;
    json_object *records = NULL;
    if (strstr(placeholder, "HOST")) {
        if (query_status(&found) == STATUS_OK)
            records = json_object_object_get(found, "members");
    } else {
        records = found = json_object_new_array();
        if (strstr(placeholder, "COUNTER"))
            query_counters(true, found);
        else
            query_holds(strstr(placeholder, "LOCK")       ? "lock"
                        : strstr(placeholder, "ELECTION") ? "election"
                                                          : NULL,
                        NULL, true, found);
    }
    if (records)
        FOREACH_RECORD (record, records)
            offer(typed, record_text(record, "name"));
}

static void offer_units(const char *typed) {
    g_autoptr(GPtrArray) groups = groups_load();
    for (guint i = 0; i < groups->len; i++) {
        const Group *group = groups->pdata[i];
        g_autofree char *timer = group_timer_unit(group);
        for (guint k = 0; k < group->services->len; k++)
            offer(typed, group_is_timer(group) ? timer : group->services->pdata[k]);
    }
}

static void offer_argument(const char *typed, const Verb *verb, char **arguments) {
    g_auto(GStrv) placeholders = g_strsplit(verb->arguments, " ", -1);
    size_t index = g_strv_length(arguments);
    if (index >= g_strv_length(placeholders)) {
        if (verb->command != COMMAND_NEVER)
            offer(typed, "--");
        return;
    }
    /* The NAME that follows a KIND is of that kind. */
    bool follows_kind = index > 0 && g_str_equal(placeholders[index - 1], "KIND");
    g_autofree char *placeholder =
        g_ascii_strup(follows_kind ? arguments[index - 1] : placeholders[index], -1);
    if (strstr(placeholder, "PATH") || strstr(placeholder, "KEY"))
        offer_keys(typed);
    else if (strstr(placeholder, "KIND"))
        offer_choices(typed, "",
                      verb->run == verb_path ? "lock|election|counter" : "key|lock|election|counter");
    else if (strstr(placeholder, "UNIT"))
        offer_units(typed);
    else if (strstr(placeholder, "FILE"))
        puts(COMPLETE_FILE);
    else if (strstr(placeholder, "VERB") || strstr(placeholder, "WORD"))
        offer_verbs(typed, arguments[0]);
    else if (!strstr(placeholder, "VALUE") && !strstr(placeholder, "DELTA") && !strstr(placeholder, "NUMBER"))
        offer_names(typed, placeholder);
}

int verb_complete(char **unused, char **line) {
    report_silence();
    int n_words = (int)g_strv_length(line);
    const char *typed = line[n_words - 1];

    /* The words before the last are parsed like a command line of our own, which also picks up --instance. */
    g_autofree char **argv = g_new0(char *, n_words + 1);
    argv[0] = "coordctl";
    memcpy(argv + 1, line, (size_t)(n_words - 1) * sizeof(char *));
    if (options_parse(n_words, argv, verb_starts_command))
        return STATUS_OK;

    char **words = (char **)options.words->pdata, **arguments;
    const Verb *verb = verb_find(words, &arguments);
    if (options.rest)
        puts(*options.rest ? COMPLETE_FILE : COMPLETE_COMMAND);
    else if (*typed == '-')
        offer_options(typed, OPTIONS_GLOBAL | (verb ? verb->options : 0));
    else if (verb)
        offer_argument(typed, verb, arguments);
    else if (options.words->len <= 1)
        offer_verbs(typed, words[0]);
    return STATUS_OK;
}
