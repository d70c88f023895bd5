#include "daemon/trial.h"

#include "common/clock.h"

/* The scratch node promises nothing to anyone, so its vote need not be anywhere. */
static void drop_vote(void *userdata, GBytes *bytes) {
    Trial *trial = userdata;
    trial->n_writes++;
    driver_wake(trial->scratch);
}

static void drop_record(void *userdata, uint64_t number, GBytes *bytes) {
    drop_vote(userdata, bytes);
}

static bool before_scratch_flush(void *userdata) {
    Trial *trial = userdata;
    if (!admin_before_flush(trial->daemon->admin))
        return false;
    if (trial->n_writes > 0)
        node_disk_done(trial->scratch->node, DISK_QUEUE_LOG, trial->n_writes, boottime_usec());
    trial->n_writes = 0;
    return true;
}

static int start_scratch_node(Trial *trial) {
    Daemon *daemon = trial->daemon;
    NetKey key = daemon_net_key(&trial->key);
    int r = driver_new(daemon->event, &daemon->config->node, &(DriverHooks){trial, before_scratch_flush},
                       &trial->scratch);
    if (r >= 0)
        r = net_new(daemon->event, trial->scratch->node, &daemon->config->net, &key, &trial->scratch->net);
    if (r < 0)
        return r;

    trial->net = trial->scratch->net;
    node_set_disk(trial->scratch->node, &(NodeDisk){trial, drop_vote, drop_record});
    node_forbid_founding(trial->scratch->node);
    node_start(trial->scratch->node, false, boottime_usec());
    return 0;
}

int trial_new(Daemon *daemon, const ClusterKey *key, Trial **ret_trial) {
    g_autoptr(Trial) trial = g_new0(Trial, 1);
    trial->daemon = daemon;
    trial->key = *key;
    trial->peers = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    trial->started_usec = boottime_usec();

    if (daemon->started) {
        NetKey net_key = daemon_net_key(key);
        trial->net = daemon->driver->net;
        net_set_keys(trial->net, &net_key, NULL);
    } else {
        int r = start_scratch_node(trial);
        if (r < 0)
            return r;
    }
    *ret_trial = g_steal_pointer(&trial);
    return 0;
}

void trial_free(Trial *trial) {
    if (!trial)
        return;
    if (trial->net && !trial->scratch) {
        NetKey key = daemon_net_key(&trial->daemon->directory->membership.key);
        net_set_keys(trial->net, &key, NULL);
    }
    driver_free(trial->scratch);
    g_ptr_array_unref(trial->peers);
    g_free(trial);
}

void trial_add_peers(Trial *trial, char *const *peers) {
    net_add_peers(trial->net, peers);
    for (; peers && *peers; peers++)
        g_ptr_array_add(trial->peers, g_strdup(*peers));
}

bool trial_accepted(const Trial *trial) {
    NetReport report = net_report(trial->net);
    return MAX(report.link_usec, report.beacon_usec) >= trial->started_usec;
}

Pb__Result__Status trial_explain(const Net *net, uint64_t since_usec, char **ret_message) {
    /* The most telling first. */
    static const struct {
        NetTroubleKind kind;
        const char *text;
    } causes[] = {
        {NET_TROUBLE_WRONG_KEY,
         "has a different cluster key. Get the right one with \"coordctl key show\" on a member"},
        {NET_TROUBLE_VERSION, "runs a version of coord that this one cannot talk to. Upgrade the older one"},
        {NET_TROUBLE_MALFORMED, "does not speak coord's protocol. Check the address and the port"},
        {NET_TROUBLE_REFUSED, "refused the connection. Check that it is in a cluster, and its Port="},
        {NET_TROUBLE_UNREACHABLE, "did not answer. Check the address, and the firewalls of both hosts"},
    };

    NetReport report = net_report(net);
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++)
        for (const NetTrouble *trouble = report.troubles; trouble < report.troubles + report.n_troubles;
             trouble++)
            if (trouble->kind == causes[i].kind && trouble->when_usec >= since_usec) {
                *ret_message = g_strdup_printf("No host accepted the key: %s %s.",
                                               address_format(&trouble->address).text, causes[i].text);
                return trouble->kind == NET_TROUBLE_WRONG_KEY ? PB__RESULT__STATUS__WRONG_PASSWORD
                                                              : PB__RESULT__STATUS__NO_QUORUM;
            }
    *ret_message = g_strdup("No other host was heard. Check that a member is running on this network; where "
                            "multicast does not reach, name one with --peer=HOST.");
    return PB__RESULT__STATUS__NO_QUORUM;
}
