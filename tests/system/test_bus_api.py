"""The API as dbus/ describes it, through clients that are not ours."""
import ast
import re
from xml.etree import ElementTree

import pytest

from rig import wait_until
from rig.bus import INTERFACES, SOURCE, Connection, argument_types, filled, interface_of, refused, variant

MIB = 1 << 20


def shape(element):
    return element.tag, element.attrib, [shape(child) for child in element]


def test_introspection_matches_the_files(make_cluster):
    client = Connection(make_cluster(1)[0], "bob")
    watch, _ = client.call("/Keys", "Watch", "/", {})
    paths = ["/Leader", "/Cluster", "/Id", "/Keys", "/Lock/a", "/Election/a", "/Counter/a", "/Hold/1", watch]
    assert set(map(interface_of, paths)) == set(INTERFACES)
    for path in paths:
        served = ElementTree.fromstring(client.call(path, "Introspect"))
        ours = [shape(i) for i in served.findall("interface") if i.attrib["name"].startswith("org.coord.")]
        assert ours == [shape(INTERFACES[interface_of(path)])]


def test_the_manual_has_every_member_option_and_error():
    manual = (SOURCE / "man/org.coord.5.scd").read_text().replace("\\", "")
    names = [member.attrib["name"] for interface in INTERFACES.values() for member in interface]
    names += re.findall(r"\{OPTION_\w+, '.', \"(.*?)\"", (SOURCE / "daemon/bus/options.c").read_text())
    names += re.findall(r'"org\.coord\.Error\.(\w+)"', (SOURCE / "common/api.h").read_text())
    assert {"Acquire", "if-token", "NoQuorum"} < set(names)
    assert [name for name in names if f"*{name}*" not in manual] == []


def busctl_words(value):
    if isinstance(value, dict):
        return [len(value), *(w for key, item in value.items() for w in (key, *variant(item)))]
    if isinstance(value, (bytes, list, tuple)):
        return [len(value)] * (not isinstance(value, tuple)) + [w for v in value for w in busctl_words(v)]
    return [value]


def from_busctl(value):
    if isinstance(value, dict):
        return {key: from_busctl(item["data"]) for key, item in value.items()}
    return list(map(from_busctl, value)) if isinstance(value, list) else value


def by_busctl(host, path, member, arguments):
    signature = "".join(argument_types(path, member, "in"))
    return from_busctl(host.call(path, member, *[signature] * bool(signature), *busctl_words(arguments)))


def gvariant(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"'{key}': <{gvariant(item)}>" for key, item in value.items()) + "}"
    if isinstance(value, (bytes, list, tuple)):
        return ("({})" if isinstance(value, tuple) else "[{}]").format(", ".join(map(gvariant, value)))
    return repr(value).lower() if isinstance(value, bool) else repr(value)


def by_gdbus(host, path, member, arguments):
    text = host.run("gdbus", "call", "--system", "--dest=org.coord", f"--object-path={path}",
                    f"--method={interface_of(path)}.{member}", "--", *map(gvariant, arguments)).text
    text = re.sub(r"\b(u?int\d\d|objectpath|handle|byte) |@\S+ |[<>]", "", text)
    return ast.literal_eval(text.replace("true", "True").replace("false", "False"))


def as_lists(value):
    return list(map(as_lists, value)) if isinstance(value, (bytes, list, tuple)) else value


class Tour:
    """Calls as a client that may not stay connected, and notes what it has called."""

    def __init__(self, client):
        self.client, self.called, self.connections = client, set(), {}

    def __call__(self, host, path, member, *arguments):
        self.called.add((interface_of(path), member))
        if self.client != "jeepney":
            run = {"busctl": by_busctl, "gdbus": by_gdbus}[self.client]
            return as_lists(run(host, path, member, arguments))
        if host not in self.connections:
            self.connections[host] = Connection(host)
        result = as_lists(self.connections[host].call(path, member, *arguments))
        return {0: [], 1: [result]}.get(len(argument_types(path, member, "out")), result)


def tour_locks(call, host):
    [token] = call(host, "/Lock/a", "TryAcquire", 60)
    assert call(host, "/Lock/a", "Check", token) == [True]
    call(host, "/Lock/a", "Renew", token)
    [hold] = call(host, "/Lock/a", "Enqueue", {"persistent": True})
    assert call(host, hold, "Attach") == ["waiting", 0, 0, False]
    call(host, "/Lock/a", "Release", token)
    [second] = call(host, hold, "Wait")
    assert second > token
    call(host, hold, "Renew")
    call(host, "/Lock/a", "Break", {})
    assert call(host, "/Lock/a", "Check", second) == [False]
    assert call(host, "/Lock/b", "Acquire", {})[1] > second
    assert call(host, "/Lock/c", "AcquireFd", {})[1] > second
    assert call(host, "/Lock/d", "EnqueueFd", {})[0].startswith("/Hold/")
    for path in "/Lock/e", "/Election/e", "/Counter/e":
        call(host, path, "SetPassword", "secret", {})
        call(host, path, "Delete", {"password": "secret"})


