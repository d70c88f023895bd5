/* The names of the D-Bus API, for both of its ends. dbus/ has the members. */
#pragma once

#include <inttypes.h>

#define API_BUS_NAME "org.coord"

#define API_LEADER_PATH "/Leader"
#define API_CLUSTER_PATH "/Cluster"
#define API_ID_PATH "/Id"
#define API_KEYS_PATH "/Keys"
#define API_LOCK_PREFIX "/Lock"
#define API_ELECTION_PREFIX "/Election"
#define API_COUNTER_PREFIX "/Counter"
#define API_HOLD_PREFIX "/Hold"
#define API_WATCH_PREFIX "/Watch"

#define API_LEADER "org.coord.Leader"
#define API_CLUSTER "org.coord.Cluster"
#define API_ID "org.coord.Id"
#define API_KEYS "org.coord.Keys"
#define API_LOCK "org.coord.Lock"
#define API_ELECTION "org.coord.Election"
#define API_COUNTER "org.coord.Counter"
#define API_HOLD "org.coord.Hold"
#define API_WATCH "org.coord.Watch"

/* Besides these, bad input is the standard InvalidArgs, and polkit's refusal is AccessDenied or
 * InteractiveAuthorizationRequired. */
#define API_ERROR_NOT_CONFIGURED "org.coord.Error.NotConfigured"
#define API_ERROR_NO_QUORUM "org.coord.Error.NoQuorum"
#define API_ERROR_OUTCOME_UNKNOWN "org.coord.Error.OutcomeUnknown"
#define API_ERROR_NOT_FOUND "org.coord.Error.NotFound"
#define API_ERROR_EXISTS "org.coord.Error.Exists"
#define API_ERROR_CONFLICT "org.coord.Error.Conflict"
#define API_ERROR_BUSY "org.coord.Error.Busy"
#define API_ERROR_NOT_OWNER "org.coord.Error.NotOwner"
#define API_ERROR_STALE_TOKEN "org.coord.Error.StaleToken"
#define API_ERROR_READ_ONLY "org.coord.Error.ReadOnly"
#define API_ERROR_WRONG_PASSWORD "org.coord.Error.WrongPassword"
#define API_ERROR_OVERFLOW "org.coord.Error.Overflow"
#define API_ERROR_COMPACTED "org.coord.Error.Compacted"
#define API_ERROR_LIMIT_EXCEEDED "org.coord.Error.LimitExceeded"

/* The one path of a lock, election or counter under its API_*_PREFIX. Free it with g_free(). */
char *api_object_path(const char *prefix, const char *name);
/* The reverse, or NULL if `path` is not what api_object_path() gives for any name. */
char *api_object_name(const char *prefix, const char *path);

typedef struct NumberedPath {
    char text[32];
} NumberedPath;

/* The path of a hold or a watch. */
NumberedPath api_numbered_path(const char *prefix, uint64_t number);
/* The reverse, or 0. */
uint64_t api_path_number(const char *prefix, const char *path);
