/* Two real networks on loopback, each with a node that only records what it is told. */
#pragma once

#include "daemon/net/endpoint.h"
#include "daemon/net/net.h"
#include "tests/unit/net/unit.h"

struct Node {
    NetConfig config;
    Net *net;
    NodeNet seam;
    Address address, beacon_from;
    GArray *peers;
    GPtrArray *frames; /* of GBytes */
    LinkId link;       /* the last to come up */
    unsigned ups, downs, beacons;
    bool close_on_receive;
};

extern Node a, b;
extern const NetKey first_key, second_key;
extern GString *logged;

int hosts_set_up(void **state);
int hosts_tear_down(void **state);
#define HOSTS_TEST(test) cmocka_unit_test_setup_teardown(test, hosts_set_up, hosts_tear_down)

/* Flushes both and runs the loop once. Fails the test if it has gone on for too long. */
void hosts_step(void);
#define RUN_UNTIL(condition)                                                                                 \
    while (!(condition))                                                                                     \
    hosts_step()

void host_dial(Node *from, const Address *to);
/* Dials b from a, and waits for both ends. */
void hosts_link(void);
/* The kind of trouble noted for the address, or -1. */
int host_trouble(const Node *node, const Address *address);
/* Binds a new socket to a free port on loopback. */
int loopback_socket(int type, Address *ret_address);
