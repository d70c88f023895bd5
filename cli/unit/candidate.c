/* Callbacks only take notes. All decisions are made in candidate_step(), after each turn of the loop. */
#include "cli/call.h"
#include "cli/link.h"
#include "cli/report.h"
#include "cli/unit/guards.h"
#include "cli/unit/manager.h"
#include "cli/unit/tenure.h"
#include "common/clock.h"
#include "common/timespan.h"

#include <signal.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* So many automatic restarts, each within STEADY_USEC of the one before, count as a failure. */
#define RESTARTS_MAX 3
#define STEADY_USEC (60 * SEC)
#define PAUSE_MIN_USEC SEC
#define PAUSE_MAX_USEC (30 * SEC)

typedef struct Candidate {
    Group *group;
    sd_event *event;
    Services *services;
    char *election_path;
    const char *watched[2];
    Link *watch;    /* follows the winner, or the leader */
    Link *campaign; /* closed once it has answered, which spares the bus a signal for each renewal */
    Tenure *tenure;

    char *winner;   /* or NULL while there is none */
    char *obstacle; /* why we could not stand */
    char *said;
    char *refused, *note_path;
    uint64_t winner_hold_id, own_hold_id; /* ours is the last that we queued with */
    bool leads, reloading, quitting;

    uint64_t started_usec, restarted_usec;
    unsigned n_restarts_seen, n_quick_restarts;
    char *failed; /* the service whose failure ends this tenure, or has caused the pause */
    uint64_t pause_usec, resume_usec;
} Candidate;

static void set_text(char **field, const char *text) {
    g_free(*field);
    *field = text && *text ? g_strdup(text) : NULL;
}

/* ---- Who has won ---- */

static void watch_ask(Candidate *candidate) {
    link_greet(candidate->watch,
               (LinkGreeting){candidate->watched[0], "org.freedesktop.DBus.Properties", "GetAll"});
}

static int watch_compose(void *userdata, sd_bus_message *greeting) {
    return sd_bus_message_append(greeting, "s",
                                 ((Candidate *)userdata)->group->leader ? API_LEADER : API_ELECTION);
}

static bool watch_answered(void *userdata, sd_bus_message *reply) {
    Candidate *candidate = userdata;
    g_autoptr(json_object) properties = NULL;
    if (sd_bus_message_is_method_error(reply, NULL) || record_read(reply, &properties) < 0)
        return false;
    json_object *holder = json_object_array_get_idx(manager_array(properties, "Holders"), 0);
    set_text(&candidate->winner, holder ? manager_field(holder, 1) : record_text(properties, "Name"));
    candidate->winner_hold_id = holder ? json_object_get_uint64(json_object_array_get_idx(holder, 0)) : 0;
    candidate->leads = record_flag(properties, "IsLeader");
    return true;
}

static void watch_signal(void *userdata, sd_bus_message *signal) {
    if (sd_bus_message_is_signal(signal, NULL, "Changed") > 0)
        watch_ask(userdata);
}

static void watch_absent(void *userdata, const sd_bus_error *error) {
    set_text(&((Candidate *)userdata)->winner, NULL);
}

/* ---- Standing ---- */

static void on_started(void *userdata) {
    Candidate *candidate = userdata;
    candidate->started_usec = boottime_usec();
    candidate->n_restarts_seen = candidate->n_quick_restarts = 0;
    services_start(candidate->services);
}

static int campaign_compose(void *userdata, sd_bus_message *greeting) {
    const Group *group = ((Candidate *)userdata)->group;
    g_autofree char *value = g_strjoinv(" ", (char **)group->services->pdata);
    return sd_bus_message_append(greeting, "sa{sv}", value, group->lease_usec ? 4 : 3, "deadlines", "b", true,
                                 "command", "s", group->services->pdata[0], "stop-allowance-usec", "t",
                                 group->stop_allowance_usec, "lease-usec", "t", group->lease_usec);
}

static void campaign_absent(void *userdata, const sd_bus_error *error) {
    set_text(&((Candidate *)userdata)->obstacle, "The daemon is not running.");
}

static bool campaign_answered(void *userdata, sd_bus_message *reply) {
    Candidate *candidate = userdata;
    if (sd_bus_message_is_method_error(reply, NULL)) {
        set_text(&candidate->obstacle, sd_bus_message_get_error(reply)->message);
        return false;
    }
    const char *path;
    int fd, r;
    TenureOwner owner = {candidate, candidate->group, &candidate->services, on_started};
    if ((r = sd_bus_message_read(reply, "oh", &path, &fd)) >= 0) {
        candidate->own_hold_id = api_path_number(API_HOLD_PREFIX, path);
        r = tenure_new(candidate->event, &owner, path, fd, &candidate->tenure);
    }
    set_text(&candidate->obstacle, r < 0 ? strerror(-r) : NULL);
    return r >= 0;
}

