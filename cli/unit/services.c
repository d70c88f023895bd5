/* The link's greeting is the question for the units' states. Orders go out just before it, so that its
 * answer always shows their effect.
 *
 * "systemctl stop" has to mean something on a standby too, where the service is not running anyway. So each
 * service has a candidate target that is PartOf= it: any stop job takes that down, and a start brings it up.
 */
#include "cli/unit/services.h"

#include "cli/link.h"
#include "cli/unit/manager.h"

typedef struct Service {
    char *name, *path;
    char *candidate; /* NULL for a timer's job */
    bool running, wanted;
    bool to_start, to_stop, to_want;
    uint64_t n_restarts;
} Service;

struct Services {
    Service *items;
    size_t n;
    GStrv paths;
    Link *link;
    bool subscribed;
    json_object *answer; /* the last one */
    ServicesView view;
    void (*changed)(void *userdata);
    void *userdata;
};

#define FOREACH_SERVICE(service, services)                                                                   \
    for (Service *service = (services)->items; service < (services)->items + (services)->n; service++)

static void ask(Services *services) {
    link_greet(services->link, (LinkGreeting){SYSTEMD_PATH, SYSTEMD_MANAGER, "ListUnitsByNames"});
}

static void forget_view(Services *services) {
    services->view =
        (ServicesView){.n_restarts = services->view.n_restarts, .restarted = services->view.restarted};
}

static void order(sd_bus *bus, const char *method, const char *types, const char *unit) {
    sd_bus_call_method_async(bus, NULL, SYSTEMD_BUS_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, method, NULL, NULL,
                             types, unit, "replace");
}

static void send_orders(Services *services, sd_bus *bus) {
    if (!services->subscribed)
        order(bus, "Subscribe", "", NULL);
    /* Also clears the start limit, which moves to and fro would otherwise reach. */
    FOREACH_SERVICE(service, services)
    if (service->to_start)
        order(bus, "ResetFailedUnit", "s", service->name);
    FOREACH_SERVICE(service, services)
    if (service->to_start || service->to_stop)
        order(bus, service->to_stop ? "StopUnit" : "StartUnit", "ss", service->name);
    FOREACH_SERVICE(service, services) {
        if (service->to_want && service->candidate)
            order(bus, "StartUnit", "ss", service->candidate);
        service->to_start = service->to_stop = service->to_want = false;
    }
}

static int compose(void *userdata, sd_bus_message *greeting) {
    Services *services = userdata;
    send_orders(services, sd_bus_message_get_bus(greeting));
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(2, NULL, TRUE);
    FOREACH_SERVICE(service, services) {
        g_ptr_array_add(names, service->name);
        if (service->candidate)
            g_ptr_array_add(names, service->candidate);
    }
    return sd_bus_message_append_strv(greeting, (char **)names->pdata);
}

/* The fields of ListUnitsByNames. */
enum {
    UNIT_ACTIVE_STATE = 3,
    UNIT_PATH = 6,
    UNIT_JOB_ID = 7,
    UNIT_JOB_TYPE = 8,
};

static bool is_down(json_object *unit) {
    return manager_is_inactive(manager_field(unit, UNIT_ACTIVE_STATE)) &&
           !*manager_field(unit, UNIT_JOB_TYPE);
}

static bool is_up(json_object *unit) {
    return !is_down(unit) && !g_str_equal(manager_field(unit, UNIT_JOB_TYPE), "stop");
}

static bool on_answer(void *userdata, sd_bus_message *reply) {
    Services *services = userdata;
    g_autoptr(json_object) units = NULL;
    forget_view(services);
    if (sd_bus_message_is_method_error(reply, NULL) || record_read(reply, &units) < 0 ||
        json_object_array_length(units) != services->n * (services->items->candidate ? 2 : 1))
        return false;

    json_object_put(services->answer);
    services->answer = json_object_get(units);
    ServicesView *view = &services->view;
    services->subscribed = view->known = view->all_stopped = true;
    size_t index = 0;
    FOREACH_SERVICE(service, services) {
        json_object *unit = json_object_array_get_idx(units, index++);
        service->running = is_up(unit);
        service->wanted = !service->candidate || is_up(json_object_array_get_idx(units, index++));
        view->any_running |= service->running;
        view->any_started |= service->running && !manager_is_inactive(manager_field(unit, UNIT_ACTIVE_STATE));
        if (is_down(unit))
            view->ended = service->name;
        else
            view->all_stopped = false;
        if (!service->wanted)
            view->refused = service->name;
    }
    services->changed(services->userdata);
    return true;
}

