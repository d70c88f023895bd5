#include "daemon/net/beacon.h"
#include "daemon/net/endpoint.h"
#include "tests/unit/net/unit.h"

static const NetKey old_key = {{1}}, new_key = {{2}};
static Keyring keyring;
static Address sender;
static uint8_t packet[BEACON_PACKET_MAX_BYTES + 1];
static size_t size;

static int set_up(void **state) {
    keyring_set(&keyring, &old_key, NULL);
    sender = address_from_ip(AF_INET, (uint8_t[]){192, 0, 2, 1}, 23790);
    size = beacon_encode(&keyring, &(Beacon){sender, (const uint8_t *)"hello", 5}, packet);
    return 0;
}

static void test_names_the_tcp_port(void **state) {
    Address source = sender;
    source.port = 9;
    Beacon beacon;
    assert_int_equal(beacon_decode(&keyring, &source, packet, size, &beacon), BEACON_AUTHENTIC);
    assert_true(address_equal(&beacon.sender, &sender));
    assert_int_equal(beacon.size, 5);
    assert_memory_equal(beacon.payload, "hello", 5);
}

static void test_no_bit_can_change_and_no_byte_go(void **state) {
    Beacon beacon;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        packet[bit / 8] ^= 1 << bit % 8;
        assert_int_not_equal(beacon_decode(&keyring, &sender, packet, size, &beacon), BEACON_AUTHENTIC);
        packet[bit / 8] ^= 1 << bit % 8;
    }
    for (size_t cut = 1; cut < size; cut++) {
        g_autofree uint8_t *exact = g_memdup2(packet, cut);
        assert_int_not_equal(beacon_decode(&keyring, &sender, exact, cut, &beacon), BEACON_AUTHENTIC);
    }
}

static void test_a_replay_from_elsewhere_is_noise(void **state) {
    Beacon beacon;
    sender.ip[15]++;
    assert_int_equal(beacon_decode(&keyring, &sender, packet, size, &beacon), BEACON_NOISE);
}

static void test_keys_and_versions(void **state) {
    Beacon beacon;
    keyring_set(&keyring, &new_key, &old_key);
    assert_int_equal(beacon_decode(&keyring, &sender, packet, size, &beacon), BEACON_AUTHENTIC);
    keyring_set(&keyring, &new_key, NULL);
    assert_int_equal(beacon_decode(&keyring, &sender, packet, size, &beacon), BEACON_WRONG_KEY);
    assert_true(address_equal(&beacon.sender, &sender));
    packet[4]++;
    assert_int_equal(beacon_decode(&keyring, &sender, packet, size, &beacon), BEACON_WRONG_VERSION);
}

static void test_the_largest_payload(void **state) {
    Beacon beacon;
    size =
        beacon_encode(&keyring, &(Beacon){sender, (uint8_t[BEACON_MAX_BYTES]){0}, BEACON_MAX_BYTES}, packet);
    assert_int_equal(beacon_decode(&keyring, &sender, packet, size, &beacon), BEACON_AUTHENTIC);
    assert_int_equal(beacon_decode(&keyring, &sender, packet, size + 1, &beacon), BEACON_NOISE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_names_the_tcp_port, set_up),
        cmocka_unit_test_setup(test_no_bit_can_change_and_no_byte_go, set_up),
        cmocka_unit_test_setup(test_a_replay_from_elsewhere_is_noise, set_up),
        cmocka_unit_test_setup(test_keys_and_versions, set_up),
        cmocka_unit_test_setup(test_the_largest_payload, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
