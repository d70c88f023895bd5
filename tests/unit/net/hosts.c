#include "tests/unit/net/hosts.h"

#include "common/clock.h"
#include "daemon/log.h"

Node a, b;
const NetKey first_key = {{1}}, second_key = {{2}};
GString *logged;
static sd_event *event;
static uint64_t deadline_usec;
static int group_fd;

void log_topic(int priority, const char *topic, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(logged, format, arguments);
    va_end(arguments);
    g_string_append_c(logged, '\n');
}

void node_set_net(Node *node, const NodeNet *net) {
    node->seam = *net;
}

void node_set_addresses(Node *node, const Address *addresses, size_t n_addresses) {
    assert_int_equal(n_addresses, 1);
    assert_true(address_equal(addresses, &node->address));
}

void node_set_peers(Node *node, const Address *addresses, size_t n_addresses) {
    g_array_append_vals(g_array_set_size(node->peers, 0), addresses, n_addresses);
}

void node_beacon(Node *node, const Address *from, const uint8_t *beacon, size_t size, uint64_t now_usec) {
    node->beacon_from = *from;
    node->beacons++;
}

void node_link_up(Node *node, LinkId link, const Address *remote, bool dialled, uint64_t now_usec) {
    assert_true(link > node->link);
    node->link = link;
    node->ups++;
}

void node_link_down(Node *node, LinkId link, uint64_t now_usec) {
    node->downs++;
}

void node_receive(Node *node, LinkId link, const uint8_t *frame, size_t size, uint64_t now_usec) {
    if (node->close_on_receive) {
        node->seam.send(node->seam.userdata, link, LANE_URGENT, (const uint8_t *)"bye", 3);
        node->seam.close(node->seam.userdata, link);
    }
    g_ptr_array_add(node->frames, g_bytes_new(frame, size));
}

int loopback_socket(int type, Address *ret_address) {
    int fd = socket_open(AF_INET, type);
    Address any_port = address_from_ip(AF_INET, (uint8_t[]){127, 0, 0, 1}, 0);
    Endpoint endpoint = endpoint_from_address(&any_port);
    assert_int_equal(bind(fd, &endpoint.any, endpoint.size), 0);
    assert_int_equal(getsockname(fd, &endpoint.any, &endpoint.size), 0);
    *ret_address = endpoint_to_address(&endpoint);
    return fd;
}

static void host_start(Node *node, uint16_t group_port) {
    *node = (Node){.peers = g_array_new(false, false, sizeof(Address)),
                   .frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    /* It keeps the port ours until the listener has it. */
    AUTO_CLOSE int reservation = loopback_socket(SOCK_STREAM, &node->address);
    socket_set(reservation, SOL_SOCKET, SO_REUSEADDR, true);
    node->config = (NetConfig){
        .local = true,
        .port = node->address.port,
        .multicast4 = address_from_ip(AF_INET, (uint8_t[]){239, 255, 92, 238}, group_port),
    };
    assert_int_equal(net_new(event, node, &node->config, &first_key, &node->net), 0);
}

static void host_stop(Node *node) {
    net_free(node->net);
    g_array_unref(node->peers);
    g_ptr_array_unref(node->frames);
}

int hosts_set_up(void **state) {
    assert_true(sd_event_new(&event) >= 0);
    logged = g_string_new("");
    deadline_usec = boottime_usec() + 20 * SEC;
    Address group;
    group_fd = loopback_socket(SOCK_DGRAM, &group);
    host_start(&a, group.port);
    host_start(&b, group.port);
    return 0;
}

int hosts_tear_down(void **state) {
    host_stop(&a);
    host_stop(&b);
    close(group_fd);
    event = sd_event_unref(event);
    g_string_free(logged, true);
    return 0;
}

void hosts_step(void) {
    if (boottime_usec() > deadline_usec)
        fail_msg("Timed out. The log:\n%s", logged->str);
    if (a.net)
        net_flush(a.net);
    if (b.net)
        net_flush(b.net);
    assert_true(sd_event_run(event, 10 * MSEC) >= 0);
}

void host_dial(Node *from, const Address *to) {
    from->seam.dial(from->seam.userdata, to);
}

void hosts_link(void) {
    unsigned a_ups = a.ups, b_ups = b.ups;
    host_dial(&a, &b.address);
    RUN_UNTIL(a.ups > a_ups && b.ups > b_ups);
}

int host_trouble(const Node *node, const Address *address) {
    NetReport report = net_report(node->net);
    for (size_t i = 0; i < report.n_troubles; i++)
        if (address_equal(&report.troubles[i].address, address))
            return (int)report.troubles[i].kind;
    return -1;
}
