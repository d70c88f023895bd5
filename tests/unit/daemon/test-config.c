#include "daemon/config.h"
#include "daemon/store/file.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static int setup(void **state) {
    *state = g_dir_make_tmp("coord-config-XXXXXX", NULL);
    g_autofree char *drop_ins = g_build_filename(*state, "coord.conf.d", NULL);
    return g_mkdir_with_parents(drop_ins, 0700);
}

static int teardown(void **state) {
    g_autofree char *folder = *state;
    return file_remove_folder(folder, "");
}

static void put(const char *folder, const char *name, const char *text, gssize size) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    unlink(path);
    assert_true(g_file_set_contents_full(path, text, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

/* The settings in force, or the problem. */
static char *load(const char *folder, const char *text) {
    if (text)
        put(folder, "coord.conf", text, -1);
    g_auto(Config) config = {0};
    char *result = NULL;
    if (config_load(folder, &config, &result) < 0)
        return result;
    size_t size;
    FILE *stream = open_memstream(&result, &size);
    config_print(&config, stream);
    fclose(stream);
    return result;
}

static void assert_loads(const char *folder, const char *text, const char *expected) {
    g_autofree char *result = load(folder, text);
    if (!strstr(result, expected))
        fail_msg("\"%.200s\" gave \"%s\", without \"%s\"", text, result, expected);
}

static void the_defaults_are_the_nodes(void **state) {
    g_auto(Config) config = {0};
    char *problem = NULL;
    const NodeConfig node = NODE_CONFIG_DEFAULT;
    assert_int_equal(config_load("/nonexistent", &config, &problem), 0);
    assert_int_equal(config.node.lease_usec, node.lease_usec);
    assert_int_equal(config.node.election_timeout_usec, node.election_timeout_usec);
    assert_int_equal(config.node.max_store_bytes, node.max_store_bytes);
    assert_string_equal(config.node.profile.name, g_get_host_name());
    assert_int_equal(config.net.port, 23790);
}

static void every_setting_is_read_and_printed(void **state) {
    static const char all[] =
        "[Coord]\nName=db 1\nPriority=-5\nRole=witness\nScope=lan\nInterfaces=eth* br0\n"
        "Address=2001:db8::1\nPort=1\nMulticast=239.1.2.3:9 [ff12::1]:23790\n"
        "Peers=a b:1 [::1]:2\nExpectHosts=3\nLease=1min 30s\nElectionTimeout=20ms\n"
        "MaxStoreSize=1536M\n";
    assert_loads(*state, all, all);
}

static void files_may_be_untidy(void **state) {
    g_autofree char *clean = load(*state, "[Coord]\nName=é\nRole=observer\nPeers=a b\nLease=2s\n");
    g_autofree char *comment = g_strnfill(100000, '#');
    g_autofree char *long_line =
        g_strconcat(comment, "\n[Coord]\nName=é\nRole=observer\nPeers=a b\nLease=2s", NULL);
    const char *const untidy[] = {
        "\xef\xbb\xbf[Coord]\r\nName=é\r\nRole=observer\r\nPeers=a b\r\nLease=2s",
        "# old Mac\r[Coord]\rName=é\rRole=observer\rPeers=a b\rLease=2s\r",
        "\n [ coord ] # why\n  name = é \n\tROLE\t=\tObserver\n   peers=a,  b,\n lease=2 S\n",
        "; caf\xe9\n[Coord]\nName=\"é\" # c\nRole='observer' ; c\nPeers=\"a\" \"b\"\nLease=\"2\"\nPort= # "
        "c\n",
        "Name=x\nName=é\nRole=observer\nPeers=z\nPeers=\nPeers=a\n\xef\xbb\xbf[Coord]\nPeers=b\nLease="
        "2000ms\n",
        long_line,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(untidy); i++)
        assert_loads(*state, untidy[i], clean);
}

static void values_have_several_spellings(void **state) {
    static const char *const cases[][2] = {
        {"Multicast=No", "\nMulticast=no\n"},
        {"Multicast=no\nMulticast=yes", "\nMulticast=239.255.92.238:23790 [ff12::8000:5cee]:23790\n"},
        {"Port=5\nMulticast=ff12::5", "\nMulticast=[ff12::5]:23790\n"},
        {"MaxStoreSize=1.5 GiB", "\nMaxStoreSize=1536M\n"},
        {"MaxStoreSize=10mb", "\nMaxStoreSize=10M\n"},
        {"MaxStoreSize=1048576", "\nMaxStoreSize=1M\n"},
        {"Priority=+010", "\nPriority=10\n"},
        {"Name=a#b", "\nName=a#b\n"},
        {"Peers=192.0.2.1\nScope=local\nPeers=\nPeers=127.0.0.1:1", "\nPeers=127.0.0.1:1\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_loads(*state, cases[i][0], cases[i][1]);
}

static void a_mistake_is_named_with_its_line(void **state) {
    static const char *const cases[][2] = {
        {"Prot=1", "there is no setting \"Prot\"; there are Name=,"},
        {"Port", "expected Setting=value"},
        {"[Cord]", "\"[Cord]\" is not [Coord]"},
        {"[Coord] Port=1", "\"[Coord] Port=1\" is not [Coord]"},
        {"Port=65536", "Port=65536: expected a whole number from 1 to 65535"},
        {"Port=1;2", "Port=1;2: expected"},
        {"Priority=1.5", "Priority=1.5: expected a whole number"},
        {"ExpectHosts=257", "ExpectHosts=257: expected a whole number from 0 to 256"},
        {"Role=voter", "Role=voter: expected auto, observer or witness"},
        {"Scope=wan", "Scope=wan: expected lan or local"},
        {"Name=\"a #b\"", "Name=\"a: the quote is not closed"},
        {"Name=a\x1b", "Name=a\x1b: this cannot name a host"},
        {"Name=caf\xe9", "the line is not UTF-8"},
        {"Address=192.0.2.1/24", "Address=192.0.2.1/24: expected one IPv4 or IPv6 address"},
        {"Address=127.0.0.1", "Address=: other hosts cannot reach"},
        {"Address=192.0.2.1\nScope=local", "Address=: Scope=local needs"},
        {"Address=0.0.0.0", "Address=0.0.0.0: expected"},
        {"Multicast=192.0.2.1", "Multicast=192.0.2.1: expected multicast groups"},
        {"Multicast=239.1.1.1:0", "Multicast=239.1.1.1:0: expected"},
        {"Multicast=239.1.1.1 239.1.1.2", "Multicast=239.1.1.1 239.1.1.2: expected at most one"},
        {"Peers=a:99999", "Peers=a:99999: peer \"a:99999\""},
        {"Peers=a \\", "Peers=a \\: \"\\\" is not a plain name"},
        {"Peers=192.0.2.1\nScope=local", "Peers=: peer \"192.0.2.1\""},
        {"Lease=1,5s", "Lease=1,5s: expected a time span from 50ms to 1w"},
        {"ElectionTimeout=100", "ElectionTimeout=100: expected a time span from 10ms to 10s"},
        {"MaxStoreSize=256", "MaxStoreSize=256: expected a size from 64K to 64G"},
        {"MaxStoreSize=0x10M", "MaxStoreSize=0x10M: expected"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat("[Coord]\r\n\r\n", cases[i][0], "\nPort=1\n", NULL);
        g_autofree char *expected = g_strconcat("/coord.conf:3: ", cases[i][1], NULL);
        assert_loads(*state, text, expected);
    }

    g_autofree char *endless = g_strnfill(200000, '#');
    assert_loads(*state, endless, "/coord.conf:1: the line is longer");
    put(*state, "coord.conf", "\xff\xfe#\0\n\0", 6);
    assert_loads(*state, NULL, "UTF-16");
}

static void drop_ins_apply_in_the_order_of_their_names(void **state) {
    put(*state, "coord.conf.d/20.conf", "[Coord]\nPort=3\nPeers=c\n", -1);
    put(*state, "coord.conf.d/10.conf", "[Coord]\nPort=2\nPeers=b\n", -1);
    put(*state, "coord.conf.d/30.conf~", "nonsense", -1);
    put(*state, "coord.conf.d/.#30.conf", "nonsense", -1);
    assert_loads(*state, "[Coord]\nPort=1\nPeers=a\n", "\nPort=3\n");
    assert_loads(*state, NULL, "\nPeers=a b c\n");
    put(*state, "coord.conf.d/30.conf", "\nnonsense", -1);
    assert_loads(*state, NULL, "/coord.conf.d/30.conf:2: ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_are_the_nodes),
        cmocka_unit_test_setup_teardown(every_setting_is_read_and_printed, setup, teardown),
        cmocka_unit_test_setup_teardown(files_may_be_untidy, setup, teardown),
        cmocka_unit_test_setup_teardown(values_have_several_spellings, setup, teardown),
        cmocka_unit_test_setup_teardown(a_mistake_is_named_with_its_line, setup, teardown),
        cmocka_unit_test_setup_teardown(drop_ins_apply_in_the_order_of_their_names, setup, teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
