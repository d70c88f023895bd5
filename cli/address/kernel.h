/* A floating address as the kernel has it. Functions that return int return a negative errno. */
#pragma once

#include <net/ethernet.h>
#include <net/if.h>
#include <netlink/addr.h>
#include <netlink/netlink.h>
#include <stdbool.h>

typedef struct Floating {
    struct nl_sock *socket;
    struct nl_addr *address; /* with the prefix length that it is added with */
    int interface;
    char interface_name[IFNAMSIZ];
} Floating;

typedef struct InterfaceState {
    bool running, is_ethernet;
    uint8_t hardware_address[ETH_ALEN];
} InterfaceState;

int floating_connect(Floating *floating);
void floating_clear(Floating *floating);

/* Takes the named interface or, with NULL, the one whose subnet fits best. Returns -ENODEV if there is none,
 * -ENOTUNIQ if several fit equally, and -EEXIST if the host has the address, and not as a floating one. */
int floating_choose_interface(Floating *floating, const char *name);
int floating_read_interface(const Floating *floating, InterfaceState *ret_state);

/* Adds the address, or starts its lifetime anew. */
int floating_put(const Floating *floating, uint32_t lifetime_sec);
/* Succeeds also if it is gone already. */
int floating_remove(const Floating *floating);
