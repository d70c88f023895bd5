#include "cli/call.h"

#include "cli/agent.h"
#include "cli/input.h"
#include "cli/report.h"

/* The daemon answers a read within 3 s even without a majority, so a longer silence means that it hangs. */
#define READ_TIMEOUT_USEC (10 * SEC)
#define CHANGE_TIMEOUT_USEC (30 * SEC)

static sd_bus *bus;

const char *call_bus_name(void) {
    static char *name;
    if (!option_given(OPTION_INSTANCE))
        return API_BUS_NAME;
    if (!name)
        name = g_strconcat(API_BUS_NAME ".", options.text[OPTION_INSTANCE], NULL);
    return name;
}

void call_disconnect(void) {
    agent_stop();
    bus = sd_bus_close_unref(bus);
}

static void check_built(Call *call, int r) {
    if (r < 0)
        call->status = fail(STATUS_USAGE, "Cannot put the request into a D-Bus message: %s.", strerror(-r));
}

static bool is_building(const Call *call) {
    return call->request && call->status == STATUS_OK;
}

Call call_read(const char *path, const char *interface, const char *member) {
    Call call = {0};
    if (bus && sd_bus_is_open(bus) <= 0)
        bus = sd_bus_close_unref(bus);
    call.connect_error = bus ? 0 : MIN(sd_bus_open_system(&bus), 0);
    if (bus)
        check_built(&call, sd_bus_message_new_method_call(bus, &call.request, call_bus_name(), path,
                                                          interface, member));
    return call;
}

Call call_change(const char *path, const char *interface, const char *member) {
    Call call = call_read(path, interface, member);
    call.changes = true;
    return call;
}

void call_clear(Call *call) {
    sd_bus_message_unref(call->request);
    sd_bus_message_unref(call->reply);
    sd_bus_error_free(&call->error);
    *call = (Call){0};
}

void call_add(Call *call, const char *types, ...) {
    if (!is_building(call))
        return;
    va_list arguments;
    va_start(arguments, types);
    check_built(call, sd_bus_message_appendv(call->request, types, arguments));
    va_end(arguments);
}

/* The bus would hang up on us, without a word, for a string that is not UTF-8. */
static void check_text(Call *call, const char *text) {
    if (call->status == STATUS_OK && !g_utf8_validate(text, -1, NULL))
        call->status = fail(STATUS_USAGE, "\"%s\" is not UTF-8. Only a key's value may be binary.", text);
}

void call_add_text(Call *call, const char *text) {
    check_text(call, text);
    call_add(call, "s", text);
}

void call_add_bytes(Call *call, const void *bytes, size_t size) {
    if (is_building(call))
        check_built(call, sd_bus_message_append_array(call->request, 'y', bytes, size));
}

void call_open(Call *call, char type, const char *contents) {
    if (is_building(call))
        check_built(call, sd_bus_message_open_container(call->request, type, contents));
}

void call_close(Call *call) {
    call->in_options = false;
    if (is_building(call))
        check_built(call, sd_bus_message_close_container(call->request));
}

void call_open_options(Call *call) {
    call_open(call, SD_BUS_TYPE_ARRAY, "{sv}");
    call->in_options = true;
}

void call_option(Call *call, const char *name, const char *type, ...) {
    call_open(call, SD_BUS_TYPE_DICT_ENTRY, "sv");
    call_add(call, "s", name);
    call_open(call, SD_BUS_TYPE_VARIANT, type);
    va_list arguments;
    va_start(arguments, type);
    if (is_building(call))
        check_built(call, sd_bus_message_appendv(call->request, type, arguments));
    va_end(arguments);
    call_close(call);
    call_close(call);
    call->in_options = true;
}

void call_option_text(Call *call, const char *name, const char *text) {
    check_text(call, text);
    call_option(call, name, "s", text);
}

void call_pass_options(Call *call, OptionSet set) {
    for (Option option = 0; option < N_OPTIONS; option++) {
        const OptionInfo *info = &option_table[option];
        if (!(set & options.given & OPTION_BIT(option)))
            continue;
        g_autofree char *name = g_strconcat(info->name, info->type == TAKES_TIME ? "-usec" : "", NULL);
        if (info->type == TAKES_NOTHING)
            call_option(call, name, "b", true);
        else if (info->type == TAKES_TEXT)
            call_option_text(call, name, options.text[option]);
        else
            call_option(call, name, info->type == TAKES_SIGNED ? "x" : "t", options.number[option]);
    }
}

void call_write_options(Call *call, OptionSet set) {
    static char *password;
    if (option_given(OPTION_PASSWORD_FILE) && !password && call->status == STATUS_OK)
        call->status = input_read_password(options.text[OPTION_PASSWORD_FILE], "Password: ", &password);
    call_open_options(call);
    if (password)
        call_option(call, "password", "s", password);
    call_pass_options(call, set | OPTION_BIT(OPTION_FORCE) | OPTION_BIT(OPTION_IF_TOKEN));
}

static bool is_absence(const sd_bus_error *error) {
    return sd_bus_error_has_names(error, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER,
                                  SD_BUS_ERROR_NO_SERVER);
}

