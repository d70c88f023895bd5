#include "cli/transaction.h"

#include "cli/report.h"

typedef struct Syntax {
    const char *type;
    unsigned n_arguments;
    const char *usage; /* also the list of the options that it takes */
} Syntax;

static const Syntax syntaxes[] = {
    {"check", 1, "check [--if-version=N] [--if-token=N] PATH"},
    {"create", 2, "create [--sequential] [--recursive] [--base64] [--if-token=N] PATH VALUE"},
    {"set", 2, "set [--base64] [--if-version=N] [--if-token=N] PATH VALUE"},
    {"delete", 1, "delete [--recursive] [--if-version=N] [--if-token=N] PATH"},
};

static void operation_clear(void *data) {
    Operation *operation = data;
    g_free(operation->type);
    g_free(operation->path);
    g_bytes_unref(operation->value);
}

GArray *transaction_new(void) {
    GArray *transaction = g_array_new(FALSE, FALSE, sizeof(Operation));
    g_array_set_clear_func(transaction, operation_clear);
    return transaction;
}

Operation *transaction_add(GArray *transaction, const char *type, const char *path) {
    Operation operation = {.type = g_strdup(type), .path = g_strdup(path)};
    g_array_append_val(transaction, operation);
    return &g_array_index(transaction, Operation, transaction->len - 1);
}

static int parse_option(const char *where, const Syntax *syntax, const char *word, Operation *operation,
                        bool *base64) {
    const char *equals = strchr(word, '=');
    g_autofree char *listed =
        equals ? g_strdup_printf("[%.*s=N]", (int)(equals - word), word) : g_strdup_printf("[%s]", word);
    if (!strstr(syntax->usage, listed) || strchr(word, ' '))
        return fail(STATUS_USAGE, "%s: cannot make sense of \"%s\". Write: %s", where, word, syntax->usage);

    operation->sequential |= g_str_equal(word, "--sequential");
    operation->recursive |= g_str_equal(word, "--recursive");
    *base64 |= g_str_equal(word, "--base64");
    if (!equals)
        return STATUS_OK;
    g_autofree char *what = g_strdup_printf("%s: %.*s", where, (int)(equals - word), word);
    if (g_str_has_prefix(word, "--if-token"))
        return parse_unsigned(what, equals + 1, 1, UINT64_MAX, &operation->if_token);
    operation->has_version = true;
    return parse_unsigned(what, equals + 1, 0, UINT64_MAX, &operation->if_version);
}

static int parse_value(const char *where, const char *text, bool base64, GBytes **ret_value) {
    if (!base64) {
        *ret_value = g_bytes_new(text, strlen(text));
        return STATUS_OK;
    }
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(text, &size);
    /* The decoder skips whatever it does not understand. */
    g_autofree char *encoded = g_base64_encode(bytes, size);
    if (!g_str_equal(encoded, text))
        return fail(STATUS_USAGE, "%s: the value is not base64, or lacks its padding.", where);
    *ret_value = g_bytes_new(bytes, size);
    return STATUS_OK;
}

static int parse_operation(GArray *transaction, const char *where, char **words) {
    const Syntax *syntax = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(syntaxes); i++)
        if (g_ascii_strcasecmp(syntaxes[i].type, words[0]) == 0)
            syntax = &syntaxes[i];
    if (!syntax)
        return fail(STATUS_USAGE, "%s: \"%.40s\" is none of check, create, set and delete.", where, words[0]);

    Operation *operation = transaction_add(transaction, syntax->type, NULL);
    const char *arguments[2] = {"", ""};
    unsigned n_arguments = 0;
    bool base64 = false, options_ended = false;
    for (char **word = words + 1; *word; word++) {
        int status = STATUS_OK;
        if (!options_ended && g_str_equal(*word, "--"))
            options_ended = true;
        else if (!options_ended && g_str_has_prefix(*word, "--"))
            status = parse_option(where, syntax, *word, operation, &base64);
        else if (n_arguments++ < syntax->n_arguments)
            arguments[n_arguments - 1] = *word;
        if (status)
            return status;
    }
    if (n_arguments != syntax->n_arguments)
        return fail(STATUS_USAGE, "%s has too %s words. Quote as in the shell, and write: %s", where,
                    n_arguments < syntax->n_arguments ? "few" : "many", syntax->usage);
    operation->path = g_strdup(arguments[0]);
    return parse_value(where, arguments[1], base64, &operation->value);
}

int transaction_parse(GArray *transaction, const char *text) {
    for (unsigned number = 1; *text; number++) {
        size_t length = strcspn(text, "\r\n");
        g_autofree char *line = g_strstrip(g_strndup(text, length));
        text += length;
        text += g_str_has_prefix(text, "\r\n") ? 2 : *text != 0;
        if (!*line || *line == '#')
            continue;

        g_autofree char *where = g_strdup_printf("Line %u", number);
        if (transaction->len == LIMIT_TRANSACTION_OPS)
            return fail(STATUS_NO, "%s: the limit is %d operations. Split the transaction.", where,
                        LIMIT_TRANSACTION_OPS);
        g_auto(GStrv) words = NULL;
        if (!g_shell_parse_argv(line, NULL, &words, NULL))
            return fail(
                STATUS_USAGE,
                "%s ends inside quotes or after a backslash. For a value of several lines, use --base64.",
                where);
        int status = parse_operation(transaction, where, words);
        if (status)
            return status;
    }
    return transaction->len > 0 ? STATUS_OK
                                : fail(STATUS_USAGE, "The transaction has no operations. See man coordctl.");
}

static void add_operation(Call *call, const Operation *operation) {
    gsize size = 0;
    const void *value = operation->value ? g_bytes_get_data(operation->value, &size) : NULL;
    call_open(call, SD_BUS_TYPE_STRUCT, "ssaya{sv}");
    call_add_text(call, operation->type);
    call_add_text(call, operation->path);
    call_add_bytes(call, value, size);
    call_open_options(call);
    if (operation->sequential)
        call_option(call, "sequential", "b", true);
    if (operation->recursive)
        call_option(call, "recursive", "b", true);
    if (operation->has_version)
        call_option(call, "if-version", "t", operation->if_version);
    if (operation->if_token)
        call_option(call, "if-token", "t", operation->if_token);
    call_close(call);
    call_close(call);
}

Call transaction_call(const GArray *transaction) {
    Call call = call_change(API_KEYS_PATH, API_KEYS, "Transact");
    call_open(&call, SD_BUS_TYPE_ARRAY, "(ssaya{sv})");
    for (guint i = 0; i < transaction->len; i++)
        add_operation(&call, &g_array_index(transaction, Operation, i));
    call_close(&call);
    call_write_options(&call, 0);
    return call;
}