def tour_elections(call, first, second):
    [hold] = call(first, "/Election/a", "Campaign", "one", {"persistent": True})
    [token] = call(first, hold, "Wait")
    call(first, hold, "SetValue", "uno")
    call(second, "/Election/a", "Campaign", "two", {"persistent": True, "priority": 3})
    assert call(second, "/Election/a", "Get") == [first.name, "uno", token]
    holds, _ = call(second, "/Cluster", "ListHolds", {"kind": "election"})
    assert [(h["host"], h["state"], h["priority"]) for h in holds] == [
        ("h1", "held", 0), ("h2", "waiting", 3)]
    call(first, "/Election/a", "Move", second.name, {})
    assert call(first, hold, "Attach")[3] is True
    call(first, hold, "Release")
    assert call(first, "/Election/a", "Check", token) == [False]
    call(first, "/Election/a", "Break", {})
    assert call(first, "/Election/a", "Get") == ["", "", 0]
    call(first, call(first, "/Election/b", "CampaignFd", "", {})[0], "Release")


def tour_data(call, host):
    call(host, "/Counter/n", "Set", 40, {})
    assert call(host, "/Counter/n", "Next") == [41]
    assert call(host, "/Counter/n", "Add", -50, {"if-value": 41}) == call(host, "/Counter/n", "Get") == [-9]
    assert call(host, "/Cluster", "ListCounters", {}) == [[["n", -9]], ""]
    [first] = call(host, "/Id", "Reserve", 10)
    assert call(host, "/Id", "Next") == [first + 10]

    path, revision = call(host, "/Keys", "Create", "/a/b", b"\1\377", {"recursive": True})
    assert path == "/a/b" and call(host, "/Keys", "Get", path, {})[0] == [1, 255]
    assert call(host, "/Keys", "Set", path, b"x", {"if-version": 1})[0] > revision
    assert call(host, "/Keys", "Stat", path, {})[0]["version"] == 2
    call(host, "/Keys", "SetString", "/a/c", "再来一次")
    assert call(host, "/Keys", "GetString", "/a/c") == ["再来一次"]
    operations = [("delete", "/a/c", b"", {}), ("create", "/a/d", b"y", {})]
    assert call(host, "/Keys", "Transact", operations, {})[1:] == [["/a/d"], []]
    assert call(host, "/Keys", "List", "/a", {})[:2] == [["/a/b", "/a/d"], ""]
    assert call(host, "/Keys", "ListValues", "/a", {"limit": 1})[0][0][:2] == ["/a/b", list(b"x")]
    call(host, "/Keys", "SetPassword", "/a", "secret", {})
    call(host, "/Keys", "Delete", "/a", {"password": "secret", "recursive": True})
    assert call(host, "/Keys", "CreateFd", "/e", b"", {})[0] == "/e"
    assert call(host, "/Cluster", "Watch", "leader", "", {})[0].startswith("/Watch/")
    watch, _ = call(host, "/Keys", "Watch", "/a", {})
    if call.client == "jeepney":
        call(host, watch, "Cancel")


def tour_rescue(call, host, spare):
    """`host` is the only member."""
    def until_restarted(member, *arguments):
        old = host.status()["revision"]
        call(host, "/Cluster", member, *arguments)
        wait_until(lambda: host.status().get("revision", 0) > old + 1000)  # it jumps to a new epoch
        host.wait_state()

    old_key = call(host, "/Cluster", "ShowKey")
    call(host, "/Cluster", "RotateKey", False)
    wait_until(lambda: call(host, "/Cluster", "ShowKey") != old_key)

    backup, restore, last = 0, 0, False
    chunks = []
    while not last:
        backup, chunk, _, last = call(host, "/Cluster", "ReadBackup", backup, {})
        chunks.append(bytes(chunk))
    call(host, "/Counter/n", "Set", 0, {})
    for chunk in chunks:
        [restore] = call(host, "/Cluster", "WriteRestore", restore, chunk)
    until_restarted("Restore", restore)
    assert call(host, "/Counter/n", "Get") == [-9]

    spare.wait_state("unconfigured")
    call(spare, "/Cluster", "Join", *call(host, "/Cluster", "ShowKey"), [])
    wait_until(lambda: [member["role"] for member in host.status()["members"]] == ["voter"] * 2)
    spare.crash()
    host.wait_state("no-quorum")
    until_restarted("Recover")
    call(host, "/Cluster", "Reset")
    host.wait_state("unconfigured")


