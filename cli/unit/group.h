/* Services that run under one hold. Their drop-ins are the only record of it: systemd reads the dependencies
 * there, and coordctl the section [X-Coord]. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define GROUP_OF_UNITS "unit."
#define GROUP_OF_TIMER "timer."
/* The built-in group behind coord-leader.target, and its one service. */
#define GROUP_LEADER_NAME "coord-leader"
#define GROUP_HOLD_PREFIX "coord."
#define GROUP_ELECTION_PREFIX GROUP_HOLD_PREFIX GROUP_OF_UNITS
#define GROUP_RUNTIME_DIRECTORY "/run/coordctl"

typedef struct Group {
    char *id;            /* GROUP_OF_UNITS or GROUP_OF_TIMER, and a name */
    GPtrArray *services; /* their names, sorted, and then NULL */
    char *instance;      /* or NULL */
    bool leader;
    uint64_t lease_usec; /* 0: the daemon's default */
    uint64_t stop_allowance_usec;
} Group;

/* With no services, and the default settings of its kind. */
Group *group_new(const char *id);
void group_free(Group *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Group, group_free)

/* All that are enabled on this host. */
GPtrArray *groups_load(void);
Group *groups_find_id(GPtrArray *groups, const char *id);
/* By a service, or by a timer. */
Group *groups_find_unit(GPtrArray *groups, const char *unit);
/* It has no services if none is enabled. */
Group *group_load(const char *id);

bool group_is_timer(const Group *group);
const char *group_name(const Group *group);
bool group_has_service(const Group *group, const char *service);

/* Free these with g_free(). */
char *group_hold_name(const Group *group);
char *group_guard_unit(const Group *group);
char *group_timer_unit(const Group *group);
/* The target that is active while the administrator wants this service. */
char *candidate_unit(const char *service);
char *group_directory(const Group *group);
char *group_environment_path(const Group *group);
/* The service can start only while this file exists. */
char *group_gate_path(const Group *group, const char *service);
char *drop_in_path(const char *service);
char *drop_in_text(const Group *group, const char *service);
