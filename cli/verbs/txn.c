#include "cli/input.h"
#include "cli/output.h"
#include "cli/report.h"
#include "cli/transaction.h"
#include "cli/verbs.h"

#include <stdio.h>

/* Room for base64, quoting and comments around the largest transaction. */
#define TEXT_MAX_BYTES (4 * LIMIT_TRANSACTION_BYTES)

int verb_txn(char **arguments, char **command) {
    g_autofree char *text = NULL;
    g_autoptr(GArray) transaction = transaction_new();
    int status = input_read_text(arguments[0] ?: "-", "the transaction", TEXT_MAX_BYTES, &text)
                     ?: transaction_parse(transaction, text);
    if (status)
        return status;

    g_auto(Call) call = transaction_call(transaction);
    uint64_t revision;
    json_object *created;
    if ((status = call_run(&call) ?: call_result(&call, "t", &revision) ?: call_result_record(&call, &created)))
        return status;
    g_autoptr(json_object) record = json_object_new_object();
    record_set_number(record, "revision", revision);
    json_object_object_add(record, "created", created);
    output_result(record, NULL);
    FOREACH_RECORD (path, created)
        if (!options.json)
            puts(json_object_get_string(path));
    return STATUS_OK;
}
