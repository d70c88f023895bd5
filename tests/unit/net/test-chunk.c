#include "daemon/net/chunk.h"
#include "tests/unit/net/unit.h"

#include <errno.h>

static uint8_t noise[FRAME_MAX_BYTES];

static bool collect(void *userdata, const uint8_t *frame, size_t size) {
    g_ptr_array_add(userdata, g_bytes_new(frame, size));
    return true;
}

static GPtrArray *frames_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

static void carry(Outbox *outbox, Inbox *inbox, size_t capacity, size_t piece, GPtrArray *frames) {
    g_autofree uint8_t *buffer = g_malloc(capacity);
    size_t size = outbox_take(outbox, buffer, capacity);
    for (size_t at = 0; at < size; at += piece)
        assert_null(inbox_feed(inbox, buffer + at, MIN(piece, size - at), collect, frames));
}

/* Urgent frames have an even size and bulk frames an odd one, which tells them apart on arrival. */
static void test_lanes_keep_their_order_however_the_stream_is_cut(void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < 10000; i++)
        noise[i] = g_rand_int(random);
    Outbox outbox = {0};
    Inbox inbox = {0};
    g_autoptr(GPtrArray) urgent = frames_new(), bulk = frames_new(), received = frames_new();
    for (size_t i = 0; i < 3000 || !outbox_is_empty(&outbox); i++) {
        if (i < 3000) {
            Lane lane = g_rand_boolean(random) ? LANE_BULK : LANE_URGENT;
            size_t size = 2 * g_rand_int_range(random, 0, 200) + lane;
            assert_int_equal(outbox_put(&outbox, lane, noise + i, size), 0);
            collect(lane == LANE_BULK ? bulk : urgent, noise + i, size);
        }
        carry(&outbox, &inbox, g_rand_int_range(random, 1, 500), g_rand_int_range(random, 1, 300), received);
    }
    assert_int_equal(received->len, 3000);
    size_t next[LANES] = {0};
    for (size_t i = 0; i < received->len; i++) {
        Lane lane = g_bytes_get_size(received->pdata[i]) % 2;
        assert_true(
            g_bytes_equal(received->pdata[i], (lane == LANE_BULK ? bulk : urgent)->pdata[next[lane]++]));
    }
}

static void test_urgent_overtakes_a_half_sent_frame(void **state) {
    Outbox outbox = {0};
    Inbox inbox = {0};
    g_autoptr(GPtrArray) received = frames_new();
    outbox_put(&outbox, LANE_BULK, noise, 1500);
    carry(&outbox, &inbox, 1000, 1000, received);
    outbox_put(&outbox, LANE_URGENT, noise, 3);
    carry(&outbox, &inbox, 1000, 1000, received);
    assert_int_equal(received->len, 2);
    assert_int_equal(g_bytes_get_size(received->pdata[0]), 3);
    assert_int_equal(g_bytes_get_size(received->pdata[1]), 1500);
}

static void test_the_outbox_is_bounded(void **state) {
    Outbox outbox = {0};
    assert_int_equal(outbox_put(&outbox, LANE_BULK, noise, FRAME_MAX_BYTES + 1), -EMSGSIZE);
    for (int i = 0; i < 7; i++)
        assert_int_equal(outbox_put(&outbox, LANE_BULK, noise, FRAME_MAX_BYTES), 0);
    assert_int_equal(outbox_put(&outbox, LANE_BULK, noise, FRAME_MAX_BYTES), -ENOBUFS);
    outbox_clear(&outbox);
    assert_true(outbox_is_empty(&outbox));
}

static void test_malformed_chunks_are_named(void **state) {
    static const struct {
        uint8_t bytes[17];
        const char *problem;
    } cases[] = {
        {{2, 0, 0, 1, 0, 0, 0, 1}, "unknown lane"},
        {{0, 0, 0, 1, 0, 0x80, 0, 1}, "too large"},
        {{0, 0, 0, 0, 0, 0, 0, 1}, "empty chunk"},
        {{1, 0, 0, 2, 0, 0, 0, 1}, "overruns"},
        {{1, 0, 0, 1, 0, 0, 0, 2, 'x', 1, 0, 0, 2, 0, 0, 0, 2}, "overruns"},
        {{1, 0, 0, 1, 0, 0, 0, 2, 'x', 1, 0, 0, 1, 0, 0, 0, 3}, "in the middle"},
        {{1, 0, 0, 1, 0, 0, 0, 2, 'x', 1, 0, 0, 0, 0, 0, 0, 0}, "in the middle"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Inbox inbox = {0};
        g_autoptr(GPtrArray) received = frames_new();
        const char *problem = inbox_feed(&inbox, cases[i].bytes, sizeof cases[i].bytes, collect, received);
        assert_true(problem && strstr(problem, cases[i].problem));
        assert_int_equal(received->len, 0);
        inbox_clear(&inbox);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lanes_keep_their_order_however_the_stream_is_cut),
        cmocka_unit_test(test_urgent_overtakes_a_half_sent_frame),
        cmocka_unit_test(test_the_outbox_is_bounded),
        cmocka_unit_test(test_malformed_chunks_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
