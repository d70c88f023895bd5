/* Keeps the kernel's interfaces and addresses current in an Interfaces. */
#pragma once

#include "daemon/net/interfaces.h"

typedef struct Netlink Netlink;

/* Fills in the facts before it returns. Later it calls `changed` whenever they may have changed. */
int netlink_new(sd_event *event, Interfaces *interfaces, void (*changed)(void *userdata), void *userdata,
                Netlink **ret_netlink);
void netlink_free(Netlink *netlink);
