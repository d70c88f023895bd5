/* The steps of which the core's tests are told. They run in the simulator's world, so every promise is
 * checked all along, whatever a test is about. COORD_SIM_VERBOSE=1 prints all that happens. */
#pragma once

#include "tests/sim/disk.h"
#include "tests/sim/host.h"
#include "tests/sim/net.h"
#include "tests/sim/owner.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Hosts that are switched off. The world lasts until the next one is made. */
World *given_hosts(unsigned n_hosts);
/* Hosts that have formed a cluster and come to rest, with h0 as sequencer and leader. */
World *given_cluster(unsigned n_hosts);
void form_cluster(World *world);

#define AWAIT(world, timeout_usec, condition) assert_true(WORLD_AWAIT(world, timeout_usec, condition))
/* The condition holds at every step of that time. */
#define ALWAYS(world, duration_usec, condition) assert_false(WORLD_AWAIT(world, duration_usec, !(condition)))

Call *answered(Call *call);
Call *succeeds(Call *call);
#define assert_answer(call, name) assert_string_equal(call_status_name(answered(call)->status), #name)

int64_t increment(Host *host);
/* A job under a lock, which ignores SIGTERM. It may still be waiting. */
Owner *queue_for(Host *host, const char *name, Pb__HoldSpec spec);
Owner *hold(Host *host, const char *name, Pb__HoldSpec spec);
#define LEASE(usec, ...) HOLD_SPEC(.lease_usec = (usec), __VA_ARGS__)

Host *sequencer(World *world); /* of the highest term, or NULL */
/* Whom a host names as leader, or NULL. */
Host *leader_seen_by(const Host *host);
const Member *member_seen_by(const Host *host, HostId id);
uint64_t disk_operations(World *world);
/* As if the frame had come over the link between the two. */
void inject(Host *from, Host *to, const void *frame, size_t size);
void inject_message(Host *from, Host *to, const void *message);
