#include "daemon/bus/gate.h"

static bool gate_admits(const Gate *gate, const GateTicket *ticket) {
    return gate->inside < gate->limit && *ticket->user_inside < gate->limit_per_user;
}

bool gate_enter(Gate *gate, GateTicket *ticket) {
    if (!gate_admits(gate, ticket)) {
        ticket->link.data = ticket;
        g_queue_push_tail_link(&gate->waiting, &ticket->link);
        return false;
    }
    gate->inside++;
    ++*ticket->user_inside;
    return true;
}

static GateTicket *gate_next(const Gate *gate) {
    for (GList *link = gate->waiting.head; link && gate->inside < gate->limit; link = link->next)
        if (gate_admits(gate, link->data))
            return link->data;
    return NULL;
}

void gate_leave(Gate *gate, unsigned *user_inside) {
    gate->inside--;
    --*user_inside;
    for (GateTicket *ticket; (ticket = gate_next(gate));) {
        g_queue_unlink(&gate->waiting, &ticket->link);
        ticket->retry(ticket->userdata);
    }
}
