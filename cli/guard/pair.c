#include "cli/guard/pair.h"

#include "cli/guard/cgroup.h"
#include "cli/guard/hold-client.h"
#include "cli/text.h"
#include "common/limits.h"

#include <syslog.h>
#include <systemd/sd-journal.h>

/* A release is awaited so that whatever the script does next finds the hold gone. After an expiry there
 * is probably nobody to confirm it, and it is enough that the daemon hears of it. */
#define RELEASE_PATIENCE_USEC (4 * SEC)
#define RELEASE_PATIENCE_EXPIRED_USEC (250 * MSEC)

void pair_terminate(const Pair *pair, const Tree *tree) {
    if (!atomic_exchange(&pair->shared->terminated, true))
        tree_terminate(tree);
}

const char *pair_reason(DeadlineCause cause, bool alone) {
    if (cause == DEADLINE_CAUSE_LOST)
        return "the hold was lost: it was revoked, or the daemon has ended it";
    if (alone)
        return "one of the two coordctl processes that guard it was killed";
    if (cause == DEADLINE_CAUSE_EXPIRED)
        return "the hold was lost: its lease ran out before a majority renewed it";
    if (cause == DEADLINE_CAUSE_ASKED)
        return "this host was asked to step down";
    return NULL;
}

void pair_finish(const Pair *pair, DeadlineCause cause, const char *reason) {
    const Command *command = pair->command;
    if (!pair->shared->hung_up)
        hold_release(command->bus_name, command->hold_path,
                     cause == DEADLINE_CAUSE_EXPIRED ? RELEASE_PATIENCE_EXPIRED_USEC : RELEASE_PATIENCE_USEC);
    cgroup_remove(pair->cgroup);
    if (!reason || !pair->shared->started || atomic_exchange(&pair->shared->logged, true))
        return;

    g_autofree char *program = text_escape(command->argv[0], TEXT_LINE);
    sd_journal_send("MESSAGE=Stopped \"%s\" under the %s \"%s\" because %s.", program, command->kind,
                    command->name, reason, "PRIORITY=%d",
                    cause == DEADLINE_CAUSE_ASKED ? LOG_NOTICE : LOG_WARNING, "SYSLOG_IDENTIFIER=coordctl",
                    "COORD_TOPIC=guard", "COORD_KIND=%s", command->kind, "COORD_NAME=%s", command->name,
                    "COORD_TOKEN=%" G_GUINT64_FORMAT, (uint64_t)pair->shared->token, NULL);
}
