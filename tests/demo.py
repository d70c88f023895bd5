"""Three real daemons on loopback, each with a private bus. Nothing of the system is touched."""
import argparse
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import closing

from rig import Loopback, Process
from rig.builds import DIRECTORIES
from rig.loopback import Daemon

BOLD, PLAIN = ("\033[1m", "\033[0m") if sys.stdout.isatty() else ("", "")


def say(text: str) -> None:
    print(f"\n{BOLD}# {text}{PLAIN}", flush=True)


def start(host: Daemon, command: str) -> Process:
    print(f"{host}$ {command} &", flush=True)
    return host.spawn(*shlex.split(command))


def show(host: Daemon, command: str, status: int = 0) -> str:
    """Runs a command in view. Any other exit status ends the demo."""
    print(f"{host}$ {command}", flush=True)
    result = host.run("sh", "-c", command, check=False, env={"KEY": os.environ.get("KEY", "")})
    print(result.stdout + result.stderr, end="", flush=True)
    if result.returncode != status:
        sys.exit(f"The demo expected exit status {status}, and got {result.returncode}.")
    return result.text


def form(cluster: Loopback) -> None:
    first, *rest = cluster
    say("One host founds a cluster, and the others join with its key.")
    os.environ["KEY"] = show(first, "coordctl init")
    for host in rest:
        show(host, 'echo "$KEY" | coordctl join')
    cluster.settle()
    show(rest[-1], "coordctl members")


def tour(cluster: Loopback) -> None:
    leader = cluster.leader()
    one, other = cluster.others(leader)
    say("Every host names the same leader, with its fencing token.")
    for host in cluster:
        show(host, "busctl call org.coord /Leader org.coord.Leader Get")

    say("A lock has one holder in the whole cluster.")
    holder = start(one, "coordctl lock backup -- sh -c 'echo backing up with token $COORD_TOKEN; read done'")
    print(holder.wait_line("backing up"))
    show(other, "coordctl lock -n backup -- echo my turn", status=1)
    say(f"The backup on {one} ends.")
    holder.finish("\n")
    show(other, "coordctl lock backup -- echo my turn")

    say("A counter is shared too.")
    show(leader, "coordctl counter add builds")
    show(one, "coordctl counter add builds")
    show(other, "busctl call org.coord /Counter/builds org.coord.Counter Next")

    say(f"The leader's daemon, on {leader}, is killed.")
    watch = start(one, "coordctl watch leader")
    print(watch.wait_line(leader.name))
    killed = time.monotonic()
    leader.kill_daemon()
    line = watch.wait_line(f"{one}|{other}", start=1)
    print("\n".join(watch.lines[1:]))
    elapsed = watch.times[watch.lines.index(line)] - killed
    say(f"{cluster.leader([one, other])} leads after {elapsed * 1000:.0f} ms. It had to wait for the old "
        "leader's lease of 1 s to run out.")
    show(other, "busctl call org.coord /Leader org.coord.Leader Get")
    show(other, "coordctl counter add builds")
    show(other, "coordctl members")


def shell(cluster: Loopback) -> None:
    rc = cluster.share / "bashrc"
    rc.write_text("PS1='$host\\$ '\n" + "".join(
        f"{host}() {{ host={host}; export DBUS_SYSTEM_BUS_ADDRESS="
        f"{shlex.quote(host.environment['DBUS_SYSTEM_BUS_ADDRESS'])}; }}\n" for host in cluster) + "h1\n")
    say("Type h1, h2 or h3 to move to that host. Try coordctl --help, or busctl tree org.coord.")
    pids = ", ".join(f"{host} is {host.daemon.pid}" for host in cluster if host.daemon)
    print(f"To see a failover, kill a daemon: {pids}. Leaving the shell removes everything.", flush=True)
    signal.signal(signal.SIGINT, lambda *_: None)
    subprocess.run(["bash", "--rcfile", rc, "-i"],
                   env={**os.environ, "PATH": cluster[0].environment["PATH"], "HISTFILE": ""})


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--shell", action="store_true", help="leave the cluster up in a shell")
    options = parser.parse_args()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    with closing(Loopback(DIRECTORIES["optimised"])) as cluster:
        form(cluster.populate(formed=False))
        (shell if options.shell else tour)(cluster)


if __name__ == "__main__":
    main()
