/* Deleting keys. One request takes at most LIMIT_KEYS_CHANGED, so a larger tree goes in steps. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/report.h"
#include "cli/transaction.h"
#include "cli/verbs.h"

/* One operation is kept for the check of --if-version. */
#define BATCH_MAX (LIMIT_TRANSACTION_OPS - 1)

typedef struct Pruning {
    const char *root;
    bool has_deleted;
} Pruning;

static int prune_children(Pruning *pruning, const char *path);

/* Deletes `count` subtrees of a page, from `first` on, in as few requests as fit. */
static int prune_batch(Pruning *pruning, json_object *paths, size_t first, size_t count) {
    g_autoptr(GArray) transaction = transaction_new();
    if (option_given(OPTION_IF_VERSION)) {
        Operation *check = transaction_add(transaction, "check", pruning->root);
        check->has_version = true;
        check->if_version = options.number[OPTION_IF_VERSION];
    }
    for (size_t i = first; i < first + count; i++)
        transaction_add(transaction, "delete", json_object_get_string(json_object_array_get_idx(paths, i)))
            ->recursive = true;

    g_auto(Call) call = transaction_call(transaction);
    pruning->has_deleted |= call_try(&call) == STATUS_OK;
    bool too_big = call_failed_with(&call, API_ERROR_LIMIT_EXCEEDED);
    if (!too_big && !call_failed_with(&call, API_ERROR_NOT_FOUND))
        return call_report(&call);
    if (count > 1)
        return prune_batch(pruning, paths, first, count / 2)
                   ?: prune_batch(pruning, paths, first + count / 2, count - count / 2);
    /* What is then left of this subtree goes with its parent. */
    return too_big ? prune_children(pruning, json_object_get_string(json_object_array_get_idx(paths, first)))
                   : STATUS_OK;
}

static int prune_children(Pruning *pruning, const char *path) {
    g_auto(KeyPager) pager = {.path = path};
    int status = STATUS_OK;
    while (status == STATUS_OK && key_pager_has_more(&pager)) {
        g_auto(Call) call = {0};
        g_autoptr(json_object) paths = NULL;
        status = key_pager_next(&pager, &call) ?: call_result_record(&call, &paths);
        size_t count = status ? 0 : json_object_array_length(paths);
        for (size_t first = 0; first < count && status == STATUS_OK; first += BATCH_MAX)
            status = prune_batch(pruning, paths, first, MIN(BATCH_MAX, count - first));
    }
    return status;
}

static int confirm_subtree(const char *path) {
    g_auto(KeyPager) pager = {.path = path, .recursive = true};
    g_auto(Call) call = {0};
    g_autoptr(json_object) paths = NULL;
    int status = key_pager_next(&pager, &call) ?: call_result_record(&call, &paths);
    if (status || json_object_array_length(paths) == 0)
        return status;
    size_t count = json_object_array_length(paths);
    return input_confirm("This deletes %s and %s%zu key%s below it, on every host.", path,
                         key_pager_has_more(&pager) ? "more than " : "", count, count == 1 ? "" : "s");
}

static int delete_key(Pruning *pruning) {
    for (;;) {
        g_auto(Call) call = kind_call(&kind_key, pruning->root, "Delete", true);
        call_write_options(&call, OPTION_BIT(OPTION_RECURSIVE) | OPTION_BIT(OPTION_IF_VERSION));
        call_try(&call);
        if (!option_given(OPTION_RECURSIVE) || !call_failed_with(&call, API_ERROR_LIMIT_EXCEEDED)) {
            uint64_t revision;
            int status = call_report(&call) ?: call_result(&call, "t", &revision);
            if (status)
                return status;
            g_autoptr(json_object) record = json_object_new_object();
            record_set_number(record, "revision", revision);
            output_result(record, NULL);
            return STATUS_OK;
        }

        Pruning step = {.root = pruning->root};
        int status = prune_children(&step, pruning->root);
        pruning->has_deleted |= step.has_deleted;
        /* Without progress, the limit that was met is another one. */
        if (status || !step.has_deleted)
            return status ?: call_report(&call);
    }
}

int verb_delete(char **arguments, char **command) {
    int status =
        option_given(OPTION_RECURSIVE) && input_would_ask() ? confirm_subtree(arguments[0]) : STATUS_OK;
    Pruning pruning = {.root = arguments[0]};
    status = status ?: delete_key(&pruning);
    if (status && pruning.has_deleted)
        report(
            "Part of %s is already deleted: it was too large for one step. Repeat the command for the rest.",
            pruning.root);
    return status;
}
