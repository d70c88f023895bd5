#include "daemon/net/links.h"
#include "daemon/net/tls.h"
#include "tests/unit/net/hosts.h"

#include <errno.h>

static uint8_t noise[FRAME_MAX_BYTES];

static void send_frame(Node *node, Lane lane, size_t size) {
    node->seam.send(node->seam.userdata, node->link, lane, noise, size);
}

static void assert_frame(const Node *node, size_t i, size_t size) {
    assert_int_equal(g_bytes_get_size(node->frames->pdata[i]), size);
    assert_true(size == 0 || memcmp(g_bytes_get_data(node->frames->pdata[i], NULL), noise, size) == 0);
}

static int call_b(const void *bytes, size_t size) {
    Endpoint to = endpoint_from_address(&b.address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, &to.any, to.size), 0);
    assert_int_equal(send(fd, bytes, size, 0), size);
    return fd;
}

static bool is_closed(int fd) {
    uint8_t bytes[1024];
    ssize_t size = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno == ECONNRESET);
}

static void test_an_urgent_frame_overtakes_megabytes(void **state) {
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = i % 251;
    hosts_link();
    send_frame(&a, LANE_BULK, MIB);
    send_frame(&a, LANE_BULK, FRAME_MAX_BYTES);
    /* b reads nothing meanwhile, so the kernel takes all that it is willing to. */
    for (int i = 0; i < 100; i++)
        net_flush(a.net);
    send_frame(&a, LANE_URGENT, 10);
    send_frame(&b, LANE_URGENT, 0);
    RUN_UNTIL(b.frames->len == 3 && a.frames->len == 1);
    assert_frame(&b, 0, 10);
    assert_frame(&b, 1, MIB);
    assert_frame(&b, 2, FRAME_MAX_BYTES);
    assert_frame(&a, 0, 0);
}

static void test_closing_from_within_receive(void **state) {
    hosts_link();
    b.close_on_receive = true;
    send_frame(&a, LANE_URGENT, 1);
    send_frame(&a, LANE_URGENT, 2);
    RUN_UNTIL(a.downs == 1);
    assert_int_equal(b.frames->len, 1);
    assert_int_equal(a.frames->len, 1);
    assert_int_equal(b.downs, 0);
}

static void test_last_words_outlive_a_failed_write(void **state) {
    hosts_link();
    send_frame(&b, LANE_URGENT, 5);
    g_clear_pointer(&b.net, net_free);
    for (int i = 0; i < 3; i++) {
        send_frame(&a, LANE_URGENT, 1);
        net_flush(a.net);
    }
    assert_int_equal(a.downs, 0);
    RUN_UNTIL(a.downs == 1);
    assert_int_equal(a.frames->len, 1);
}

static void test_a_full_queue_ends_the_link_later(void **state) {
    hosts_link();
    for (int i = 0; i < 9; i++)
        send_frame(&a, LANE_BULK, FRAME_MAX_BYTES);
    assert_int_equal(a.downs, 0);
    RUN_UNTIL(a.downs == 1 && b.downs == 1);
    assert_non_null(strstr(logged->str, "queue for it is full"));
}

static void test_a_wrong_key_then_a_rotation(void **state) {
    net_set_keys(a.net, &second_key, NULL);
    host_dial(&a, &b.address);
    RUN_UNTIL(host_trouble(&a, &b.address) == NET_TROUBLE_WRONG_KEY);
    assert_int_equal(host_trouble(&b, &a.address), NET_TROUBLE_WRONG_KEY);
    assert_int_equal(a.ups + b.ups, 0);

    net_set_keys(b.net, &first_key, &second_key);
    hosts_link();
    assert_int_equal(net_report(a.net).n_troubles + net_report(b.net).n_troubles, 0);
    net_set_keys(b.net, &second_key, NULL);
    send_frame(&a, LANE_URGENT, 1);
    RUN_UNTIL(b.frames->len == 1);
}

static void test_a_link_to_itself_proves_nothing(void **state) {
    host_dial(&a, &a.address);
    host_dial(&a, &a.address);
    RUN_UNTIL(a.ups == 2);
    assert_int_equal(net_report(a.net).link_usec, 0);
    hosts_link();
    assert_int_equal(a.ups, 3);
    assert_true(net_report(a.net).link_usec > 0 && net_report(b.net).link_usec > 0);
}

static void test_refused_then_silent(void **state) {
    Address address;
    AUTO_CLOSE int fd = loopback_socket(SOCK_STREAM, &address);
    host_dial(&a, &address);
    RUN_UNTIL(host_trouble(&a, &address) == NET_TROUBLE_REFUSED);
    assert_int_equal(listen(fd, 1), 0);
    host_dial(&a, &address);
    RUN_UNTIL(host_trouble(&a, &address) == NET_TROUBLE_UNREACHABLE);
}

