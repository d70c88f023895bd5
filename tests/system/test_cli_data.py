"""coordctl on counters, IDs, keys and passwords."""
import base64
import re

from rig import wait_until
from rig.terminal import on_terminal

INT64_MAX = 2**63 - 1


def status(host, *argv, **options):
    return host.ctl(*argv, check=False, **options).returncode


def test_counters_and_ids(loopback):
    h1, h2, h3 = loopback
    assert h1.ctl("counter", "get", "n").text == "0"
    assert [h2.ctl("counter", "add", "n", *delta).text for delta in ([], [10], [-15])] == ["1", "11", "-4"]
    assert status(h3, "counter", "set", "n", 7, "--if-value=3") == 1
    h3.ctl("counter", "set", "n", INT64_MAX, "--if-value", -4)
    assert status(h1, "counter", "add", "n") == 1
    assert h1.ctl("counter", "get", "n", "--json=short").json() == {"name": "n", "value": INT64_MAX}

    h1.ctl("counter", "add", "再来 一次")
    assert h2.ctl("counter", "list").stdout == (f"NAME      VALUE\nn         {INT64_MAX}\n再来 一次 1\n"
                                                "\n2 counters listed.\n")
    h2.ctl("counter", "delete", "n")
    assert h3.ctl("counter", "list", "--json=pretty").json() == [{"name": "再来 一次", "value": 1}]
    assert h3.ctl("counter", "list", "--no-legend").stdout == "再来 一次 1\n"

    first = int(h1.ctl("id").text)
    block = [int(line) for line in h2.ctl("id", "--count=3").text.split()]
    assert first < block[0] and block == list(range(block[0], block[0] + 3))
    assert h3.ctl("id", "--json=short").json()["id"] > block[-1]


def test_keys(loopback):
    h1, h2, h3 = loopback
    assert status(h1, "get", "/a/b") == 1
    assert status(h1, "create", "/a/b", "x") == 1
    h1.ctl("set", "a//b/", "one")
    assert status(h2, "create", "/a/b", "x") == 1
    assert status(h2, "set", "--if-version=2", "/a/b", "x") == 1
    h2.ctl("set", "--if-version=1", "/a/b", "--", "-two")
    assert h3.ctl("get", "/a/b").stdout == "-two"
    stat = h3.ctl("stat", "a/b", "--json=short").json()
    assert (stat["path"], stat["version"], stat["size"], stat["host"]) == ("/a/b", 2, 4, "h1")
    assert "Version: 2" in h3.ctl("stat", "/a/b").stdout

    jobs = [h1.ctl("create", "-r", "--sequential", "/a/q/job-", n).text for n in (1, 2)]
    assert re.fullmatch(r"/a/q/job-\d{20}", jobs[0]) and jobs[0] < jobs[1]
    assert h2.ctl("list").stdout == "/a\n"
    assert h2.ctl("list", "-r", "/a", "--json=short").json() == ["/a/b", "/a/q", *jobs]
    assert h2.ctl("list", "--values", "/a").stdout == "/a/b -two\n/a/q\n"
    assert [key["value"] for key in h2.ctl("list", "--values", "/a/q", "--json=pretty").json()] == ["1", "2"]
    assert h2.ctl("complete", "--", "get", "/a/q/j").text.split() == jobs

    assert status(h3, "delete", "/a") == 1
    assert on_terminal(h3, "coordctl", "delete", "-r", "/a", steps=[("4 keys", "\n")], check=False).returncode
    h3.ctl("delete", "/a/b")
    h3.ctl("delete", "--recursive", "/a")
    assert h1.ctl("list", "--json=short").json() == []