static int campaign_start(Candidate *candidate) {
    LinkClient client = {candidate, .compose = campaign_compose, .answered = campaign_answered,
                         .absent = campaign_absent};
    int r = link_new(candidate->event, call_bus_name(), &client, &candidate->campaign);
    if (r >= 0)
        link_greet(candidate->campaign, (LinkGreeting){candidate->election_path, API_ELECTION, "CampaignFd"});
    return r;
}

/* ---- The services ---- */

static void on_services_changed(void *userdata) {
    Candidate *candidate = userdata;
    if (candidate->tenure)
        tenure_review(candidate->tenure);
}

/* A guard's death takes the candidate targets down, so the next one starts them. This note keeps it from
 * undoing an administrator's stop. A guard that ends in good order leaves none. */
static void note_refusal(Candidate *candidate, const char *service) {
    if (g_strcmp0(service, candidate->refused) == 0)
        return;
    set_text(&candidate->refused, service);
    unlink(candidate->note_path);
    if (service && g_mkdir_with_parents(GROUP_RUNTIME_DIRECTORY, 0755) == 0)
        g_file_set_contents_full(candidate->note_path, service, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

/* Those that `old` lacks are wanted from now on. */
static int follow_services(Candidate *candidate, const Group *old) {
    const Group *group = candidate->group;
    g_clear_pointer(&candidate->services, services_free);
    int r = services_new(candidate->event, group, on_services_changed, candidate, &candidate->services);
    for (guint i = 0; i < group->services->len && r >= 0; i++)
        if (old ? !group_has_service(old, group->services->pdata[i])
                : g_strcmp0(candidate->refused, group->services->pdata[i]) != 0)
            services_want(candidate->services, group->services->pdata[i]);
    return r;
}

/* Only the list of services is read anew. A standby queues again, to publish it. */
static int candidate_reload(Candidate *candidate) {
    g_autoptr(Group) other = group_load(candidate->group->id);
    candidate->reloading = false;
    if (other->services->len == 0 || g_strv_equal((const char *const *)other->services->pdata,
                                                  (const char *const *)candidate->group->services->pdata))
        return 0;
    GPtrArray *services = other->services;
    other->services = candidate->group->services;
    candidate->group->services = services;
    set_text(&candidate->said, NULL);
    int r = follow_services(candidate, other);
    if (r >= 0 && tenure_is_running(candidate->tenure))
        tenure_open_gates(candidate->tenure);
    else if (r >= 0 && candidate->tenure)
        tenure_step_down(candidate->tenure);
    return r;
}

static const char *failing_service(Candidate *candidate, const ServicesView *view) {
    if (view->n_restarts > candidate->n_restarts_seen) {
        if (boottime_usec() - candidate->restarted_usec > STEADY_USEC)
            candidate->n_quick_restarts = 0;
        candidate->n_quick_restarts += view->n_restarts - candidate->n_restarts_seen;
        candidate->n_restarts_seen = view->n_restarts;
        candidate->restarted_usec = boottime_usec();
    }
    return candidate->n_quick_restarts >= RESTARTS_MAX ? view->restarted : view->ended;
}

static void tenure_end(Candidate *candidate) {
    tenure_release(candidate->tenure);
    g_clear_pointer(&candidate->tenure, tenure_free);
    set_text(&candidate->winner, NULL);
    watch_ask(candidate);
    if (!candidate->failed)
        return;
    uint64_t now_usec = boottime_usec();
    candidate->pause_usec = now_usec - candidate->started_usec > STEADY_USEC ? 0 : candidate->pause_usec * 2;
    candidate->pause_usec = CLAMP(candidate->pause_usec, PAUSE_MIN_USEC, PAUSE_MAX_USEC);
    candidate->resume_usec = now_usec + candidate->pause_usec;
}

/* ---- Deciding ---- */

static bool is_eligible(const Candidate *candidate) {
    return !candidate->quitting && !services_view(candidate->services)->refused &&
           (candidate->leads || !candidate->group->leader);
}

static void tenure_step(Candidate *candidate) {
    if (!is_eligible(candidate))
        tenure_step_down(candidate->tenure);
    if (tenure_is_running(candidate->tenure))
        set_text(&candidate->failed, failing_service(candidate, services_view(candidate->services)));
    if (candidate->failed)
        tenure_step_down(candidate->tenure);
    if (tenure_deadline(candidate->tenure)->released)
        tenure_end(candidate);
}

/* Our own hold may be shown as the winner before we hear of it, and on a host that is cut off, long after it
 * has ended. */
static bool runs_elsewhere(const Candidate *candidate) {
    if (!candidate->winner || candidate->campaign)
        return false;
    return candidate->group->leader ? !candidate->leads : candidate->winner_hold_id != candidate->own_hold_id;
}

static char *describe(const Candidate *candidate) {
    const char *refused = services_view(candidate->services)->refused;
    if (tenure_is_running(candidate->tenure))
        return g_strdup_printf("Runs on this host, with token %" PRIu64 ".", tenure_token(candidate->tenure));
    if (candidate->failed)
        return g_strdup_printf("%s does not keep running here. Giving way to another host.",
                               candidate->failed);
    if (candidate->tenure && tenure_deadline(candidate->tenure)->started)
        return g_strdup("Stopping, to run on another host.");
    g_autofree char *state = refused ? g_strdup_printf("stays out until systemctl start %s.", refused)
                             : candidate->obstacle
                                 ? g_strconcat("cannot stand by: ", candidate->obstacle, NULL)
                                 : g_strdup("stands by.");
    if (!runs_elsewhere(candidate) || candidate->obstacle)
        return g_strconcat("This host ", state, NULL);
    return g_strdup_printf("Runs on %s%s. This host %s", candidate->winner,
                           candidate->group->leader ? ", the leader" : "", state);
}

static int candidate_step(Candidate *candidate) {
    int r = candidate->reloading ? candidate_reload(candidate) : 0;
    if (r < 0)
        return r;
    if (candidate->tenure)
        tenure_step(candidate);
    if (!candidate->tenure && boottime_usec() >= candidate->resume_usec)
        set_text(&candidate->failed, NULL);

    /* A copy that ran before it was enabled has no hold. */
    const ServicesView *view = services_view(candidate->services);
    if (view->any_started && !(candidate->tenure && tenure_deadline(candidate->tenure)->started))
        services_stop(candidate->services);

    if (candidate->tenure || !is_eligible(candidate) || candidate->failed)
        g_clear_pointer(&candidate->campaign, link_free);
    else if (!candidate->campaign && view->all_stopped)
        r = campaign_start(candidate);

    if (!view->known)
        return r;
    note_refusal(candidate, view->refused);
    g_autofree char *line = describe(candidate);
    if (g_strcmp0(line, candidate->said) != 0)
        group_announce(candidate->group, candidate->failed ? LOG_WARNING : LOG_INFO, "%s", line);
    set_text(&candidate->said, line);
    return r;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    *(bool *)userdata = true;
    return 0;
}

static int candidate_start(Candidate *candidate) {
    g_autofree char *election = group_hold_name(candidate->group);
    candidate->election_path = api_object_path(API_ELECTION_PREFIX, election);
    candidate->watched[0] = candidate->group->leader ? API_LEADER_PATH : candidate->election_path;
    LinkClient client = {candidate,      candidate->watched, watch_compose,
                         watch_answered, watch_signal,       watch_absent};

    g_autofree char *directory = group_directory(candidate->group);
    candidate->note_path = g_strconcat(directory, "~stopped", NULL);
    g_file_get_contents(candidate->note_path, &candidate->refused, NULL, NULL);

    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    sigaddset(&mask, SIGHUP);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    int r;
    if ((r = sd_event_new(&candidate->event)) < 0 ||
        (r = sd_event_set_watchdog(candidate->event, true)) < 0 ||
        (r = sd_event_add_signal(candidate->event, NULL, SIGTERM, on_signal, &candidate->quitting)) < 0 ||
        (r = sd_event_add_signal(candidate->event, NULL, SIGHUP, on_signal, &candidate->reloading)) < 0 ||
        (r = follow_services(candidate, NULL)) < 0 ||
        (r = link_new(candidate->event, call_bus_name(), &client, &candidate->watch)) < 0)
        return r;
    watch_ask(candidate);
    return sd_notify(false, "READY=1");
}

int candidate_run(Group *group) {
    Candidate candidate = {.group = group};
    int r = candidate_start(&candidate);
    while (r >= 0 && (candidate.tenure || !candidate.quitting)) {
        uint64_t pause_usec = candidate.resume_usec - MIN(candidate.resume_usec, boottime_usec());
        r = sd_event_run(candidate.event, candidate.failed && !candidate.tenure ? pause_usec : NEVER);
        if (r >= 0)
            r = candidate_step(&candidate);
    }
    if (r >= 0)
        note_refusal(&candidate, NULL);
    tenure_free(candidate.tenure);
    link_free(candidate.campaign);
    link_free(candidate.watch);
    services_free(candidate.services);
    sd_event_unref(candidate.event);
    g_free(candidate.election_path);
    g_free(candidate.winner);
    g_free(candidate.obstacle);
    g_free(candidate.said);
    g_free(candidate.refused);
    g_free(candidate.note_path);
    g_free(candidate.failed);
    return r < 0 ? fail(STATUS_IO, "Cannot guard the units: %s.", strerror(-r)) : STATUS_OK;
}
