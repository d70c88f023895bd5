/* The settings of coord.conf(5). */
#pragma once

#include "daemon/net/net.h"

#include <stdio.h>

typedef struct Config {
    NodeConfig node; /* but for the seed and the machine */
    NetConfig net;
    char *name; /* NULL for the host name */
} Config;

/* Reads coord.conf and coord.conf.d/NAME.conf, none of which need exist; or, if `path` is not a folder, that
 * one file. On failure `ret_problem` names the file, the line and the cause. */
int config_load(const char *path, Config *ret_config, char **ret_problem);
void config_clear(Config *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Config, config_clear)

/* Every setting with its value in force, in the form of the file. */
void config_print(const Config *config, FILE *stream);
