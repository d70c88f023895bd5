/* Closed loops: each lane starts its next operation when the last has ended. */
#include "tests/bench/load.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Loop Loop;

typedef struct Lane {
    Loop *loop;
    int64_t since_nsec;
    char key[32];
} Lane;

typedef struct Operation {
    const char *name;
    int (*start)(Load *load, Lane *lane);
} Operation;

struct Loop {
    Load *load;
    const Operation *operation;
    int n_started, n_busy;
};

static void lane_next(Lane *lane) {
    Loop *loop = lane->loop;
    Load *load = loop->load;
    lane->since_nsec = now_nsec();
    if (lane->since_nsec >= load->end_nsec || loop->n_started >= load->count) {
        loop->n_busy--;
        return;
    }
    snprintf(lane->key, sizeof lane->key, "/bench/%08d", loop->n_started++ % load->keys);
    must(loop->operation->start(load, lane), loop->operation->name);
}

static int on_done(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    Lane *lane = userdata;
    Load *load = lane->loop->load;
    if (!sd_bus_message_is_method_error(reply, NULL))
        load_record(load, lane->since_nsec);
    else if (load->n_errors++ == 0)
        fprintf(stderr, "%s\n", sd_bus_message_get_error(reply)->message);
    lane_next(lane);
    return 0;
}

static int on_hold(sd_bus_message *reply, void *userdata, sd_bus_error *error) {
    const char *hold;
    if (sd_bus_message_is_method_error(reply, NULL))
        return on_done(reply, userdata, error);
    must(sd_bus_message_read(reply, "o", &hold), "Reading the hold");
    must(sd_bus_call_method_async(sd_bus_message_get_bus(reply), NULL, SERVICE, hold, "org.coord.Hold",
                                  "Release", on_done, userdata, ""),
         "Releasing");
    return 0;
}

static int start_put(Load *load, Lane *lane) {
    g_autoptr(sd_bus_message) call = load_new_set(load, lane->key, load->value, load->value_bytes);
    return sd_bus_call_async(load->bus, NULL, call, on_done, lane, 0);
}

static int start_get(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, KEYS, "GetString", on_done, lane, "s", lane->key);
}

static int start_list(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, KEYS, "List", on_done, lane, "sa{sv}", "/bench", 1,
                                    "limit", "u", 100);
}

static int start_sequential(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, KEYS, "Create", on_done, lane, "saya{sv}", "/queued-", 1,
                                    'x', 1, "sequential", "b", true);
}

static int start_transact(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, KEYS, "Transact", on_done, lane, "a(ssaya{sv})a{sv}", 2,
                                    "set", "/pair/a", 1, 'x', 0, "set", "/pair/b", 1, 'x', 0, 0);
}

static int start_counter(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, SERVICE, "/Counter/bench", "org.coord.Counter", "Next",
                                    on_done, lane, "");
}

static int start_id(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, SERVICE, "/Id", "org.coord.Id", "Next", on_done, lane,
                                    "");
}

static int start_lock(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, SERVICE, "/Lock/bench", "org.coord.Lock", "Acquire",
                                    on_hold, lane, "a{sv}", 0);
}

static int start_campaign(Load *load, Lane *lane) {
    return sd_bus_call_method_async(load->bus, NULL, SERVICE, "/Election/bench", "org.coord.Election",
                                    "Campaign", on_hold, lane, "sa{sv}", "value", 0);
}

static const Operation operations[] = {
    {"put", start_put},
    {"get", start_get},
    {"list", start_list},
    {"sequential", start_sequential},
    {"transact", start_transact},
    {"counter", start_counter},
    {"id", start_id},
    {"lock", start_lock},
    {"campaign", start_campaign},
};

void mode_loop(Load *load) {
    Loop loop = {.load = load, .n_busy = load->in_flight};
    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++)
        if (g_strcmp0(load->arguments[0], operations[i].name) == 0)
            loop.operation = &operations[i];
    if (!loop.operation)
        g_error("Unknown operation");

    g_autofree Lane *lanes = g_new0(Lane, load->in_flight);
    for (int i = 0; i < load->in_flight; i++) {
        lanes[i].loop = &loop;
        lane_next(&lanes[i]);
    }
    /* Each call has the bus library's timeout, so this ends. */
    while (loop.n_busy > 0)
        load_step(load, now_nsec() + NSEC_PER_SEC);
    load_report(load);
}

/* The command reads a value on its standard input, and its output is discarded. */
void mode_exec(Load *load) {
    g_autofree char *input = NULL;
    posix_spawn_file_actions_t files;
    if (!load->arguments[0])
        g_error("No command");
    close(must(g_file_open_tmp(NULL, &input, NULL), "Making a file"));
    must(g_file_set_contents(input, (char *)load->value, load->value_bytes, NULL) ? 0 : -EIO, input);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input, O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    for (int64_t since_nsec; (since_nsec = now_nsec()) < load->end_nsec;) {
        pid_t pid;
        int status;
        must(-posix_spawnp(&pid, load->arguments[0], &files, NULL, load->arguments, environ),
             load->arguments[0]);
        if (waitpid(pid, &status, 0) == pid && status == 0)
            load_record(load, since_nsec);
        else
            load->n_errors++;
    }
    posix_spawn_file_actions_destroy(&files);
    unlink(input);
    load_report(load);
}
