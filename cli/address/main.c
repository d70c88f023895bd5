/* The program of coord-address@.service. Its unit's election decides where the address belongs; a lock that
 * is named after the address, and taken here, keeps it off two hosts (see keeper.h). */
#include "cli/address/keeper.h"
#include "cli/address/spelling.h"
#include "cli/guard/hold-client.h"
#include "cli/queries.h"
#include "cli/report.h"

#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define LOCK_PREFIX "coord.address."
#define RETRY_USEC (250 * MSEC)
/* Well within a unit's stop allowance, since a daemon that is cut off does not answer in time. */
#define RELEASE_PATIENCE_USEC (250 * MSEC)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Floating, floating_clear)

/* NULL if it is unset or empty. */
static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int parse_address(const char *text, Floating *floating) {
    int family;
    struct in6_addr bytes;
    int status = address_parse(text, &family, &bytes);
    if (status)
        return status;

    size_t size = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    uint64_t bits = 8 * size;
    const char *length = setting("PREFIX_LENGTH");
    if (length && parse_unsigned("PREFIX_LENGTH", length, 1, 8 * size, &bits))
        return STATUS_USAGE;
    floating->address = nl_addr_build(family, &bytes, size);
    nl_addr_set_prefixlen(floating->address, (int)bits);
    return STATUS_OK;
}

static int choose_interface(Floating *floating, const char *text) {
    const char *name = setting("INTERFACE");
    int r = floating_connect(floating) ?: floating_choose_interface(floating, name);
    if (r == -EEXIST)
        return fail(STATUS_USAGE, "%s is one of this host's own addresses. Choose one that no host has.",
                    text);
    if (r == -ENODEV && name)
        return fail(STATUS_IO, "There is no interface \"%s\". See ip link.", name);
    if (r == -ENODEV || r == -ENOTUNIQ)
        return fail(STATUS_IO, "%s in the subnet of %s. Name one with INTERFACE=; see coord-address(8).",
                    r == -ENODEV ? "No interface is" : "Several interfaces are", text);
    return r < 0 ? fail(STATUS_IO, "Cannot read the interfaces: %s.", strerror(-r)) : STATUS_OK;
}

static int check_not_a_members(const char *text) {
    g_autoptr(json_object) record = NULL;
    int status = query_status(&record);
    if (status)
        return status;
    g_autofree char *start =
        strchr(text, ':') ? g_strdup_printf("[%s]:", text) : g_strconcat(text, ":", NULL);
    FOREACH_RECORD (member, json_object_object_get(record, "members"))
        if (g_str_has_prefix(record_text(member, "address"), start))
            return fail(STATUS_USAGE, "%s is the address of %s. Choose one that no host has.", text,
                        record_text(member, "name"));
    return STATUS_OK;
}

/* The hold that this unit runs under. */
static int find_grant(const char *text, uint64_t *ret_token, uint64_t *ret_lease_usec) {
    const char *token = setting("COORD_TOKEN");
    g_autoptr(json_object) holds = json_object_new_array();
    int status = token
                     ? query_holds("election", NULL, true, holds) ?: query_holds("leader", NULL, true, holds)
                     : STATUS_OK;
    if (status)
        return status;
    FOREACH_RECORD (hold, holds)
        if (record_flag(hold, "local") && g_str_equal(record_text(hold, "state"), "held") &&
            g_strcmp0(record_text(hold, "token"), token) == 0) {
            *ret_token = record_number(hold, "token");
            *ret_lease_usec = record_number(hold, "lease_usec");
            return STATUS_OK;
        }
    return fail(STATUS_USAGE,
                "This host has won no election for the address. Set it up with: coordctl unit enable --now "
                "coord-address@%s.service",
                text);
}

static Call enqueue_call(const char *text, uint64_t token, uint64_t lease_usec) {
    g_autofree char *name = g_strconcat(LOCK_PREFIX, text, NULL);
    Call call = kind_call(&kind_lock, name, "EnqueueFd", false);
    call_open_options(&call);
    call_option(&call, "if-token", "t", token);
    call_option(&call, "lease-usec", "t", lease_usec);
    call_option(&call, "stop-allowance-usec", "t", keeper_allowance_usec(lease_usec));
    call_option(&call, "deadlines", "b", true);
    return call;
}

/* While there is no address to remove, a signal may simply end the process, even within a blocking call. */
static void block_signals(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(how, &signals, NULL);
}

static int keep(const Floating *floating, const char *text, Call *call, uint64_t lease_usec,
                bool *ret_stopped) {
    const char *path;
    int fd;
    int status = call_result(call, "oh", &path, &fd);
    if (status)
        return status;
    KeeperOutcome outcome;
    block_signals(SIG_BLOCK);
    status = keeper_run(floating, text, fd, lease_usec, &outcome);
    if (outcome.removed)
        hold_release(call_bus_name(), path, RELEASE_PATIENCE_USEC);
    block_signals(SIG_UNBLOCK);
    *ret_stopped = outcome.stopped;
    return status;
}

/* When the lock is lost the election usually is too, and the unit is about to be stopped. If it is not, the
 * address must come back. */
static int serve(const Floating *floating, const char *text, uint64_t token, uint64_t lease_usec) {
    for (;; usleep(RETRY_USEC)) {
        sd_notifyf(false, "WATCHDOG=1\nSTATUS=Waiting until %s is on no other host", text);
        g_auto(Call) call = enqueue_call(text, token, lease_usec);
        int status = call_try(&call);
        if (status == STATUS_UNAVAILABLE || call_failed_with(&call, API_ERROR_STALE_TOKEN))
            continue;
        bool stopped = false;
        status = call_report(&call) ?: keep(floating, text, &call, lease_usec, &stopped);
        if (status || stopped)
            return status;
        report("The hold on %s was lost, and this host does not have the address.", text);
    }
}

int main(int argc, char **argv) {
    report_without_name();
    if (argc != 2)
        return fail(STATUS_USAGE, "This program takes one address. See coord-address(8).");
    options.given = OPTION_BIT(OPTION_NO_ASK_PASSWORD);
    if ((options.text[OPTION_INSTANCE] = setting("COORD_INSTANCE")))
        options.given |= OPTION_BIT(OPTION_INSTANCE);

    const char *text = argv[1];
    g_auto(Floating) floating = {0};
    uint64_t token = 0, lease_usec = 0;
    int status = parse_address(text, &floating) ?: find_grant(text, &token, &lease_usec);
    status = status ?: choose_interface(&floating, text) ?: check_not_a_members(text);
    status = status ?: serve(&floating, text, token, lease_usec);
    call_disconnect();
    return status;
}
