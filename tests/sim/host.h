/* A machine and its daemon: the clock, the event loop around the node, and the ways in which they end. */
#pragma once

#include "tests/sim/world.h"

void host_init(Host *host, World *world);
void host_clear(Host *host);

/* Its CLOCK_BOOTTIME, and how much true time passes until that shows `clock_usec`. */
uint64_t host_clock(const Host *host);
uint64_t host_delay_until(const Host *host, uint64_t clock_usec);

/* Boots the machine if need be, and starts the daemon unless it is running. */
void host_start(Host *host);
/* What a daemon that started now would make of the disk: 0 or a negative errno. */
int host_try_loading(Host *host);
/* SIGTERM. The daemon is gone a little later. */
void host_stop(Host *host);
/* SIGKILL: peers see the links close, and the owners of holds live on. */
void host_kill(Host *host);
/* Peers see nothing, and the owners of holds die too. */
void host_power_off(Host *host);
/* SIGSTOP, then SIGCONT. The clock, the disk and the owners of holds carry on. */
void host_stall(Host *host, uint64_t duration_usec);
/* Loses the data of a daemon that is not running. */
void host_wipe(Host *host);

/* The daemon would take a call now. */
bool host_is_responsive(const Host *host);
bool host_votes(const Host *host);
bool host_is_online(const Host *host);
bool host_is_sequencer(const Host *host);
/* How many voters there are, as far as it knows. */
unsigned host_count_voters(const Host *host);
/* No majority of the voters has been within its reach for 3 s, counting from no earlier than this. */
bool host_lacks_majority_since(const Host *host, uint64_t since_usec);

/* Something that waits for the daemon's event loop. The loop frees it with g_free(). */
typedef struct Input Input;
struct Input {
    GList link;
    void (*deliver)(Host *host, const Input *input);
    uint64_t number; /* a link, or a count of disk operations */
    Address address;
    uint64_t arrival_usec;
    size_t size;
    uint8_t bytes[];
};

Input *input_new(void (*deliver)(Host *, const Input *), uint64_t number, const void *bytes, size_t size);
void inputs_clear(GQueue *inputs);
/* Takes the input, and drops it if no daemon is running. */
void host_post(Host *host, Input *input);