@pytest.mark.parametrize("bus", ["dbus-daemon", "dbus-broker"])
@pytest.mark.parametrize("client", ["busctl", "gdbus", "jeepney"])
def test_every_method(make_cluster, client, bus):
    cluster = h1, h2, h3 = make_cluster(formed=False, bus=bus)
    call = Tour(client)

    def members():
        return {member["name"]: member for member in call(h1, "/Cluster", "Status")[0]["members"]}

    [key] = call(h1, "/Cluster", "Init")
    for host in h2, h3:
        call(host, "/Cluster", "Join", key, [h1.address])
    assert call(h2, "/Cluster", "ShowKey") == [key]
    cluster.settle()
    call(h1, "/Leader", "Transfer", "h2")
    wait_until(lambda: call(h3, "/Leader", "Get")[:2] == ["h2", h2.address + ":23790"])
    call(h3, "/Cluster", "Drain", "")
    wait_until(lambda: members()["h3"]["drained"])
    call(h1, "/Cluster", "Undrain", members()["h3"]["id"])
    assert not members()["h3"]["drained"]

    tour_locks(call, h2)
    tour_elections(call, h1, h2)
    tour_data(call, h3)

    call(h1, "/Cluster", "Remove", "h3")
    wait_until(lambda: "h3" not in members())
    call(h2, "/Cluster", "Leave")
    wait_until(lambda: list(members()) == ["h1"])
    tour_rescue(call, h1, h2)

    methods = {(name, m.attrib["name"]) for name in INTERFACES for m in INTERFACES[name].iter("method")}
    # A watch ends with its connection, so a command has none to cancel.
    assert methods - call.called == (set() if client == "jeepney" else {("org.coord.Watch", "Cancel")})


def test_bad_input_is_named_and_changes_nothing(make_cluster):
    host = make_cluster(1)[0]
    client = Connection(host)
    client.call("/Keys", "Set", "/binary", b"\xff\0", {})
    client.call("/Keys", "Set", "/noncharacter", "\uffff".encode(), {})
    revision = client.call("/Cluster", "Status")["revision"]
    big = ("set", "/a", filled(MIB), {})
    for error, saying, *call in [
        ("InvalidArgs", "no option 'timeout'", "/Lock/a", "Acquire", {"timeout": 1}),
        ("InvalidArgs", "Give it as 'b'", "/Lock/a", "Acquire", {"shared": "yes"}),
        ("InvalidArgs", "'lease-usec' must be from 50000", "/Lock/a", "Acquire", {"lease-usec": 5}),
        ("InvalidArgs", "must be from 0", "/Lock/a", "Acquire", {"timeout-usec": -1}),
        ("InvalidArgs", "one lifetime", "/Lock/a", "AcquireFd", {"persistent": True}),
        ("InvalidArgs", "ttl must be", "/Lock/a", "TryAcquire", 0),
        ("InvalidArgs", "control character", "/Lock/escaped/a_0ab", "Acquire", {}),
        ("InvalidArgs", "not UTF-8", "/Counter/escaped/_ff", "Next"),
        ("InvalidArgs", "noncharacter", "/Counter/escaped/_ef_bf_bf", "Next"),
        ("UnknownObject", "", "/Lock/escaped/plain", "Acquire", {}),
        ("UnknownObject", "", "/Lock/a/b", "Acquire", {}),
        ("LimitExceeded", "at most 255", "/Counter/" + "n" * 256, "Next"),
        ("LimitExceeded", "at most 1024", "/Keys", "SetString", "/" + "p" * 1024, ""),
        ("LimitExceeded", "at most 1048576", "/Keys", "Set", "/a", filled(MIB + 1), {}),
        ("LimitExceeded", "at most 4096", "/Election/a", "Campaign", "v" * 4097, {}),
        ("LimitExceeded", "128 operations", "/Keys", "Transact", [("check", "/", b"", {})] * 129, {}),
        ("LimitExceeded", "2 MiB", "/Keys", "Transact", [big] * 3, {}),
        ("LimitExceeded", "", "/Id", "Reserve", 1000001),
        ("InvalidArgs", "empty", "/Keys", "Transact", [], {}),
        ("InvalidArgs", "no operation 'put'", "/Keys", "Transact", [("put", "/a", b"", {})], {}),
        ("InvalidArgs", "empty", "/Keys", "SetString", "", ""),
        ("InvalidArgs", "'..'", "/Keys", "SetString", "/a/../b", ""),
        ("InvalidArgs", "Add 'ephemeral'", "/Keys", "Create", "/a", b"", {"ttl-usec": 1000000}),
        ("InvalidArgs", "Read it with Get", "/Keys", "GetString", "/binary"),
        ("InvalidArgs", "Read it with Get", "/Keys", "GetString", "/noncharacter"),
        ("InvalidArgs", "'after'", "/Keys", "List", "/binary", {"after": "/other"}),
        ("InvalidArgs", "'after'", "/Cluster", "ListHolds", {"after": "x"}),
        ("InvalidArgs", "cannot be watched", "/Cluster", "Watch", "锁" * 40, "", {}),
        ("InvalidArgs", "empty", "/Cluster", "Remove", ""),
        ("NotFound", "No member is called 'h9'", "/Leader", "Transfer", "h9"),
        ("NotFound", "no key '/a'", "/Keys", "Get", "a/", {}),
        ("StaleToken", "not held", "/Lock/a", "Release", 1),
    ]:
        with refused(error, saying):
            client.call(*call)
    assert client.call("/Cluster", "Status")["revision"] == revision


