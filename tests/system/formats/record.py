"""Records what this build stores, for later builds to open. As root, in tests/system:

    python3 -m formats.record NUMBER

An archive that has been released is never recorded again."""
import json
import sys
import tarfile
from contextlib import closing
from pathlib import Path

from rig import Cluster, wait_until
from rig.builds import Layers
from rig.disk import STATE
from rig.scratch import Scratch

FOLDER = Path(__file__).parent
# The same objects are made twice: before the snapshot, and after it.
PARTS = "snapshot", "log"
PASSWORD = "hunter2\n"


def data(host):
    """All that a backup keeps."""
    def ask(verb, path):
        """Without the revision at which it was read."""
        return {name: value for name, value in host.ctl("--json=short", verb, path).json().items()
                if name != "revision"}
    paths = [path for part in PARTS for path in host.ctl("list", "--recursive", f"/{part}").text.split("\n")]
    return {"keys": {path: [ask("get", path), ask("stat", path)] for path in paths},
            "top": host.ctl("list", "/").text, "counters": host.ctl("--json=short", "counter", "list").json()}


def membership(host):
    status = host.status()
    return {"host": status["host_id"], "cluster": status["cluster_id"], "key": host.ctl("key", "show").text,
            "members": [member["id"] for member in status["members"]],
            "holds": [hold for kind in ("lock", "election")
                      for hold in host.ctl("holds", "--json=short", f"--kind={kind}").json()]}


def fill(host, guest, part):
    host.ctl("set", f"/{part}/text", "first")
    host.ctl("set", f"/{part}/text", "grüß 世界", user="alice")
    host.ctl("set", f"/{part}/deep/er/binary", "-", input=bytes(range(256)))
    host.ctl("create", "--sequential", f"/{part}/item-", "")
    host.ctl("txn", input=f"check /{part}/text\ncreate /{part}/a 1\nset /{part}/b 2\ndelete /{part}/a\n")
    host.ctl("counter", "set", part, -2**62)
    host.ctl("counter", "add", part, 5)
    host.ctl("counter", "add", "deleted")
    host.ctl("counter", "delete", "deleted")
    host.ctl("id", "--count=10")
    host.ctl("create", "--password-file=-", f"/{part}/guarded", "kept", input=PASSWORD)
    host.ctl("counter", "add", "--password-file=-", f"{part}-guarded", input=PASSWORD)
    for kind in "lock", "election":
        host.ctl("passwd", kind, f"{part}-guarded", input=PASSWORD)
    host.ctl("lock", "released", "--", "true")
    host.call(f"/Lock/{part}", "Acquire", "a{sv}", 2, "persistent", "b", "true", "slots", "u", 2)
    for value in "winner", "waiter":
        host.call(f"/Election/{part}", "Campaign", "sa{sv}", value, 1, "persistent", "b", "true")

    guest.ctl("join", input=host.ctl("key", "show").text)
    wait_until(lambda: all(member["voter"] for member in host.status()["members"]))
    host.ctl("transfer", guest)
    host.ctl("drain", guest)
    host.ctl("remove", "--yes", guest)
    guest.wait_state("unconfigured")
    wait_until(lambda: len(host.status()["members"]) == 1)
    host.ctl("key", "rotate")
    for _ in range(2):  # each start begins a term
        host.restart_daemon()
        host.wait_state()


def record(cluster, archive):
    host, guest = cluster.populate(2, formed=False)
    host.ctl("init")
    fill(host, guest, "snapshot")
    ephemeral = host.spawn("coordctl create --ephemeral /ephemeral x -- sh -c 'echo up; read _'")
    ephemeral.wait_line("up")
    while not host.path(f"{STATE}/data/snapshot").exists():
        host.ctl("set", "/ballast", "-", input=bytes(100_000))
    ephemeral.finish("\n")
    host.ctl("delete", "/ballast")
    fill(host, guest, "log")

    expected = {"last_id": int(host.ctl("id").text), "data": data(host), "membership": membership(host)}
    (cluster.share / "expected.json").write_text(json.dumps(expected, indent=1))
    host.ctl("backup", "/share/backup")
    host.kill_daemon()  # so that the write-ahead file counts too
    host.run(f"cp -r {STATE} /share/state && cp /etc/machine-id /share")
    with tarfile.open(archive, "x:xz") as tar:
        for name in "expected.json", "machine-id", "state", "backup":
            tar.add(cluster.share / name, name)


if __name__ == "__main__":
    with closing(Scratch()) as scratch, closing(Cluster(Layers(scratch.directory), "sanitized")) as hosts:
        record(hosts, FOLDER / f"{int(sys.argv[1])}.tar.xz")
