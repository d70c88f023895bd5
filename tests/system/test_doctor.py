"""doctor names each fault and its fix; metrics suit Prometheus."""
import re
import shutil
from pathlib import Path

from rig import wait_until


def findings(host):
    result = host.ctl("doctor", "--json=short", check=False, user="bob")
    assert result.returncode == (1 if result.json() else 0)
    assert all(finding["fix"] for finding in result.json())
    return {finding["id"]: finding["cause"] for finding in result.json()}


def diagnosis(host, name):
    return wait_until(lambda: findings(host).get(name), 40, f"{host} to find {name}")


def test_links(cluster):
    h1, h2, h3 = cluster
    wait_until(lambda: not findings(h1))
    assert h1.ctl("doctor").text == "No problem found."
    cluster.lan.cut_one_way(h2, h3)
    assert "h3" in diagnosis(h2, "one-way")
    cluster.heal()
    wait_until(lambda: not findings(h2))

    cluster.lan.drop("meta pkttype multicast")
    diagnosis(h1, "no-multicast")
    h3.call("/Lock/slot", "Acquire", "a{sv}", 1, "persistent", "b", "true")
    h3.crash()
    assert "h3" in diagnosis(h1, "offline") and "slot" in diagnosis(h1, "stuck-hold")
    diagnosis(h1, "no-tolerance")
    h2.crash()
    diagnosis(h1, "no-majority")
    assert "coordctl recover" in h1.ctl("doctor", check=False).stdout


def test_a_host_that_cannot_get_in(make_cluster):
    cluster = make_cluster(2, formed=False)
    h1, h2 = cluster
    assert list(findings(h2)) == ["unconfigured"]
    key = h1.ctl("init").text
    h2.write("/etc/coord/key", h2.ctl("key", "generate").text, 0o600)
    h2.restart_daemon()
    assert ":23790 has a different" in diagnosis(h2, "wrong-key")

    cluster.lan.drop("tcp dport 23790")
    h2.write("/etc/coord/key", key, 0o600)
    h2.restart_daemon()
    assert "23790" in diagnosis(h2, "blocked-port")
    cluster.heal()
    h2.wait_state("online")


def test_metrics(make_loopback):
    cluster = make_loopback(3, config={"Name": 'a"b\\c'}, formed=False)
    key = cluster[0].ctl("init").text
    for host in cluster.hosts[1:]:
        host.ctl("join", input=key)
    wait_until(lambda: "\ncoord_failures_tolerated 1\n" in cluster[0].ctl("metrics").stdout)
    samples = [line for line in cluster[0].ctl("metrics").stdout.splitlines() if not line.startswith("#")]
    labels = r'(\{name="a\\"b\\\\c",id="[0-9a-f]{16}"\})?'
    for line in samples:
        assert re.fullmatch(rf"coord_[a-z_]+{labels} \d+(\.\d{{6}})?", line)
    assert len({line.split()[0] for line in samples}) == len(samples)
    assert {"coord_online 1", "coord_is_leader 1", "coord_diverged 0"} <= set(samples)
    assert sum(line.startswith("coord_member_online") and line.endswith(" 1") for line in samples) == 3


def test_mixed_versions(loopback):
    h1, _, h3 = loopback
    version = h1.status()["version"]
    other = "9" + version[1:]
    program = Path(shutil.which("coordd", path=h3.environment["PATH"]))
    copy = loopback.share / "coordd"
    copy.write_bytes(program.read_bytes().replace(f"{version}\0".encode(), f"{other}\0".encode()))
    copy.chmod(0o755)
    h3.environment["PATH"] = f"{loopback.share}:{h3.environment['PATH']}"
    h3.restart_daemon()
    wait_until(lambda: f"h3 runs coord {other}, and this host {version}"
               in h1.ctl("doctor", check=False).stdout)
