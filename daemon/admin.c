/* init and join. Each call sets things going and then waits, in a list, for the node to serve. */
#include "common/clock.h"
#include "daemon/log.h"
#include "daemon/trial.h"

#include <string.h>

#define STATUS(name) PB__RESULT__STATUS__##name

#define POLL_USEC (100 * MSEC)
/* A wrong key on the network may be another cluster's, so the right one gets this long to answer. */
#define WRONG_KEY_USEC (3 * SEC)
#define TRIAL_USEC (8 * SEC)
#define SERVE_USEC (20 * SEC)
/* How long init waits for a host that was seeded or joined to turn out a member. */
#define MEMBER_USEC (2 * SEC)

typedef struct Call {
    NodeReply reply;
    void *userdata;
    bool is_init;
    uint64_t started_usec;
    Pb__Result__Status status;
    char *message; /* NULL while it waits */
} Call;

struct Admin {
    Daemon *daemon;
    GQueue calls;
    sd_event_source *timer;
    Trial *trial; /* while there is one, every call that waits is a join with its key */
};

static const Membership *membership(const Admin *admin) {
    return &admin->daemon->directory->membership;
}

static bool same_key(const ClusterKey *a, const ClusterKey *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static void poll_in(Admin *admin, uint64_t usec) {
    sd_event_source_set_time_relative(admin->timer, usec);
    sd_event_source_set_enabled(admin->timer, SD_EVENT_ONESHOT);
}

static Call *call_new(Admin *admin, NodeReply reply, void *userdata) {
    Call *call = g_new(Call, 1);
    *call = (Call){reply, userdata, .started_usec = boottime_usec()};
    g_queue_push_tail(&admin->calls, call);
    poll_in(admin, 0);
    return call;
}

G_GNUC_PRINTF(3, 4) static void decide(Call *call, Pb__Result__Status status, const char *format, ...) {
    if (call->message)
        return;
    va_list arguments;
    va_start(arguments, format);
    call->status = status;
    call->message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

static void decide_all(Admin *admin, Pb__Result__Status status, const char *message) {
    for (GList *link = admin->calls.head; link; link = link->next)
        decide(link->data, status, "%s", message);
}

static void give_key(Admin *admin, Call *call) {
    decide(call, STATUS(OK), "%s", cluster_key_format(&membership(admin)->key).text);
}

static char *describe_failure(const Admin *admin, int error) {
    if (error == -EADDRINUSE)
        return g_strdup_printf("Port %u is in use. Free it, or set another Port= in coord.conf.",
                               admin->daemon->config->net.port);
    return g_strdup_printf("This host cannot be set up: %s. See \"journalctl -t coordd\".",
                           g_strerror(-error));
}

static void send_replies(Admin *admin) {
    for (GList *link = admin->calls.head, *next; link; link = next) {
        Call *call = link->data;
        next = link->next;
        if (!call->message)
            continue;
        g_queue_delete_link(&admin->calls, link);
        Pb__Result result = PB__RESULT__INIT;
        result.status = call->status;
        result.message = call->message;
        call->reply(call->userdata, &result);
        g_free(call->message);
        g_free(call);
    }
}

static void review_init(Admin *admin, Call *call, NodeState state, uint64_t waited_usec) {
    const Membership *own = membership(admin);
    bool founder = membership_is_founder(own);
    if (state == NODE_ONLINE || (state == NODE_NO_QUORUM && waited_usec >= MEMBER_USEC))
        give_key(admin, call);
    else if (founder && waited_usec >= SERVE_USEC)
        decide(call, STATUS(NO_QUORUM),
               "The cluster does not serve yet. See \"coordctl status\", then run init again.");
    else if (!founder && waited_usec >= MEMBER_USEC)
        decide(
            call, STATUS(CONFLICT),
            "This host %s and is waiting for that cluster, so it will not found another. If that cluster is "
            "gone for good, stop the service, empty %s and remove any key file.",
            own->lost_data            ? "has lost its copy of a cluster's data"
            : own->origin == KEY_SEED ? "has a key from its key file"
                                      : "has joined with a key",
            admin->daemon->directory->path);
}

static void review_join(Admin *admin, Call *call, NodeState state, uint64_t waited_usec) {
    if (state == NODE_ONLINE) {
        give_key(admin, call);
        return;
    }
    const Net *net = admin->daemon->driver->net;
    if (waited_usec >= TRIAL_USEC && net_report(net).link_usec == 0) {
        g_autofree char *message = NULL;
        Pb__Result__Status status = trial_explain(net, call->started_usec, &message);
        decide(call, status, "%s This host keeps trying.", message);
    } else if (waited_usec >= SERVE_USEC) {
        decide(call, STATUS(NO_QUORUM),
               "The key is right, but its cluster has no majority. This host keeps trying; see \"coordctl "
               "status\".");
    }
}

static void review_trial(Admin *admin) {
    uint64_t waited_usec = boottime_usec() - admin->trial->started_usec;
    if (waited_usec < WRONG_KEY_USEC)
        return;
    g_autofree char *cause = NULL;
    Pb__Result__Status status = trial_explain(admin->trial->net, admin->trial->started_usec, &cause);
    if (status != STATUS(WRONG_PASSWORD) && waited_usec < TRIAL_USEC)
        return;

    g_autofree char *message = g_strdup_printf("%s Nothing was changed.", cause);
    log_topic(LOG_WARNING, "setup", "%s", message);
    decide_all(admin, status, message);
    g_clear_pointer(&admin->trial, trial_free);
}

static void review_calls(Admin *admin) {
    NodeState state = node_status(admin->daemon->driver->node).state;
    for (GList *link = admin->calls.head; link && !admin->trial; link = link->next) {
        Call *call = link->data;
        if (!call->message)
            (call->is_init ? review_init : review_join)(admin, call, state,
                                                        boottime_usec() - call->started_usec);
    }
    send_replies(admin);
}

/* Keeps the key of a trial that a peer has accepted. Returns false if it has so ended a trial. */
bool admin_before_flush(Admin *admin) {
    if (!admin->trial || !trial_accepted(admin->trial))
        return true;

    Daemon *daemon = admin->daemon;
    g_autoptr(Trial) trial = g_steal_pointer(&admin->trial);
    ClusterKey key = trial->key;
    g_autoptr(GPtrArray) peers = g_ptr_array_ref(trial->peers);
    int r;
    if (daemon->started) {
        r = state_directory_adopt(daemon->directory, &key, KEY_JOIN, (char **)peers->pdata);
        /* The node must not go on with links whose key is not on the disk. */
        if (r < 0)
            sd_event_exit(daemon->event, r);
    } else {
        g_clear_pointer(&trial, trial_free); /* it has the port */
        r = daemon_start_with_key(daemon, &key, KEY_JOIN, (char **)peers->pdata);
    }

    if (r < 0) {
        g_autofree char *message = describe_failure(admin, r);
        decide_all(admin, STATUS(NOT_CONFIGURED), message);
    } else {
        log_topic(LOG_NOTICE, "setup", "Another host has accepted the key; joining its cluster.");
    }
    driver_wake(daemon->driver);
    return false;
}

void admin_after_flush(Admin *admin) {
    if (admin->calls.head)
        review_calls(admin);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
    Admin *admin = userdata;
    if (admin->trial && admin_before_flush(admin))
        review_trial(admin);
    review_calls(admin);
    if (admin->calls.head)
        poll_in(admin, POLL_USEC);
    return 0;
}

static void refuse_during_trial(Call *call) {
    decide(call, STATUS(BUSY), "Another join is trying its key. Try again in a few seconds.");
}

static void refuse_on_error(Admin *admin, Call *call, int result) {
    g_autofree char *message = result < 0 ? describe_failure(admin, result) : NULL;
    if (message)
        decide(call, STATUS(NOT_CONFIGURED), "%s", message);
}

void admin_init(Admin *admin, NodeReply reply, void *userdata) {
    Call *call = call_new(admin, reply, userdata);
    call->is_init = true;
    if (admin->trial) {
        refuse_during_trial(call);
    } else if (!admin->daemon->started) {
        ClusterKey key;
        int r = cluster_key_generate(&key);
        refuse_on_error(admin, call, r < 0 ? r : daemon_start_with_key(admin->daemon, &key, KEY_INIT, NULL));
    }
}

static void check_join(Admin *admin, Call *call, const char *key_text, char *const *peers,
                       ClusterKey *ret_key) {
    const char *problem = cluster_key_parse(key_text, ret_key);
    if (problem)
        decide(call, STATUS(INVALID), "The key %s. Copy it again from \"coordctl key show\" on a member.",
               problem);
    for (size_t i = 0; peers && peers[i]; i++) {
        problem = i < LIMIT_HOSTS ? net_peer_problem(peers[i], admin->daemon->config->net.local)
                                  : "there are too many";
        if (problem)
            decide(call, STATUS(INVALID), "Peer \"%.100s\": %s.", peers[i], problem);
    }
}

/* A host that serves must not wait for the disk here, and has no need of these peers. */
static void join_again(Admin *admin, Call *call, char *const *peers) {
    Daemon *daemon = admin->daemon;
    const Membership *own = membership(admin);
    key_rotation_wait(&daemon->rotation, daemon->directory);
    net_add_peers(daemon->driver->net, peers);
    if (peers && *peers && node_status(daemon->driver->node).state != NODE_ONLINE)
        refuse_on_error(admin, call, state_directory_adopt(daemon->directory, &own->key, own->origin, peers));
}

/* Whether the key in force has never led anywhere. */
static bool key_may_change(const Admin *admin) {
    const Driver *driver = admin->daemon->driver;
    return !membership_is_founder(membership(admin)) && node_status(driver->node).cluster == 0 &&
           net_report(driver->net).link_usec == 0;
}

void admin_join(Admin *admin, const char *key_text, char *const *peers, NodeReply reply, void *userdata) {
    Daemon *daemon = admin->daemon;
    bool others_wait = admin->calls.head != NULL;
    Call *call = call_new(admin, reply, userdata);
    ClusterKey key;
    check_join(admin, call, key_text, peers, &key);
    if (call->message)
        return;

    if (admin->trial) {
        if (!same_key(&key, &admin->trial->key))
            refuse_during_trial(call);
    } else if (daemon->started && same_key(&key, &membership(admin)->key)) {
        join_again(admin, call, peers);
    } else if (daemon->started && !key_may_change(admin)) {
        decide(call, STATUS(CONFLICT),
               "This host is in a cluster with another key. Run \"coordctl leave\" first, with --force if it "
               "cannot reach that cluster.");
    } else if (daemon->started && others_wait) {
        refuse_during_trial(call);
    } else {
        refuse_on_error(admin, call, trial_new(daemon, &key, &admin->trial));
    }
    if (admin->trial && !call->message)
        trial_add_peers(admin->trial, peers);
}

void admin_show_key(Admin *admin, NodeReply reply, void *userdata) {
    Call *call = call_new(admin, reply, userdata);
    if (membership(admin)->origin != KEY_NONE)
        give_key(admin, call);
    else
        decide(call, STATUS(NOT_CONFIGURED),
               "This host has no cluster key. Run \"coordctl init\" or \"coordctl join\".");
}

AdminNetwork admin_network(const Admin *admin) {
    const Daemon *daemon = admin->daemon;
    const NetConfig *config = &daemon->config->net;
    AdminNetwork network = {.election_timeout_usec = daemon->config->node.election_timeout_usec};
    if (!daemon->started)
        return network;
    network.report = net_report(daemon->driver->net);
    if (config->multicast4.port != 0 || config->multicast6.port != 0)
        network.listening_usec = daemon->started_usec;
    return network;
}

int admin_new(Daemon *daemon, Admin **ret_admin) {
    g_autofree Admin *admin = g_new0(Admin, 1);
    admin->daemon = daemon;
    int r = sd_event_add_time(daemon->event, &admin->timer, CLOCK_BOOTTIME, NEVER, 1, on_timer, admin);
    if (r >= 0)
        *ret_admin = g_steal_pointer(&admin);
    return r;
}

void admin_free(Admin *admin) {
    if (!admin)
        return;
    decide_all(admin, STATUS(OUTCOME_UNKNOWN),
               "The daemon is stopping. Run the command again once it is back.");
    send_replies(admin);
    trial_free(admin->trial);
    sd_event_source_disable_unref(admin->timer);
    g_free(admin);
}
