"""The files and commands of docs/recipes.md, taken from that page."""
import re
import subprocess
import time

import pytest

from rig import holds_for, wait_until
from rig.builds import TOP
from rig.peer import in_parallel

RECIPES = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", (TOP / "docs/recipes.md").read_text(), re.M | re.S))


def recipe(title):
    """Its files by name, and its other blocks in order."""
    blocks = re.findall(r"(?:^`([^`\n]+)`:\n\n)?^```\w+\n(.*?)^```", RECIPES[title], re.M | re.S)
    return {name: text for name, text in blocks if name}, [text for name, text in blocks if not name]


def set_up(hosts, files, command):
    def on(host):
        for path, text in files.items():
            host.write(path, text)
        host.run("sh", "-ec", command)
    in_parallel(on, hosts)


def replace(text, old, new):
    assert old in text
    return text.replace(old, new)


def test_nginx_with_a_floating_address(cluster):
    servers = list(cluster)
    client = cluster.add(build="none")
    files, (command,) = recipe("nginx with a floating address")
    for host in servers:
        host.write("/var/www/html/index.html", host.name)
    set_up(servers, files, command)

    def answer():
        return client.run("curl", "--silent", "--max-time", 1, "http://192.0.2.100/", check=False).text
    first = cluster[wait_until(answer)]
    cluster.cut(first)
    second = cluster[wait_until(answer)]
    assert second is not first
    assert "192.0.2.100" not in first.run("ip address").text
    cluster.heal()
    cluster.settle(servers)
    second.ctl("drain")
    assert wait_until(answer) != second.name


def test_a_nightly_backup(cluster):
    files, (command,) = recipe("A nightly backup")
    for host in cluster:
        host.run("echo data >/srv/file; ln -s /share /mnt/backup")
    timer = "/etc/systemd/system/backup.timer"
    files[timer] = replace(files[timer], "03:00", "*:*:0/3\nAccuracySec=1ms")
    set_up(cluster, files, command)
    wait_until(lambda: "success" in cluster[0].ctl("unit", "list").text)
    wait_until(lambda: cluster[0].run("tar -xOf /share/srv.tar.gz ./file", check=False).text == "data")


def test_a_cron_job_as_an_ordinary_user(cluster):
    files, (command, line) = recipe("A cron job as an ordinary user")
    set_up(cluster, files, command)
    for host in cluster:
        host.write("/home/bob/bin/report", "#!/bin/sh\nid -un\n", 0o755)
    if (left := 3600 - time.time() % 3600) < 10:
        time.sleep(left)
    results = in_parallel(lambda host: host.run("sh", "-c", line.split(None, 5)[5], user="bob"), cluster)
    assert sorted(result.stdout + result.stderr for result in results) == ["", "", "bob\n"]


def test_unattended_upgrades(cluster):
    files, (command,) = recipe("Unattended upgrades")
    day, night, needless = cluster
    for host, hour in (day, 12), (night, 3), (needless, 3):
        zone = f"Environment=TZ=TEST{(time.gmtime().tm_hour - hour + 12) % 24 - 12}"
        host.write("/etc/systemd/system/coord-reboot.service.d/zone.conf", f"[Service]\n{zone}\n")
        host.write("/etc/systemd/system/coord-reboot.timer.d/soon.conf",
                   "[Timer]\nOnActiveSec=1s\nAccuracySec=1ms\n")
    for host in day, night:
        host.write("/run/reboot-required", "")
    set_up(cluster, files, command)
    wait_until(lambda: not night.up)
    wait_until(lambda: "is closed" in day.unit_property("coord-reboot.service", "StatusText"))
    night.boot()
    wait_until(lambda: day.ctl("holds", "--json=short").json() == [])
    holds_for(lambda: day.up and needless.up and night.up, 1.5)
    day.systemctl("stop", "coord-reboot.timer")
    wait_until(lambda: day.unit_property("coord-reboot.service", "ActiveState") == "inactive")


def test_service_discovery(cluster):
    files, (command, look_up) = recipe("Service discovery")
    set_up(cluster, files, command)

    def servers():
        return cluster[0].run(look_up, user="bob", check=False).text.split()[1::2]
    wait_until(lambda: servers() == ["h1:8000", "h2:8000", "h3:8000"])
    wait_until(lambda: cluster[0].run("curl -sf http://192.0.2.2:8000/", check=False).text)
    cluster[1].systemctl("kill", "--signal=SIGKILL", "--kill-whom=main", "files.service")
    wait_until(lambda: servers() == ["h1:8000", "h3:8000"])


def test_a_shell_listener(cluster):
    _, (script,) = recipe("A shell listener")
    host, other = cluster.others(cluster.leader())
    listener = host.spawn("sh", "-c", script, user="bob")
    listener.wait_line(f"^{cluster.leader()} leads")
    host.ctl("transfer", other)
    listener.wait_line(f"^{other} leads")
    cluster.cut(host)
    listener.wait_line("lost the majority")


@pytest.mark.parametrize("title", ["A Python candidate", "A C candidate"])
def test_candidates(cluster, title):
    files, (*build, command) = recipe(title)
    for name, text in files.items():
        (cluster.share / name).write_text(text)
    for step in build:
        subprocess.run(step, shell=True, cwd=cluster.share, check=True)

    def stand(host):
        return host.spawn(f"cd /share; {command}", user="alice")
    h1, h2, h3 = cluster
    first = stand(h1)
    first.wait_line("working")
    second = stand(h2)
    wait_until(lambda: h3.property("/Election/scheduler", "Waiters"))
    cluster.cut(h1)
    second.wait_line("working")
    assert first.wait().returncode == 0
    assert first.times[-1] < second.times[0]
    assert int(first.lines[-1].split()[-1]) < int(second.lines[0].split()[-1])
    h2.ctl("drain")
    assert second.wait().returncode == 0
