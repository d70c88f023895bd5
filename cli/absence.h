/* What a host leaves behind when it reboots or sleeps, and clears away when it is back: a persistent hold in
 * the cluster, and a file on its own disk. The file only tells systemd that there is something to do at the
 * next boot, so it is made before the hold and removed after it. Functions return a status. */
#pragma once

#include "cli/call.h"

#define ABSENCE_REBOOT_FILE "/var/lib/coord/rebooting"
#define ABSENCE_SLEEP_FILE "/var/lib/coord/asleep"

/* Only root may, and only in the default instance. `what` is the command, for messages. */
int absence_check_caller(const char *what);

int absence_note(const char *file);
int absence_forget(const char *file);

/* Builds a call that takes the lock for good, or fails with Busy. */
Call absence_hold_call(const char *lock, uint64_t n_slots, const char *title);
int absence_release(uint64_t hold_id);

/* Repeats `step` for as long as there is no daemon or no majority, and says so once. A host that is in no
 * cluster any more has nothing left to clear away, so that is a success. */
int absence_end(int (*step)(void));
