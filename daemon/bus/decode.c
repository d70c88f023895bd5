/* What the decoders of all objects have in common. */
#include "common/names.h"
#include "daemon/bus/call.h"

Pb__Op *call_add_op(Call *call, Pb__Op__Type type, const Options *options) {
    call->turn = TURN_WRITE;
    call->ops = g_renew(Pb__Op, call->ops, call->n_ops + 1);
    Pb__Op *op = &call->ops[call->n_ops++];
    pb__op__init(op);
    op->type = type;
    op->kind = call->kind;
    /* A sequential key made under "/jobs/" is a child of "/jobs". */
    op->name = g_strconcat(call->name ?: "", options->sequential && call->ends_in_slash ? "/" : "", NULL);
    op->if_token = options->if_token;
    op->check_version = (options->given & OPTION_IF_VERSION) != 0;
    op->if_version = options->if_version;
    op->check_number = (options->given & OPTION_IF_VALUE) != 0;
    op->if_number = options->if_value;
    op->recursive = options->recursive;
    op->sequential = options->sequential;
    return op;
}

int call_read(Call *call, void (*answer)(Call *call, const Pb__Result *result)) {
    call->turn = TURN_READ;
    call->answer = answer;
    return 0;
}

static int check_size(const char *what, const char *text, size_t max_bytes, sd_bus_error *error) {
    size_t size = strlen(text);
    if (size > max_bytes)
        return sd_bus_error_setf(error, API_ERROR_LIMIT_EXCEEDED, "The %s has %zu bytes. Use at most %zu.",
                                 what, size, max_bytes);
    return 0;
}

int call_read_text(Call *call, const char *what, size_t max_bytes, const char **ret_text,
                   sd_bus_error *error) {
    int r = sd_bus_message_read_basic(call->message, 's', ret_text);
    return r < 0 ? r : check_size(what, *ret_text, max_bytes, error);
}

int call_set_name(Call *call, Pb__Kind kind, const char *name, sd_bus_error *error) {
    bool is_key = kind == PB__KIND__KEY;
    const char *what = is_key ? "path" : "name";
    int r = check_size(what, name, is_key ? LIMIT_PATH_BYTES : LIMIT_NAME_BYTES, error);
    if (r < 0)
        return r;

    g_autofree char *canonical = is_key ? path_canonical(name) : g_strdup(name);
    const char *problem = is_key ? path_problem(canonical) : name_problem(canonical);
    if (!problem && !text_is_valid(canonical, strlen(canonical)))
        problem = "it has a Unicode noncharacter";
    if (problem)
        return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS, "The %s is not valid: %s. Choose another.",
                                 what, problem);
    call->kind = kind;
    call->ends_in_slash = is_key && canonical[1] && g_str_has_suffix(name, "/");
    g_free(call->name);
    call->name = g_steal_pointer(&canonical);
    return 0;
}

int call_read_path(Call *call, sd_bus_error *error) {
    const char *path;
    int r = sd_bus_message_read_basic(call->message, 's', &path);
    return r < 0 ? r : call_set_name(call, PB__KIND__KEY, path, error);
}

int call_read_options(Call *call, unsigned allowed, sd_bus_error *error) {
    return options_read(call->message, allowed, &call->options, error);
}