static bool is_silence(const sd_bus_error *error) {
    return sd_bus_error_has_names(error, SD_BUS_ERROR_NO_REPLY, SD_BUS_ERROR_TIMEOUT,
                                  SD_BUS_ERROR_DISCONNECTED) ||
           g_str_has_prefix(error->name, "System.Error.");
}

static int error_status(const sd_bus_error *error, bool changes) {
    if (is_absence(error) || sd_bus_error_has_names(error, API_ERROR_NO_QUORUM, API_ERROR_NOT_CONFIGURED))
        return STATUS_UNAVAILABLE;
    if (is_silence(error) || sd_bus_error_has_name(error, API_ERROR_OUTCOME_UNKNOWN))
        return changes ? STATUS_UNKNOWN : STATUS_UNAVAILABLE;
    if (sd_bus_error_has_names(error, SD_BUS_ERROR_ACCESS_DENIED,
                               SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED, API_ERROR_READ_ONLY,
                               API_ERROR_WRONG_PASSWORD, API_ERROR_NOT_OWNER))
        return STATUS_DENIED;
    if (sd_bus_error_has_name(error, SD_BUS_ERROR_INVALID_ARGS))
        return STATUS_USAGE;
    /* What else the bus itself refuses is no answer of the cluster's, and must not look like a "no". */
    return g_str_has_prefix(error->name, API_BUS_NAME ".") ? STATUS_NO : STATUS_UNAVAILABLE;
}

int call_report_error(const sd_bus_error *error, bool changes) {
    const char *message = error->message ?: error->name;
    if (sd_bus_error_has_name(error, SD_BUS_ERROR_NO_SERVER))
        report("Cannot reach the system bus: %s. Is dbus.service running?", message);
    else if (is_absence(error))
        report("The daemon is not running: nobody has the name %s. Start it with: systemctl start coord%s%s",
               call_bus_name(), option_given(OPTION_INSTANCE) ? "@" : "",
               options.text[OPTION_INSTANCE] ?: "");
    else if (is_silence(error))
        report("The daemon did not answer (%s).%s", message,
               changes ? " The request may or may not have taken effect: look before you repeat it." : "");
    else if (sd_bus_error_has_name(error, API_ERROR_READ_ONLY))
        report("%s The options are --password-file=FILE and --force.", message);
    else
        report("%s", message);
    return error_status(error, changes);
}

static void send_request(Call *call, sd_bus_message *request, uint64_t timeout_usec) {
    sd_bus_error_free(&call->error);
    int r = sd_bus_call(bus, request, timeout_usec, &call->error, &call->reply);
    if (r < 0 && !sd_bus_error_is_set(&call->error))
        sd_bus_error_set_errno(&call->error, r);
}

/* Few calls need an agent, so it is started only for one that was refused for want of it. */
static void send_again_interactively(Call *call) {
    sd_bus_message *first = call->request;
    __attribute__((cleanup(sd_bus_message_unrefp))) sd_bus_message *second = NULL;
    if (sd_bus_message_new_method_call(bus, &second, call_bus_name(), sd_bus_message_get_path(first),
                                       sd_bus_message_get_interface(first),
                                       sd_bus_message_get_member(first)) < 0 ||
        sd_bus_message_rewind(first, true) < 0 || sd_bus_message_copy(second, first, true) < 0 ||
        sd_bus_message_set_allow_interactive_authorization(second, true) < 0)
        return;
    agent_start();
    send_request(call, second, NEVER);
}

int call_try(Call *call) {
    if (call->in_options)
        call_close(call);
    if (call->status)
        return call->status;

    if (call->connect_error)
        sd_bus_error_set(&call->error, SD_BUS_ERROR_NO_SERVER, strerror(-call->connect_error));
    else
        send_request(call, call->request, call->changes ? CHANGE_TIMEOUT_USEC : READ_TIMEOUT_USEC);
    if (call_failed_with(call, SD_BUS_ERROR_INTERACTIVE_AUTHORIZATION_REQUIRED) &&
        !option_given(OPTION_NO_ASK_PASSWORD))
        send_again_interactively(call);
    return call->reply ? STATUS_OK : error_status(&call->error, call->changes);
}

bool call_failed_with(const Call *call, const char *error_name) {
    return sd_bus_error_has_name(&call->error, error_name);
}

int call_report(const Call *call) {
    if (call->status || call->reply)
        return call->status;
    return call_report_error(&call->error, call->changes);
}

int call_run(Call *call) {
    call_try(call);
    return call_report(call);
}

int call_check_reply(int r) {
    if (r >= 0)
        return STATUS_OK;
    return fail(STATUS_IO, "Cannot read the daemon's answer: %s. Is it of another version?", strerror(-r));
}

int call_result(Call *call, const char *types, ...) {
    va_list arguments;
    va_start(arguments, types);
    int r = sd_bus_message_readv(call->reply, types, arguments);
    va_end(arguments);
    return call_check_reply(r == 0 ? -ENXIO : r);
}

int call_result_bytes(Call *call, const void **ret_bytes, size_t *ret_size) {
    return call_check_reply(sd_bus_message_read_array(call->reply, 'y', ret_bytes, ret_size));
}

int call_result_record(Call *call, json_object **ret_value) {
    return call_check_reply(record_read(call->reply, ret_value));
}
