#include "daemon/daemon.h"
#include "daemon/log.h"
#include "daemon/seed.h"

#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-id128.h>

/* The machine ID is confidential, so peers see a hash of it and of this. */
#define APPLICATION_ID SD_ID128_MAKE(6f, 1c, 83, d2, 5b, 9e, 4a, 70, a4, 3d, e8, 17, c0, 52, b6, 99)

static const char usage[] =
    "Usage: coordd [--instance=NAME] [--check-config [FILE]]\n"
    "\n"
    "Finds the other hosts, elects a leader and serves the cluster on the system bus.\n"
    "\n"
    "  --instance=NAME  Be a further daemon, org.coord.NAME, in a cluster of its own\n"
    "  --check-config   Print the settings in force, or those of FILE, and exit\n"
    "  --version        Print the version\n"
    "  --help           Print this; coordd(8) has more\n";

typedef struct Arguments {
    const char *instance, *file;
    bool check_config;
} Arguments;

/* Returns -1 to go on, or else the exit status. */
static int parse_arguments(int argc, char **argv, Arguments *arguments) {
    static const struct option options[] = {
        {"instance", required_argument, NULL, 'i'},
        {"check-config", no_argument, NULL, 'c'},
        {"version", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) >= 0;)
        switch (option) {
        case 'i':
            arguments->instance = optarg;
            break;
        case 'c':
            arguments->check_config = true;
            break;
        case 'v':
        case 'h':
            fputs(option == 'v' ? "coordd " COORD_VERSION "\n" : usage, stdout);
            return EX_OK;
        default:
            fputs("Try \"coordd --help\".\n", stderr);
            return EX_USAGE;
        }

    if (arguments->check_config && optind < argc)
        arguments->file = argv[optind++];
    if (optind < argc) {
        fprintf(stderr, "coordd: unexpected argument \"%s\". Try \"coordd --help\".\n", argv[optind]);
        return EX_USAGE;
    }
    return -1;
}

static char *directory(const char *variable, const char *parent, const char *instance) {
    if (g_getenv(variable))
        return g_strdup(g_getenv(variable));
    return g_strconcat(parent, "/coord", instance ? "-" : NULL, instance, NULL);
}

static void daemon_options_clear(DaemonOptions *options) {
    g_free(options->bus_name);
    g_free(options->configuration_directory);
    g_free(options->state_directory);
    g_free(options->runtime_directory);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DaemonOptions, daemon_options_clear)

static int check_config(const DaemonOptions *options, const Arguments *arguments, const Config *config) {
    ClusterKey key;
    g_autofree char *problem = NULL;
    /* Only root may be able to read the key file, and others can still check the rest. */
    if (!arguments->file && seed_read(options->configuration_directory, &key, &problem) == -EINVAL) {
        log_topic(LOG_ERR, "config", "%s", problem);
        return EX_CONFIG;
    }
    config_print(config, stdout);
    return fflush(stdout) == 0 ? EX_OK : EX_IOERR;
}

/* Without a machine ID, as in some containers, a clone cannot be told from its original by it. */
static uint64_t machine_hash(void) {
    sd_id128_t id;
    return sd_id128_get_machine_app_specific(APPLICATION_ID, &id) < 0 ? 0 : GUINT64_FROM_LE(id.qwords[0]);
}

static void prepare_process(void) {
    umask(0077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Before there are threads, which inherit the mask. It also outlasts execv(). */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    /* A hold may cost a descriptor. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    /* One heap, so that what a disk thread frees serves the loop. Large values stay in it, because mapping
     * each afresh costs a fault per page; a timer gives back what is free. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
}

static int run(const DaemonOptions *options, Config *config, char **argv) {
    /* Now, before an upgrade can replace the file. */
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    prepare_process();
    config->node.profile.machine = machine_hash();

    DaemonEnd end = daemon_run(options, config);
    if (end != DAEMON_RESTART)
        return end == DAEMON_STOPPED ? EX_OK : end == DAEMON_REFUSED ? EX_CONFIG : EXIT_FAILURE;

    sd_notify(0, "RELOADING=1");

    execv(program ?: argv[0], argv);
    log_topic(LOG_ERR, "setup", "Cannot start anew: %s", g_strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    Arguments arguments = {0};
    int status = parse_arguments(argc, argv, &arguments);
    if (status >= 0)
        return status;

    const char *instance = arguments.instance;
    g_auto(DaemonOptions) options = {
        .bus_name = g_strjoin(".", "org.coord", instance, NULL),
        .configuration_directory = directory("CONFIGURATION_DIRECTORY", "/etc", instance),
        .state_directory = directory("STATE_DIRECTORY", "/var/lib", instance),
        .runtime_directory = directory("RUNTIME_DIRECTORY", "/run", instance),
    };
    if (instance && (strchr(instance, '.') || !sd_bus_service_name_is_valid(options.bus_name))) {
        log_topic(
            LOG_ERR, "config",
            "\"%s\" cannot name an instance: use letters, digits, _ and -, and do not begin with a digit.",
            instance);
        return EX_CONFIG;
    }
    if (arguments.file && access(arguments.file, F_OK) < 0) {
        log_topic(LOG_ERR, "config", "%s: %s", arguments.file, g_strerror(errno));
        return EX_CONFIG;
    }

    g_auto(Config) config = {0};
    g_autofree char *problem = NULL;
    if (config_load(arguments.file ?: options.configuration_directory, &config, &problem) < 0) {
        log_topic(LOG_ERR, "config", "%s", problem);
        sd_notifyf(0, "STATUS=%s", g_strdelimit(problem, "\n", ' '));
        return EX_CONFIG;
    }
    if (config.node.lease_usec < 3 * config.node.election_timeout_usec)
        log_topic(LOG_WARNING, "config",
                  "Lease= is less than three times ElectionTimeout=, so another host's failure may unseat a "
                  "healthy leader.");
    return arguments.check_config ? check_config(&options, &arguments, &config)
                                  : run(&options, &config, argv);
}
