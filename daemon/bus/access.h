/* Whether a call may go to the node: passwords and polkit. */
#pragma once

#include "daemon/bus/call.h"

/* A refusal is a negative errno, with the sd_bus_error set. */
enum {
    ACCESS_PENDING, /* ask again after call_resume(), or when the client's other calls have been answered */
    ACCESS_GRANTED,
};

/* For the call whose turn it is. It starts from the beginning each time, with what it has learnt. */
int access_check(Call *call, sd_bus_error *error);
bool access_is_waiting(Client *client);
/* Whether the node refused the call only because it was checked against other passwords. */
bool access_should_retry(Call *call, Pb__Result__Status status);
/* The caller has gone. call_resume() still follows. */
void access_cancel(Call *call);
void access_clear(Access *access);

/* ---- polkit.c ---- */

#define ACTION_WRITE "org.coord.write"
#define ACTION_WRITE_WITH_PASSWORD "org.coord.write-with-password"
#define ACTION_OVERRIDE "org.coord.override"
#define ACTION_MANAGE "org.coord.manage"

int polkit_attach(Bus *bus);
/* A refusal arrives in access.refusal. */
int polkit_require(Call *call, const char *action, const char *kind, const char *name);
void polkit_cancel(Call *call);

/* ---- password.c ---- */

typedef enum Proof {
    PROOF_UNKNOWN,
    PROOF_RIGHT,
    PROOF_WRONG,
} Proof;

/* What this connection has already found out about the call's password. */
Proof password_recall(const Call *call, const Password *guard);
/* Each returns ACCESS_PENDING or a refusal. The first is for password_recall(), the second for
 * access.new_hash. */
int password_verify(Call *call, const Password *guard, sd_bus_error *error);
int password_hash(Call *call, const char *password, sd_bus_error *error);
/* Waits for its thread. Takes NULL. */
void hash_job_free(HashJob *job);
