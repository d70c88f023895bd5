/* One blocking method call on the daemon. Building a call cannot fail: the first error is kept until it is
 * sent. Functions that return int return a status. */
#pragma once

#include "cli/options.h"
#include "cli/record.h"
#include "common/api.h"

typedef struct Call {
    sd_bus_message *request, *reply;
    sd_bus_error error;
    int status;        /* of an error met while building, which has been reported */
    int connect_error; /* negative errno if there is no bus */
    bool changes;      /* then a missing reply leaves the outcome unknown */
    bool in_options;
} Call;

/* org.coord, or the name of the instance. */
const char *call_bus_name(void);
void call_disconnect(void);

Call call_read(const char *path, const char *interface, const char *member);
Call call_change(const char *path, const char *interface, const char *member);
void call_clear(Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

/* Arguments, as for sd_bus_message_append(). Text from the user goes through call_add_text(). */
void call_add(Call *call, const char *types, ...);
void call_add_text(Call *call, const char *text);
void call_add_bytes(Call *call, const void *bytes, size_t size);
void call_open(Call *call, char type, const char *contents);
void call_close(Call *call);

/* An a{sv}. Sending the call closes it. */
void call_open_options(Call *call);
void call_option(Call *call, const char *name, const char *type, ...);
void call_option_text(Call *call, const char *name, const char *text);
/* Passes on those of these command-line options that were given, under the same names. */
void call_pass_options(Call *call, OptionSet set);
/* Opens the options, with the password, --force and --if-token, and those of `set`. */
void call_write_options(Call *call, OptionSet set);

/* Sends it, and asks polkit's question if one is needed. An error is not yet reported. */
int call_try(Call *call);
bool call_failed_with(const Call *call, const char *error_name);
int call_report(const Call *call);
/* call_try() and call_report(). */
int call_run(Call *call);

int call_result(Call *call, const char *types, ...);
int call_result_bytes(Call *call, const void **ret_bytes, size_t *ret_size);
int call_result_record(Call *call, json_object **ret_value);
/* For a negative errno from reading the reply. */
int call_check_reply(int r);

/* Reports an error that came some other way than from call_try(). */
int call_report_error(const sd_bus_error *error, bool changes);