static void test_strangers_do_not_crowd_out_a_peer(void **state) {
    int fds[4 * LINKS_CALLERS_MAX];
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        if (i == G_N_ELEMENTS(fds) / 2)
            host_dial(&a, &b.address);
        /* Nothing, the start of a TLS record, or something else. */
        fds[i] = i % 3 == 2 ? call_b("GET / HTTP/1.0\r\n\r\n", 18) : call_b("\x16\x03", i % 3);
    }
    RUN_UNTIL(a.ups == 1 && b.ups == 1);
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        RUN_UNTIL(is_closed(fds[i]));
        close(fds[i]);
    }
    assert_int_equal(b.downs, 0);
    assert_int_equal(net_report(b.net).n_troubles, 1);
    assert_in_range(logged->len, 1, 2000);
}

/* A client that the test drives by hand, and its greeting. */
static struct {
    Keyring keyring;
    TlsContext *context;
    Tls *tls;
    uint8_t greeting[1024];
    size_t size;
} client;

static int client_set_up(void **state) {
    keyring_set(&client.keyring, &first_key, NULL);
    assert_int_equal(tls_context_new(&client.keyring, 7, &client.context), 0);
    assert_int_equal(tls_new(client.context, true, &client.tls), 0);
    assert_int_equal(tls_handshake(client.tls), -EAGAIN);
    const uint8_t *bytes;
    client.size = tls_output(client.tls, &bytes);
    memcpy(client.greeting, bytes, client.size);
    tls_output_sent(client.tls, client.size);
    return hosts_set_up(state);
}

static int client_tear_down(void **state) {
    tls_free(client.tls);
    tls_context_free(client.context);
    return hosts_tear_down(state);
}

static int client_greet(int *ret_fd) {
    *ret_fd = call_b(client.greeting, client.size);
    uint8_t bytes[2048];
    ssize_t size;
    RUN_UNTIL((size = recv(*ret_fd, bytes, sizeof bytes, MSG_DONTWAIT)) >= 0);
    tls_feed(client.tls, bytes, size);
    return tls_handshake(client.tls);
}

static void test_a_malformed_chunk_ends_the_link(void **state) {
    AUTO_CLOSE int fd = -1;
    assert_int_equal(client_greet(&fd), 0);
    /* In one packet with the end of the handshake. */
    tls_write(client.tls, (const uint8_t *)"\0\0\0\1\0\0\0\1x\1\0\0\1\xff\xff\xff\xff", 17);
    const uint8_t *bytes;
    size_t size = tls_output(client.tls, &bytes);
    assert_int_equal(send(fd, bytes, size, 0), size);
    RUN_UNTIL(b.downs == 1);
    assert_int_equal(b.frames->len, 1);
    assert_non_null(strstr(logged->str, "a frame that is too large"));
}

static void test_a_replayed_greeting_gets_no_answer(void **state) {
    AUTO_CLOSE int fd = -1;
    assert_int_equal(client_greet(&fd), 0);
    AUTO_CLOSE int replay = call_b(client.greeting, client.size);
    RUN_UNTIL(strstr(logged->str, "a replayed handshake"));
    assert_int_equal(recv(replay, noise, 1, 0), 0);
}

static void test_the_key_name_is_not_the_key(void **state) {
    client.greeting[client.size - 1] ^= 1; /* the binder, which proves the key */
    AUTO_CLOSE int fd = call_b(client.greeting, client.size);
    RUN_UNTIL(strstr(logged->str, "not a handshake"));
    assert_int_equal(recv(fd, noise, 1, 0), 0);
}

static void test_another_version_is_named(void **state) {
    ((char *)memmem(client.greeting, client.size, "coord/1/", 8))[6] = '9';
    AUTO_CLOSE int fd = -1;
    assert_int_equal(client_greet(&fd), -EPROTONOSUPPORT);
    assert_non_null(strstr(logged->str, "127.0.0.1:7 speaks another version"));
}

#define CLIENT_TEST(test) cmocka_unit_test_setup_teardown(test, client_set_up, client_tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        HOSTS_TEST(test_an_urgent_frame_overtakes_megabytes),
        HOSTS_TEST(test_closing_from_within_receive),
        HOSTS_TEST(test_last_words_outlive_a_failed_write),
        HOSTS_TEST(test_a_full_queue_ends_the_link_later),
        HOSTS_TEST(test_a_wrong_key_then_a_rotation),
        HOSTS_TEST(test_a_link_to_itself_proves_nothing),
        HOSTS_TEST(test_refused_then_silent),
        HOSTS_TEST(test_strangers_do_not_crowd_out_a_peer),
        CLIENT_TEST(test_a_malformed_chunk_ends_the_link),
        CLIENT_TEST(test_a_replayed_greeting_gets_no_answer),
        CLIENT_TEST(test_the_key_name_is_not_the_key),
        CLIENT_TEST(test_another_version_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