def test_values_stay_what_they_are(make_loopback):
    host, = make_loopback(1)
    binary = bytes(range(256)) * 4096
    host.ctl("set", "/v", "-", input=binary)
    assert host.ctl("get", "/v").raw == binary
    record = host.ctl("get", "/v", "--json=short").json()
    assert "value" not in record and base64.b64decode(record["value_base64"]) == binary
    assert status(host, "set", "/v", "-", input=binary + b"!") == 1
    assert host.run("coordctl get /v >/dev/full", check=False).returncode == 74
    assert host.run("coordctl set /v - </dev/zero", check=False).returncode == 1

    text = 'a\0"\\\n\033[2J再'
    host.ctl("set", "/v", "-", input=text)
    assert host.ctl("get", "/v", "--json=short").json()["value"] == text
    assert host.ctl("list", "--values").stdout == '/v a\\x00"\\\\\\n\\x1b[2J再\n'
    assert "\033" not in on_terminal(host, "coordctl", "get", "/v").stdout


def test_transactions(make_loopback):
    host, = make_loopback(1)
    text = "\ufeffcheck /a --if-version=0\r\n\r\n  set /a 'x y' \r\n# next\r\ncreate --sequential /a/n- 1"
    created = host.ctl("txn", input=text).text
    assert host.ctl("list", "-r", "--values").stdout == f"/a x y\n{created} 1\n"
    assert status(host, "txn", input="set /b 1\ncheck /a --if-version=0\n") == 1
    assert status(host, "get", "/b") == 1
    refused = host.ctl("txn", input="set /b 1\n".encode("utf-16"), check=False)
    assert refused.returncode == 64 and "UTF-8" in refused.stderr


def test_a_tree_too_large_for_one_request_is_deleted_in_steps(make_loopback):
    host, = make_loopback(1)
    # Each line makes 101 keys.
    lines = [f"set /big/inner/{n}{'/d' * 100} x\n" for n in range(250)]
    for first in range(0, 250, 10):
        host.ctl("txn", input="".join(lines[first:first + 10]))
    host.ctl("set", "/bigger", "kept")
    assert len(host.ctl("list", "-r", "/big").stdout.splitlines()) == 250 * 101 + 1
    assert status(host, "delete", "-r", "--if-version=5", "/big") == 1
    host.ctl("delete", "-r", "--if-version=1", "/big")
    assert host.ctl("list", "-r").stdout == "/bigger\n"


def test_passwords_and_polkit(cluster):
    h1, h2, _ = cluster
    (cluster.share / "clean").write_text("s3cret word")
    (cluster.share / "windows").write_bytes("\ufeffs3cret word \r\n\r\n".encode())
    (cluster.share / "wrong").write_text("guess\n")

    assert status(h1, "set", "/k", "x", user="bob") == 77
    h1.ctl("create", "--password-file=/share/clean", "/k", "1", user="alice")
    h2.ctl("set", "--password-file=/share/windows", "/k", "2", user="bob")
    assert status(h2, "set", "--password-file=/share/wrong", "/k", "x", user="bob") == 77
    assert status(h2, "set", "/k", "x") == 77
    assert status(h2, "set", "--force", "/k", "x", user="alice") == 77
    h2.ctl("set", "--force", "/k", "3")

    screen = on_terminal(h1, "coordctl", "passwd", "--password-file=/share/clean", "key", "/k", user="bob",
                         steps=[("New password: ", "guess\n"), ("Once more: ", "guess\n")]).stdout
    assert "guess" not in screen
    h1.ctl("passwd", "--remove", "--password-file=/share/wrong", "key", "/k", user="bob")
    assert h1.ctl("get", "/k", user="bob").text == "3"
    h1.ctl("set", "/k", "4", user="alice")

    h1.ctl("passwd", "lock", "door", input="s3cret word\n", user="alice")
    assert status(h2, "lock", "door", "true", user="alice") == 77
    h2.ctl("lock", "--password-file=/share/clean", "door", "true", user="bob")


def test_polkit_asks_on_a_terminal(make_cluster):
    host, = make_cluster(1)
    host.run("adduser", "alice", "sudo")
    host.run("chpasswd", input="alice:let me in\n")
    refused = on_terminal(host, "coordctl", "--no-ask-password", "id", user="bob", check=False)
    assert refused.returncode == 77 and "Password" not in refused.stdout
    on_terminal(host, "coordctl", "set", "/k", "v", user="bob", steps=[("Password: ", "let me in\n")])
    assert host.ctl("get", "/k").text == "v"
    wait_until(lambda: not host.run("pgrep", "pkttyagent", check=False).text)
