#include "daemon/status.h"

#include <systemd/sd-daemon.h>

static char *describe(NodeState state, const NodeLeader *leader) {
    switch (state) {
    case NODE_UNCONFIGURED:
        return g_strdup("Not in a cluster: run \"coordctl init\" or \"coordctl join\"");
    case NODE_JOINING:
        return g_strdup("Joining: waiting for the cluster");
    case NODE_NO_QUORUM:
        return g_strdup("No quorum: a majority of the voters cannot be reached");
    case NODE_ONLINE:
        break;
    }
    if (!leader->member)
        return g_strdup("Online; no leader at present");
    return leader->is_local ? g_strdup("Online; this host leads")
                            : g_strdup_printf("Online; %s leads", leader->member->profile.name);
}

void status_line_update(StatusLine *line, const Node *node) {
    NodeStatus status = node_status(node);
    NodeLeader leader = node_leader(node);
    StatusLine now = {true, status.disk_trouble != NULL, status.state, leader.member ? leader.member->id : 0};
    if (line->sent && now.disk_trouble == line->disk_trouble && now.state == line->state &&
        now.leader == line->leader)
        return;
    *line = now;

    g_autofree char *text = describe(status.state, &leader);
    g_autofree char *whole = g_strjoin("; ", text, status.disk_trouble, NULL);
    /* A further line would be another message to systemd. */
    sd_notifyf(0, "STATUS=%s", g_strdelimit(whole, "\n", ' '));
}
