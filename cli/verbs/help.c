#include "cli/output.h"
#include "cli/report.h"
#include "cli/verbs.h"

#include <stdio.h>

#define SYNOPSIS_WIDTH 37

static void print_heading(const char *text) {
    putchar('\n');
    output_coloured(COLOUR_HEADING, text);
    puts(":");
}

static char *synopsis(const Verb *verb) {
    return g_strconcat(verb->name, *verb->arguments ? " " : "", verb->arguments, verb_command_synopsis(verb),
                       NULL);
}

static void print_options(const char *heading, OptionSet set) {
    if (set)
        print_heading(heading);
    for (Option option = 0; option < N_OPTIONS; option++) {
        const OptionInfo *info = &option_table[option];
        if (!(set & OPTION_BIT(option)))
            continue;
        char letter[] = {'-', info->letter, 0};
        g_autofree char *text = g_strconcat(info->letter ? letter : "  ", " --", info->name,
                                            info->placeholder ? "=" : "", info->placeholder, NULL);
        printf("  %-*s %s\n", SYNOPSIS_WIDTH, text, info->help);
    }
}

/* Of one group, or all if it is NULL. */
static void print_verbs(const char *group) {
    printf("coordctl [OPTION...] %s ...\n\n", group ?: "VERB");
    if (!group)
        puts("Leadership, locks, counters and keys that the hosts of a LAN share.");
    for (const Verb *verb = verb_table; verb->name; verb++) {
        if (!group && verb->section)
            print_heading(verb->section);
        g_autofree char *text = synopsis(verb);
        if (!group || verb_is_in_group(verb, group))
            printf("  %-*s %s\n", SYNOPSIS_WIDTH, text, verb->help);
    }
}

int verb_help(char **arguments, char **command) {
    char **unused;
    const Verb *verb = verb_find(arguments, &unused);
    if (!verb && arguments[0] && !verb_group_exists(arguments[0]))
        return verb_report_unknown(arguments);

    output_page();
    if (verb) {
        g_autofree char *text = synopsis(verb);
        printf("coordctl [OPTION...] %s\n\n%s.\n", text, verb->help);
        print_options("Options", verb->options);
    } else {
        print_verbs(arguments[0]);
    }
    print_options("Options of every verb", OPTIONS_GLOBAL);
    printf("\nSee %sman coordctl for more.\n", verb ? "" : "coordctl VERB --help and ");
    return STATUS_OK;
}
