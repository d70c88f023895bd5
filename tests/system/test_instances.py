"""Several clusters on a host, and the election across sites of docs/sites.md."""
import re
import textwrap
from contextlib import closing

from rig import holds_for, wait_until
from rig.builds import TOP
from rig.peer import in_parallel
from rig.wan import Wan

ONE_WAY_SECONDS = 0.04
# It ignores SIGTERM, so that only the deadline ends it.
JOB = """#!/bin/sh
trap '' TERM
while :; do echo "$COORD_TOKEN $(cat /etc/hostname)" >>/share/job; sleep 0.05; done
"""


def wide(host, *argv, **options):
    return host.ctl("--instance=wide", *argv, **options)


def form_wide(hosts):
    in_parallel(lambda host: host.systemctl("enable", "--now", "coord@wide.service"), hosts)
    key = wide(hosts[0], "init").text
    in_parallel(lambda host: wide(host, "join", input=key), hosts[1:])


def test_two_clusters_on_the_same_hosts_share_only_the_permissions(make_cluster):
    h1, h2 = cluster = make_cluster(2)
    for host in cluster:
        host.write("/etc/coord-wide/coord.conf", "[Coord]\nPort=23791\n")
    form_wide(cluster.hosts)

    assert h1.ctl("counter", "add", "n", 5, user="alice").text == "5"
    assert wide(h2, "counter", "add", "n", user="alice").text == "1"
    assert wide(h1, "counter", "get", "n", user="bob").text == "1"
    assert wide(h1, "counter", "add", "n", user="bob", check=False).returncode == 77
    assert wide(h1, "key", "show", user="alice", check=False).returncode == 77
    assert wide(h1, "key", "show").text != cluster.key
    h1.run("coordctl lock a -- coordctl --instance=wide lock -n a -- true", user="alice")

    h2.power_off()
    h2.boot()
    h1.stop_daemon()
    wide(h2, "wait", "online", "--timeout=30")
    assert wait_until(lambda: wide(h2, "counter", "get", "n", user="bob", check=False).text) == "1"


def candidates(host):
    return [hold["host"] for hold in wide(host, "holds", "--json=short", "--stale", "global-job").json()]


def follow_the_recipe(sites):
    settings, unit = map(textwrap.dedent,
                         re.findall(r"```ini\n(.*?) *```", (TOP / "docs/sites.md").read_text(), re.S))
    names = "".join(f"{site[0].address} {letter}1\n" for letter, site in zip("abc", sites))
    for site in sites:
        for host in site:
            host.write("/etc/hosts", names)
            host.write("/etc/coord-wide/coord.conf", settings + "Role=observer\n" * (host is not site[0]))
            host.write("/etc/systemd/system/global-job.service", unit)
            host.write("/usr/local/bin/global-job", JOB, 0o755)
    hosts = [host for site in sites for host in site]
    form_wide(hosts)
    wait_until(lambda: sum(member["voter"] for member in wide(hosts[0], "members", "--json=short").json())
               == len(sites))
    for count, site in enumerate(sites, 1):
        for host in site:
            host.ctl("unit", "enable", "--now", "--leader", "global-job.service")
        wait_until(lambda: len(candidates(hosts[0])) == count)


def test_site_leaders_contend_and_a_site_that_is_cut_off_keeps_its_leader(make_cluster):
    # The sites' own leases are long, so that a busy machine moves no leader.
    cluster = make_cluster(5, formed=False, config={"Lease": "3s"})
    a1, a2, a3, b1, c1 = cluster
    sites = [[a1, a2, a3], [b1], [c1]]

    def runs():
        lines = (cluster.share / "job").read_text().splitlines() if (cluster.share / "job").exists() else []
        return [(int(token), name) for token, name in map(str.split, lines)]

    with closing(Wan(cluster.lan, sites, ONE_WAY_SECONDS)) as wan:
        for site in sites:
            cluster.form(site)
        a1.ctl("transfer", a2)  # which only observes the wide cluster
        assert cluster.leader(sites[0]) is a2
        follow_the_recipe(sites)
        wait_until(lambda: candidates(c1) == ["h2", "h4", "h5"] and runs())
        assert all(member["round_trip_usec"] >= 2e6 * ONE_WAY_SECONDS
                   for member in wide(c1, "members", "--json=short").json() if member["name"] in ("h1", "h4"))

        local_lead = a3.call("/Leader", "Get")
        wan.cut_off = 0
        wait_until(lambda: runs()[-1][1] == "h4")
        assert a3.call("/Leader", "Get") == local_lead
        assert a3.ctl("counter", "add", "n").text == "1"
        assert wide(a3, "counter", "add", "n", check=False).returncode == 69

        wan.cut_off = None
        wait_until(lambda: candidates(c1) == ["h4", "h5", "h2"], 60)
        a1.ctl("transfer", a3)
        wait_until(lambda: candidates(c1) == ["h4", "h5", "h3"])
        holds_for(lambda: runs()[-1][1] == "h4", 1)

    # Had two jobs ever run at once, their lines would alternate.
    assert runs() == sorted(runs()) and [name for _, name in sorted(set(runs()))] == ["h2", "h4"]
