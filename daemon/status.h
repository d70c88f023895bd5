/* The line that "systemctl status" shows. */
#pragma once

#include "daemon/core/node.h"

/* What the last line was made from. All zero at first. */
typedef struct StatusLine {
    bool sent, disk_trouble;
    NodeState state;
    HostId leader;
} StatusLine;

/* Cheap unless the line has changed. */
void status_line_update(StatusLine *line, const Node *node);
