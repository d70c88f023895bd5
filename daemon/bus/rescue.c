/* /Cluster: backups, restoring and recovering.
 *
 * Only the call that begins a backup or restore needs org.coord.manage, so that polkit asks once. Its random
 * ID goes to that caller alone, and stands for the permission in the calls that follow. */
#include "daemon/core/rescue.h"

#include "daemon/bus/objects.h"

#define CHUNK_MAX_BYTES (4 * MIB)

static void fail_stale(Call *call) {
    call_fail(call, API_ERROR_CONFLICT,
              "Another backup or restore has begun, or this one was left for too long. "
              "Start again.");
}

static void answer_backup(Call *call, const Pb__Result *result) {
    BackupPart part;
    int r = node_backup_next(call->bus->node, call->number, &part);
    if (r == -ENODATA) {
        call_fail(call, API_ERROR_NOT_CONFIGURED, "This host has no cluster's data to back up.");
        return;
    }
    if (r < 0) {
        fail_stale(call);
        return;
    }
    g_autoptr(GBytes) chunk = part.chunk;
    Writer reply = writer_for_reply(call->message);
    writer_append(&reply, "t", part.id);
    writer_bytes(&reply, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk));
    writer_append(&reply, "ub", part.percent, part.last);
    call_send(call, &reply);
}

CALL_HANDLER(method_read_backup) {
    int r = sd_bus_message_read(message, "t", &call->number);
    if (r >= 0)
        r = call_read_options(call, OPTION_STALE, error);
    call->manages = call->number == 0;
    call->options.stale |= call->number != 0;
    call->answer_bytes = 2 * MIB;
    return r < 0 ? r : call_read(call, answer_backup);
}

static void answer_restore_part(Call *call, const Pb__Result *result) {
    const void *chunk;
    size_t size;
    uint64_t id;
    int r = sd_bus_message_read_array(call->message, 'y', &chunk, &size);
    if (r >= 0)
        r = node_restore_add(call->bus->node, call->number, chunk, size, &id);
    if (r == -ESTALE)
        fail_stale(call);
    else if (r == -EFBIG)
        call_fail(
            call, API_ERROR_LIMIT_EXCEEDED,
            "The backup is larger than this host's MaxStoreSize=. Nothing was changed; raise that first.");
    else if (r < 0)
        call_fail(call, SD_BUS_ERROR_INVALID_ARGS,
                  "The backup's content is damaged, or from a newer version. Nothing was changed.");
    else
        call_reply(call, "t", id);
}

CALL_HANDLER(method_write_restore) {
    const void *chunk;
    size_t size;
    int r = sd_bus_message_read(message, "t", &call->number);
    if (r >= 0)
        r = sd_bus_message_read_array(message, 'y', &chunk, &size);
    if (r < 0)
        return r;
    if (size > CHUNK_MAX_BYTES)
        return sd_bus_error_set(error, API_ERROR_LIMIT_EXCEEDED, "No backup has a chunk that large.");
    call->bytes += size;
    call->manages = call->number == 0;
    call->options.stale = true;
    /* The answer reads the chunk again, once the caller is authorised. */
    if ((r = sd_bus_message_rewind(message, true)) < 0 || (r = sd_bus_message_skip(message, "t")) < 0)
        return r;
    return call_read(call, answer_restore_part);
}

static void start_refound(Call *call) {
    node_refound(call->bus->node, call->number, call_done, call);
}

static void start_reset(Call *call) {
    node_reset(call->bus->node, call_done, call);
}

CALL_HANDLER(method_restore) {
    int r = sd_bus_message_read(message, "t", &call->number);
    if (r >= 0 && call->number == 0)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, "Give the ID that WriteRestore returned.");
    return r < 0 ? r : decode_admin(call, start_refound, NULL);
}

CALL_HANDLER(method_recover) {
    return decode_admin(call, start_refound, NULL);
}

CALL_HANDLER(method_reset) {
    return decode_admin(call, start_reset, NULL);
}
