"""Usage: writer.py NAME. Changes shared state until /share/stop exists, and prints each outcome as JSON."""
import itertools
import json
import os
import sys
import time

import dbus

# These promise that the request had no effect. After any other error, it may have had one.
REFUSED = {"org.coord.Error.NoQuorum", "org.coord.Error.Conflict",
           "org.freedesktop.DBus.Error.ServiceUnknown"}
bus = dbus.SystemBus()


def call(path, method, signature="", *arguments):
    interface = "org.coord." + path.split("/")[1]
    return bus.call_blocking("org.coord", path, interface, method, signature, arguments)


def compare_and_set(tag):
    old = call("/Counter/cas", "Get")
    call("/Counter/cas", "Set", "xa{sv}", old + 1, {"if-value": dbus.Int64(old)})
    return old + 1


OPERATIONS = {
    "add": lambda tag: call("/Counter/sum", "Next"),
    "cas": compare_and_set,
    "id": lambda tag: call("/Id", "Next"),
    "create": lambda tag: call("/Keys", "Create", "saya{sv}", "/queue/item-", tag.encode(),
                               {"sequential": True, "recursive": True})[0],
}

for number, kind in enumerate(itertools.cycle(OPERATIONS)):
    if os.path.exists("/share/stop"):
        break
    record = {"kind": kind, "tag": f"{sys.argv[1]}-{number}", "start": time.monotonic()}
    try:
        record.update(value=OPERATIONS[kind](record["tag"]), outcome="done", end=time.monotonic())
    except dbus.DBusException as error:
        name = error.get_dbus_name()
        record.update(outcome="refused" if name in REFUSED else "unknown", error=name)
    print(json.dumps(record), flush=True)
    time.sleep(0.005)