def test_an_unconfigured_host_says_so(make_cluster):
    client = Connection(make_cluster(1, formed=False)[0])
    assert client.properties("/Cluster") == {"State": "unconfigured", "Members": []}
    assert client.call("/Cluster", "Status")["host"] == "h1"
    for call in ("/Leader", "Get"), ("/Id", "Next"), ("/Lock/a", "Acquire", {}), ("/Hold/1", "Release"):
        with refused("NotConfigured"):
            client.call(*call)


def test_the_tree_shows_what_is_in_use_and_stays_small(make_cluster):
    host = make_cluster(1)[0]
    client = Connection(host)
    hold, _ = client.call("/Lock/escaped/db_2dbackup", "Acquire", {})
    assert client.repeat(2000, "/Counter/n{i}", "Next") == {None: 2000}
    paths = host.busctl("tree", "--list", "org.coord", user="bob").text.split()
    assert {"/Leader", "/Keys", "/Lock/escaped/db_2dbackup", "/Counter/n0", hold} < set(paths)
    assert len(paths) < 300

    names, after = [], ""
    while after or not names:
        page, after = client.call("/Cluster", "ListCounters", {"after": after})
        names += [name for name, _ in page]
    assert names == sorted(f"n{i}" for i in range(2000))


def test_one_connections_calls_keep_their_order(cluster):
    client = Connection(cluster.follower(), "alice")
    Connection(cluster.leader()).call("/Lock/taken", "Acquire", {})
    blocked = client.start("/Lock/taken", "Acquire", {})
    # The first waits for polkit and for a hash, and the others need its result.
    calls = [client.start("/Counter/n", "Set", 0, {"password": "secret"})]
    for _ in range(20):
        calls += [client.start("/Counter/n", "Add", 1, {"password": "secret"}) for _ in range(2)]
        calls += [client.start("/Counter/n", "Get")]
    assert [call.result() for call in calls[1:]] == [i + n for i in range(0, 40, 2) for n in (1, 2, 2)]
    assert not blocked.done


def test_a_further_instance_is_open_to_everyone(make_cluster):
    for bus in "dbus-daemon", "dbus-broker":
        host = make_cluster(1, formed=False, bus=bus)[0]
        host.write("/etc/coord-site/coord.conf", "[Coord]\nPort=23791\n")
        host.systemctl("start", "coord@site.service")
        client = Connection(host, "bob", destination="org.coord.site")
        assert client.properties("/Cluster")["State"] == "unconfigured"


def test_the_manuals_examples(make_cluster):
    host = make_cluster(1)[0]
    shell, python, rule = re.findall(r"```\n(.*?)```", (SOURCE / "man/org.coord.5.scd").read_text(), re.S)
    assert host.run("sh", "-ec", shell, user="alice").text.split("\n")[1] == "x 5"
    host.run("python3", "-c", python, user="alice")
    assert host.call("/Keys", "GetString", "s", "/config") == ["new"]
    host.write("/etc/polkit-1/rules.d/50-web.rules", rule)
    host.systemctl("restart", "polkit.service")
    host.call("/Keys", "SetString", "ss", "/web/a", "1", user="www-data")
