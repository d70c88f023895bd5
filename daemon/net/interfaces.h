/* Which of this host's interfaces and addresses coord uses. No I/O: netlink.c supplies the facts. */
#pragma once

#include "daemon/net/net.h"

#include <net/if.h>

#define OWN_ADDRESSES_MAX 32

typedef struct KernelInterface {
    int index;
    int master;     /* the bridge or bond that it is a port of, or 0 */
    unsigned flags; /* IFF_* */
    char name[IFNAMSIZ];
    char kind[IFNAMSIZ]; /* such as "bridge"; empty for hardware */
    uint8_t mac[6];
} KernelInterface;

typedef struct KernelAddress {
    Address address; /* with neither port nor scope */
    int interface;
    unsigned prefix_bits;
    unsigned flags; /* IFA_F_* */
    char label[IFNAMSIZ];
} KernelAddress;

typedef struct OwnAddress {
    Address address; /* with Port=, and no scope */
    int interface;
    bool multicast;
} OwnAddress;

typedef struct Interfaces {
    GArray *interfaces; /* of KernelInterface */
    GArray *addresses;  /* of KernelAddress, in the kernel's order */
    /* What interfaces_choose() made of those: IPv4, then IPv6, then link-local. */
    OwnAddress own[OWN_ADDRESSES_MAX];
    size_t n_own;
} Interfaces;

void interfaces_init(Interfaces *interfaces);
void interfaces_clear(Interfaces *interfaces);
void interfaces_choose(Interfaces *interfaces, const NetConfig *config);
/* Whether packets can still come from this address, be it an own one or not. */
bool interfaces_have(const Interfaces *interfaces, const Address *local);
/* Whether Interfaces= and Address= let a peer call at this address. */
bool interfaces_admit(const Interfaces *interfaces, const NetConfig *config, const Address *local);
