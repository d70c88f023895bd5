/* Bad requests, malformed frames and damaged files are turned away, and change nothing. */
#include "tests/unit/core/story.h"

#include "daemon/core/util.h"

static uint8_t large[LIMIT_VALUE_BYTES + 1];

static void bad_names_are_refused(void **state) {
    static char *const paths[] = {"", "a", "/", "/a/", "/a//b", "/a/../b", "/a\n", "/\xff"};
    static char *const names[] = {"", "a\tb", "\xc3"};
    World *world = given_cluster(1);
    Host *h = world->hosts;
    uint64_t n_operations = disk_operations(world);

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_answer(CALL(h, KEY_SET, .name = paths[i]), INVALID);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        assert_answer(CALL(h, COUNTER_ADD, .name = names[i]), INVALID);
        assert_answer(CALL(h, HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = names[i], .hold = &LEASE(SEC)),
                      INVALID);
    }
    assert_int_equal(disk_operations(world), n_operations);
}

static void senseless_requests_are_refused(void **state) {
    World *world = given_cluster(1);
    const Pb__Op ops[] = {
        OP(UNKNOWN),
        OP(KEY_SET, .name = "/a", .sequential = true),
        OP(ID_RESERVE, .number = 0),
        OP(HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = "a"),
        OP(HOLD_ACQUIRE, .kind = PB__KIND__LEADER, .name = "a", .hold = &LEASE(SEC)),
        OP(HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = "a", .hold = &LEASE(LIMIT_LEASE_MIN_USEC - 1)),
        OP(HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = "a",
           .hold = &LEASE(SEC, .shared = true, .slots = 2)),
        OP(HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = "a", .hold = &LEASE(SEC, .command = "\xff")),
        OP(DELETE, .kind = 99, .name = "a"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        assert_answer(call_operation(world->hosts, &ops[i]), INVALID);

    Pb__Request request = PB__REQUEST__INIT;
    assert_answer(call_submit(world->hosts, &request), INVALID);
    request.n_ops = 2;
    request.ops = (Pb__Op *[]){&OP(KEY_SET, .name = "/a"), &OP(COUNTER_ADD, .name = "n")};
    assert_answer(call_submit(world->hosts, &request), INVALID);
}

static Call *transact(Host *host, size_t n_ops, size_t value_size) {
    Pb__Op op = OP(KEY_SET, .name = "/a", .value = {value_size, large}), *ops[LIMIT_TRANSACTION_OPS + 1];
    Pb__Request request = PB__REQUEST__INIT;
    for (request.ops = ops; request.n_ops < n_ops;)
        ops[request.n_ops++] = &op;
    request.may_write = true;
    return call_submit(host, &request);
}

static void limits_can_be_reached_but_not_passed(void **state) {
    World *world = given_cluster(3);
    Host *h = &world->hosts[1];
    for (unsigned excess = 0; excess <= 1; excess++) {
        g_autofree char *name = g_strnfill(LIMIT_NAME_BYTES + excess, 'n'),
                        *path = g_strnfill(LIMIT_PATH_BYTES + excess, 'p');
        path[0] = '/';
        Call *calls[] = {
            CALL(h, COUNTER_ADD, .name = name),
            CALL(h, KEY_SET, .name = path),
            CALL(h, ID_RESERVE, .number = LIMIT_IDS_RESERVED + excess),
            CALL(h, HOLD_ACQUIRE, .kind = PB__KIND__LOCK, .name = "a",
                 .hold = &LEASE(LIMIT_LEASE_MAX_USEC + excess)),
            transact(h, 1, LIMIT_VALUE_BYTES + excess),
            transact(h, LIMIT_TRANSACTION_OPS + excess, 1),
            transact(h, 2, LIMIT_TRANSACTION_BYTES / 2 - strlen("/a") + excess),
        };
        for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
            assert_int_equal(answered(calls[i])->status, excess ? STATUS(LIMIT_EXCEEDED) : STATUS(OK));
    }
}

static void keep_status(void *status, const Pb__Result *result) {
    *(Pb__Result__Status *)status = result->status;
}

static void one_request_may_delete_only_so_many_bytes_of_paths(void **state) {
    Host *h = given_cluster(1)->hosts;
    g_autofree char *name = g_strnfill(1000, 'n');
    for (unsigned i = 0; i < 2100; i++) {
        g_autofree char *path = g_strdup_printf("/tree/%s%u", name, i);
        succeeds(CALL(h, KEY_SET, .name = path));
    }
    Pb__Request request = PB__REQUEST__INIT;
    request.ops = (Pb__Op *[]){&OP(KEY_DELETE, .name = "/tree", .recursive = true)};
    request.n_ops = 1;
    request.may_write = true;
    Pb__Result__Status status = STATUS(OK);

    node_submit(h->node, &request, keep_status, &status);
    AWAIT(h->world, SEC, status == STATUS(LIMIT_EXCEEDED));
    assert_non_null(state_object(node_state(h->node), PB__KIND__KEY, "/tree"));
}

static void one_request_may_change_only_so_many_keys(void **state) {
    Host *h = given_cluster(1)->hosts;
    g_autoptr(GString) path = g_string_new("");
    while (path->len < LIMIT_PATH_BYTES)
        g_string_append(path, "/a");
    Pb__Op ops[3], *pointers[3];
    char *names[3];
    for (size_t i = 0; i < 3; i++) {
        path->str[1] = (char)('a' + i);
        ops[i] = OP(KEY_SET, .name = names[i] = g_strdup(path->str));
        pointers[i] = &ops[i];
    }
    Pb__Request request = PB__REQUEST__INIT;
    request.ops = pointers;
    request.n_ops = 3;
    request.may_write = true;
    Pb__Result__Status status = STATUS(OK);

    node_submit(h->node, &request, keep_status, &status);
    AWAIT(h->world, SEC, status == STATUS(LIMIT_EXCEEDED));
    assert_null(state_object(node_state(h->node), PB__KIND__KEY, "/a"));
    for (size_t i = 0; i < 3; i++)
        g_free(names[i]);
}

static void a_full_store_refuses_growth_but_not_deletion(void **state) {
    World *world = given_hosts(1);
    Host *h = world->hosts;
    h->config.max_store_bytes = 10 * KIB;
    form_cluster(world);

    succeeds(CALL(h, KEY_SET, .name = "/a", .value = {6 * KIB, large}));
    assert_answer(CALL(h, KEY_SET, .name = "/b/c", .value = {6 * KIB, large}), LIMIT_EXCEEDED);
    assert_null(state_object(node_state(h->node), PB__KIND__KEY, "/b"));
    succeeds(CALL(h, KEY_DELETE, .name = "/a"));
    succeeds(CALL(h, KEY_SET, .name = "/b/c", .value = {6 * KIB, large}));
}

static void garbage_costs_the_link_and_nothing_else(void **state) {
    static const char *const frames[] = {"", "\xff\xff\xff", "\x12\x7f", "\x08\x01", "GET / HTTP/1.1\r\n"};
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Owner *owner = hold(&h[1], "lock", LEASE(SEC));
    uint64_t term = h[0].status.term;

    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        inject(&h[1], &h[0], frames[i], strlen(frames[i]));
        node_beacon(h[0].node, &h[1].address, (const uint8_t *)frames[i], strlen(frames[i]),
                    host_clock(&h[0]));
        world_run(world, 2 * SEC);
        assert_int_equal(increment(&h[1]), i + 1);
    }
    assert_true(owner->running);
    assert_int_equal(h[0].status.term, term);
}

static void hosts_of_another_cluster_or_version_are_named_and_kept_out(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    Pb__Hello hello = PB__HELLO__INIT;
    hello.version = 99;
    hello.host = h[1].id;
    hello.cluster = h[0].status.cluster + 1;

    inject_message(&h[1], &h[0], &MESSAGE(hello, HELLO, &hello));
    assert_int_equal(net_link(&h[1], &h[0]), 0);
    NodeStatus status = node_status(h[0].node);
    assert_memory_equal(status.foreign.ip, h[1].address.ip, sizeof status.foreign.ip);
    assert_memory_equal(status.incompatible.ip, h[1].address.ip, sizeof status.incompatible.ip);
    assert_int_equal(status.cluster, h[0].status.cluster);
    assert_int_equal(increment(&h[1]), 1);

    world_run(world, 60 * SEC);
    status = node_status(h[0].node);
    assert_int_equal(status.foreign.port, 0);
    assert_int_equal(status.incompatible.port, 0);
}

/* The encoding lets every field be absent. */
static void messages_with_nothing_in_them_are_harmless(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    for (unsigned i = 0; i < pb__message__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &pb__message__descriptor.fields[i];
        uint8_t frame[] = {0x80 | (field->id << 3 & 0x7f) | 2, field->id >> 4, 0};
        for (unsigned to = 0; to < 2 && field->type == PROTOBUF_C_TYPE_MESSAGE; to++) {
            inject(&h[2], &h[to], frame, sizeof frame);
            world_run(world, SEC);
        }
    }
    FOREACH_HOST (host, world)
        assert_int_equal(increment(host), host->index + 1);
}

static void an_unknown_command_halts_the_replica(void **state) {
    World *world = given_cluster(3);
    Host *h = world->hosts;
    uint64_t index = h[1].status.applied_index;
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.term = h[1].status.term;
    entry.command = (ProtobufCBinaryData){3, (uint8_t[]){0xfa, 0x07, 0x00}};
    Pb__Append append = PB__APPEND__INIT;
    append.previous_index = index;
    append.previous_term = entry.term;
    append.n_entries = 1;
    append.entries = (Pb__Entry *[]){&entry};
    append.commit = index + 1;
    Pb__Message message = MESSAGE(append, APPEND, &append);
    message.term = entry.term;
    h[1].may_halt = 1 << NODE_HALT_TOO_OLD;

    inject_message(&h[0], &h[1], &message);
    host_power_off(&h[0]);
    AWAIT(world, 10 * MSEC, !h[1].node);
    assert_int_equal(h[1].halt, NODE_HALT_TOO_OLD);
    assert_int_equal(h[1].status.applied_index, index);
}

static Host *given_stopped_host_with_a_snapshot(void) {
    World *world = given_hosts(1);
    Host *h = world->hosts;
    h->config.snapshot_bytes = KIB;
    form_cluster(world);
    for (unsigned i = 0;
         !disk_chunks(h->disk) || disk_chunks(h->disk)->len < 3 || disk_records(h->disk)->len < 3; i++) {
        assert_true(i < 200);
        succeeds(CALL(h, KEY_CREATE, .name = "/k", .sequential = true, .value = {200, large}));
    }
    host_kill(h);
    return h;
}

static void spoil(GBytes **bytes) {
    g_bytes_unref(*bytes);
    *bytes = g_bytes_new_static("\xff\xff", 2);
}

static void damaged_files_are_recognised(void **state) {
    Host *h = given_stopped_host_with_a_snapshot();
    assert_int_equal(host_try_loading(h), 0);
    spoil(disk_vote(h->disk));
    assert_int_equal(host_try_loading(h), -EBADMSG);

    h = given_stopped_host_with_a_snapshot();
    spoil((GBytes **)&disk_records(h->disk)->pdata[1]);
    assert_int_equal(host_try_loading(h), -EBADMSG);

    h = given_stopped_host_with_a_snapshot();
    spoil((GBytes **)&disk_chunks(h->disk)->pdata[1]);
    assert_int_equal(host_try_loading(h), -EBADMSG);
}

static void missing_parts_are_recognised(void **state) {
    Host *h = given_stopped_host_with_a_snapshot();
    g_ptr_array_remove_index(disk_chunks(h->disk), disk_chunks(h->disk)->len - 1);
    assert_int_equal(host_try_loading(h), -EBADMSG);

    h = given_stopped_host_with_a_snapshot();
    g_ptr_array_remove_index(disk_chunks(h->disk), 0);
    assert_int_equal(host_try_loading(h), -EBADMSG);

    h = given_stopped_host_with_a_snapshot();
    g_ptr_array_remove_index(disk_records(h->disk), 0);
    assert_int_equal(host_try_loading(h), -EBADMSG);

    h = given_stopped_host_with_a_snapshot();
    g_clear_pointer(disk_vote(h->disk), g_bytes_unref);
    assert_int_equal(host_try_loading(h), -EBADMSG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(senseless_requests_are_refused),
        cmocka_unit_test(limits_can_be_reached_but_not_passed),
        cmocka_unit_test(one_request_may_delete_only_so_many_bytes_of_paths),
        cmocka_unit_test(one_request_may_change_only_so_many_keys),
        cmocka_unit_test(a_full_store_refuses_growth_but_not_deletion),
        cmocka_unit_test(garbage_costs_the_link_and_nothing_else),
        cmocka_unit_test(hosts_of_another_cluster_or_version_are_named_and_kept_out),
        cmocka_unit_test(messages_with_nothing_in_them_are_harmless),
        cmocka_unit_test(an_unknown_command_halts_the_replica),
        cmocka_unit_test(damaged_files_are_recognised),
        cmocka_unit_test(missing_parts_are_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