static void count_restarts(Services *services, const char *path, uint64_t n_restarts) {
    FOREACH_SERVICE(service, services) {
        if (!g_str_equal(service->path, path))
            continue;
        if (n_restarts > service->n_restarts) {
            services->view.n_restarts++;
            services->view.restarted = service->name;
        }
        service->n_restarts = n_restarts;
    }
}

/* Our question can itself cause a signal, as for a unit whose file is gone. Asking again at every signal
 * would then keep systemd too busy to run any job. */
static bool is_news(const Services *services, const char *path, json_object *changes) {
    FOREACH_RECORD (unit, services->answer)
        if (g_str_equal(manager_field(unit, UNIT_PATH), path))
            return !g_str_equal(manager_field(unit, UNIT_ACTIVE_STATE),
                                record_text(changes, "ActiveState")) ||
                   !g_str_equal(manager_field(unit, UNIT_JOB_ID),
                                manager_field(manager_array(changes, "Job"), 0));
    return true;
}

static void on_signal(void *userdata, sd_bus_message *signal) {
    Services *services = userdata;
    const char *path = sd_bus_message_get_path(signal);
    g_autoptr(json_object) changes = NULL;
    if (sd_bus_message_skip(signal, "s") < 0 || record_read(signal, &changes) < 0 ||
        !json_object_is_type(changes, json_type_object))
        return;
    unsigned n_restarts = services->view.n_restarts;
    if (json_object_object_get(changes, "NRestarts"))
        count_restarts(services, path, record_number(changes, "NRestarts"));
    if (services->view.n_restarts != n_restarts ||
        (*record_text(changes, "ActiveState") && is_news(services, path, changes)))
        ask(services);
}

static void on_absent(void *userdata, const sd_bus_error *error) {
    ((Services *)userdata)->subscribed = false;
    forget_view(userdata);
}

int services_new(sd_event *event, const Group *group, void (*changed)(void *userdata), void *userdata,
                 Services **ret_services) {
    g_autoptr(Services) services = g_new(Services, 1);
    *services = (Services){.items = g_new0(Service, group->services->len),
                           .n = group->services->len,
                           .answer = json_object_new_array(),
                           .changed = changed,
                           .userdata = userdata};
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    FOREACH_SERVICE(service, services) {
        service->name = g_strdup(group->services->pdata[service - services->items]);
        service->path = manager_unit_path(service->name);
        g_strv_builder_add(paths, service->path);
        if (group_is_timer(group))
            continue;
        service->candidate = candidate_unit(service->name);
        g_autofree char *path = manager_unit_path(service->candidate);
        g_strv_builder_add(paths, path);
    }
    services->paths = g_strv_builder_end(paths);

    LinkClient client = {services, (const char *const *)services->paths, compose, on_answer, on_signal,
                         on_absent};
    int r = link_new(event, SYSTEMD_BUS_NAME, &client, &services->link);
    if (r < 0)
        return r;
    ask(services);
    *ret_services = g_steal_pointer(&services);
    return 0;
}

void services_free(Services *services) {
    if (!services)
        return;
    link_free(services->link);
    json_object_put(services->answer);
    FOREACH_SERVICE(service, services) {
        g_free(service->name);
        g_free(service->path);
        g_free(service->candidate);
    }
    g_free(services->items);
    g_strfreev(services->paths);
    g_free(services);
}

const ServicesView *services_view(const Services *services) {
    return &services->view;
}

void services_want(Services *services, const char *name) {
    FOREACH_SERVICE(service, services)
    service->to_want |= g_str_equal(service->name, name);
    forget_view(services);
    ask(services);
}

void services_start(Services *services) {
    FOREACH_SERVICE(service, services) {
        service->to_start = service->running = true;
        service->to_stop = false;
    }
    services->view = (ServicesView){0};
    ask(services);
}

void services_stop(Services *services) {
    /* Our own stop takes the candidate targets down too, and must not pass for the administrator's. */
    bool any = false;
    FOREACH_SERVICE(service, services) {
        service->to_start = false;
        service->to_stop = service->running;
        any |= service->running;
    }
    FOREACH_SERVICE(service, services)
    service->to_want |= any && service->wanted;
    forget_view(services);
    ask(services);
}
