/* The descendants of this process. It is a subreaper, so none can leave by forking twice, and once it has
 * no children it has no descendants. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Tree {
    const char *cgroup; /* or NULL */
    /* Children that we had before, such as those of a shell that exec'd us. They are left alone. */
    GArray *strangers;
} Tree;

/* Before starting anything. Fails if /proc does not show this process. */
int tree_init(Tree *tree, const char *cgroup);
void tree_clear(Tree *tree);

/* SIGTERM, and SIGCONT so that stopped processes can act on it. */
void tree_terminate(const Tree *tree);
/* Without a cgroup a process may fork meanwhile: repeat this until the tree is empty. */
void tree_kill(const Tree *tree);
/* Collects the children that have ended. Returns whether `pid` was among them, with its wait status. */
bool tree_reap(Tree *tree, pid_t pid, int *ret_status);
/* After tree_reap(). */
bool tree_is_empty(const Tree *tree);

/* The IDs of this process's ancestors if one of them has this process name, else NULL. */
GArray *tree_ancestors_if_named(const char *name);
