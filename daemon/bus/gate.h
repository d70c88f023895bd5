/* Shares out something scarce, first come first served, so that no one user can take all of it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Gate {
    unsigned limit, limit_per_user;
    unsigned inside;
    GQueue waiting; /* of GateTicket */
} Gate;

typedef struct GateTicket {
    GList link;
    unsigned *user_inside; /* how many of this user's tickets are inside this gate */
    /* There is room: call gate_enter() again, if it is still wanted. */
    void (*retry)(void *userdata);
    void *userdata;
} GateTicket;

/* False if the ticket has to wait. It must then last until its retry. */
bool gate_enter(Gate *gate, GateTicket *ticket);
void gate_leave(Gate *gate, unsigned *user_inside);
