/* Whether a unit can be kept single. The functions take its properties, and return NULL or a sentence, to
 * g_free(), with the reason why not and the remedy. */
#pragma once

#include "cli/record.h"

char *vet_singleton(json_object *service);
char *vet_timer(json_object *timer);
/* The service that `timer` starts. */
char *vet_job(json_object *service, const char *timer);

/* "foo" means foo.service, as for systemctl. Returns a status. */
int vet_unit_name(const char *typed, char **ret_name);
bool vet_is_plain_name(const char *name);
