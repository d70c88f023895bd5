#include "daemon/net/trouble.h"

#include "common/clock.h"
#include "daemon/log.h"
#include "daemon/net/endpoint.h"

#define LOG_WINDOW_USEC (10 * SEC)
#define LOG_WINDOW_LINES 5

static const struct {
    int priority;
    const char *what, *advice;
} wording[] = {
    [NET_TROUBLE_WRONG_KEY] = {LOG_NOTICE, "has another cluster key",
                               "If it belongs to this cluster, compare 'coordctl key show' on both hosts."},
    [NET_TROUBLE_REFUSED] = {LOG_INFO, "does not accept links",
                             "Check that coordd runs there, on that port."},
    [NET_TROUBLE_UNREACHABLE] = {LOG_INFO, "cannot be reached",
                                 "Check that host, the route and any firewall."},
    [NET_TROUBLE_VERSION] = {LOG_WARNING, "speaks another version of the protocol",
                             "Upgrade the host that has the older coord."},
    [NET_TROUBLE_MALFORMED] = {LOG_WARNING, "sent malformed data and was disconnected",
                               "Check what runs at that address."},
};

void log_limited(LogLimit *limit, int priority, const char *format, ...) {
    uint64_t now_usec = boottime_usec();
    if (now_usec - limit->since_usec >= LOG_WINDOW_USEC) {
        limit->since_usec = now_usec;
        limit->lines = 0;
    }
    if (limit->lines == LOG_WINDOW_LINES) {
        limit->dropped++;
        return;
    }
    limit->lines++;

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (limit->dropped > 0)
        log_topic(priority, "network", "%s (%u similar messages were left out.)", text, limit->dropped);
    else
        log_topic(priority, "network", "%s", text);
    limit->dropped = 0;
}

static void troubles_remove(Troubles *troubles, size_t i) {
    troubles->n_entries--;
    memmove(troubles->entries + i, troubles->entries + i + 1, (troubles->n_entries - i) * sizeof(NetTrouble));
}

void troubles_note(Troubles *troubles, NetTroubleKind kind, const Address *address, const char *detail) {
    bool known = false;
    for (size_t i = troubles->n_entries; i-- > 0;) {
        const NetTrouble *old = &troubles->entries[i];
        bool same_address = address_compare(&old->address, address) == 0;
        /* A port scanner comes from a new port each time, and must not push everything else out. */
        bool same_scanner =
            kind == NET_TROUBLE_MALFORMED && old->kind == kind && address_same_ip(&old->address, address);
        if (same_address || same_scanner) {
            known |= old->kind == kind;
            troubles_remove(troubles, i);
        }
    }
    if (troubles->n_entries == TROUBLES_MAX)
        troubles_remove(troubles, 0);
    troubles->entries[troubles->n_entries++] = (NetTrouble){kind, *address, boottime_usec()};

    if (!known && detail)
        log_limited(&troubles->limits[kind], wording[kind].priority, "%s %s (%s). %s",
                    address_format(address).text, wording[kind].what, detail, wording[kind].advice);
}

void troubles_clear(Troubles *troubles, const Address *address) {
    for (size_t i = troubles->n_entries; i-- > 0;)
        if (address_compare(&troubles->entries[i].address, address) == 0)
            troubles_remove(troubles, i);
}
