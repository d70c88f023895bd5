"""drain, the sleep hooks and desktop notifications. Nothing is really suspended."""
from rig import holds_for, wait_until

SLOW = "[Service]\nExecStart=sleep infinity\nExecStop=sh -c 'until test -e /share/go; do sleep 0.05; done'\n"
# Like systemd-suspend.service, but it lasts until it is stopped.
NAP = "[Unit]\nRequires=sleep.target\nAfter=sleep.target\n[Service]\nExecStart=sleep infinity\n"

NOTIFICATION_SERVER = '''
import dbus, dbus.mainloop.glib, dbus.service
from gi.repository import GLib

class Server(dbus.service.Object):
    @dbus.service.method("org.freedesktop.Notifications", "susssasa{sv}i", "u")
    def Notify(self, application, replaces, icon, summary, body, actions, hints, timeout):
        print(summary, flush=True)
        return 1

bus = dbus.SessionBus(mainloop=dbus.mainloop.glib.DBusGMainLoop())
server = Server(dbus.service.BusName("org.freedesktop.Notifications", bus), "/org/freedesktop/Notifications")
print("ready", flush=True)
GLib.MainLoop().run()
'''


def state(host, unit="slow.service"):
    return host.unit_property(unit, "ActiveState")


def is_drained(host, seen_from):
    return next(member["drained"] for member in seen_from.status()["members"] if member["name"] == host.name)


def run_slow_unit(first, second):
    for host in first, second:
        host.write("/etc/systemd/system/slow.service", SLOW)
        host.write("/etc/systemd/system/nap.service", NAP)
        host.ctl("unit", "enable", "--now", "slow.service")
        wait_until(lambda: state(first) == "active")


def wake(host):
    host.systemctl("stop", "nap.service")
    wait_until(lambda: state(host, "coord-sleep.service") == state(host, "coord-wake.service") == "inactive")


def test_drain_waits_until_the_units_have_gone(cluster):
    h1, h2, h3 = cluster
    run_slow_unit(h1, h2)
    h3.ctl("drain", "--no-block", "h1")
    result = h1.ctl("drain", "--timeout=200ms", check=False)
    assert result.returncode == 1 and "coord.unit.slow" in result.stderr
    drain = h3.spawn("coordctl", "drain", "h1")
    wait_until(lambda: "Waiting for h1" in drain.errors)
    assert drain.running and state(h2) == "inactive"
    (cluster.share / "go").touch()
    assert drain.wait().returncode == 0 and state(h1) == "inactive"
    wait_until(lambda: state(h2) == "active")
    assert cluster.leader() is not h1

    h2.ctl("drain")
    holds_for(lambda: state(h1) == state(h2) == "inactive", 0.5)
    h1.ctl("undrain")
    wait_until(lambda: state(h1) == "active")


def test_a_host_resigns_for_as_long_as_it_sleeps(cluster):
    h1, h2, h3 = cluster
    (cluster.share / "go").touch()
    run_slow_unit(h1, h2)
    h1.ctl("transfer", "h1")
    h1.systemctl("start", "nap.service")
    assert state(h1) == "inactive" and not h1.property("/Leader", "IsLeader")

    # It wakes away from its network.
    cluster.cut(h1)
    h1.systemctl("stop", "nap.service")
    wait_until(lambda: state(h2) == "active" and state(h1, "coord-wake.service") == "active")
    assert is_drained(h1, h2)
    cluster.heal()
    wait_until(lambda: not is_drained(h1, h2) and state(h1, "coord-wake.service") == "inactive")

    h1.systemctl("start", "nap.service")
    assert is_drained(h1, h1)
    h1.crash()
    h1.boot()
    wait_until(lambda: not is_drained(h1, h2) and not h1.path("/var/lib/coord/asleep").exists())
    assert "coord.sleep" not in h2.ctl("holds").text


def test_waking_does_not_undo_an_administrators_drain(cluster):
    h1, h2, h3 = cluster
    h1.write("/etc/systemd/system/nap.service", NAP)
    h1.systemctl("start", "nap.service")
    h2.ctl("drain", "h1")
    wake(h1)
    wait_until(lambda: not h1.path("/var/lib/coord/asleep").exists())
    assert is_drained(h1, h1)

    h1.systemctl("start", "nap.service")
    wake(h1)
    holds_for(lambda: is_drained(h1, h1), 0.5)


def test_desktop_notifications(cluster):
    host, other = cluster.others(cluster.leader())
    host.write("/etc/systemd/system/user@1001.service.d/no-login.conf",
               "[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/1001\n")
    host.systemctl("start", "user@1001.service")
    session = {"user": "bob", "env": {"XDG_RUNTIME_DIR": "/run/user/1001",
                                      "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/1001/bus"}}
    host.spawn("dbus-daemon --session --address=$DBUS_SESSION_BUS_ADDRESS --print-address",
               **session).wait_line()
    desktop = host.spawn("python3", "-c", NOTIFICATION_SERVER, **session)
    desktop.wait_line("ready")
    assert host.systemctl("--user", "is-enabled", "coord-notify", check=False, **session).text == "disabled"
    host.systemctl("--user", "enable", "--now", "coord-notify", **session)
    wait_until(host.path("/run/user/1001/coord-notify/leader").exists)

    host.ctl("transfer", other)
    desktop.wait_line("now leads")
    cluster.cut(host)
    desktop.wait_line("majority is lost")
    cluster.heal()
    desktop.wait_line("majority is back")
    assert [line for line in desktop.lines if "leads" in line] == [f"{other} now leads the cluster"]
