"""One bus connection on a test host, driven by rig/bus.py. Each line, in and out, is a Python literal."""
import ast
import collections
import os
import select
import sys

from jeepney import DBusAddress, HeaderFields, MessageFlag, MessageType, new_method_call, new_method_return
from jeepney.fds import FileDescriptor
from jeepney.io.blocking import open_dbus_connection

WINDOW = 32
connection = open_dbus_connection("SYSTEM", enable_fds=True)
handlers = {}


def say(*fields):
    print(repr(fields), flush=True)


def expand(value, index):
    """Values too large for a pipe are sent as ("*", unit, count)."""
    if isinstance(value, tuple) and value[:1] == ("*",):
        return value[1] * value[2]
    if isinstance(value, (tuple, list)):
        return type(value)(expand(item, index) for item in value)
    return value.replace("{i}", str(index)) if isinstance(value, str) else value


def shrink(value):
    if isinstance(value, FileDescriptor):
        return value.to_raw_fd()
    if isinstance(value, bytes) and len(value) > 4096 and value == value[:1] * len(value):
        return "*", value[:1], len(value)
    return value


def send(request, handler, index=0):
    destination, path, interface, member, signature, body, interactive = request
    address = DBusAddress(expand(path, index), destination, interface)
    message = new_method_call(address, member, signature or None, expand(body, index))
    if interactive:
        message.header.flags |= MessageFlag.allow_interactive_authorization
    serial = next(connection.outgoing_serial)
    handlers[serial] = handler
    connection.send(message, serial)


def call(tag, request):
    send(request, lambda error, body: say("reply", tag, error, body))


def repeat(tag, request, count):
    """Replies with how often each error, or None, came."""
    indices, outcomes = iter(range(count)), collections.Counter()

    def send_next():
        if (index := next(indices, None)) is not None:
            send(request, answered, index)

    def answered(error, body):
        outcomes[error and error.rpartition(".")[2]] += 1
        if sum(outcomes.values()) == count:
            say("reply", tag, None, (list(outcomes.items()),))
        send_next()
    for _ in range(WINDOW):
        send_next()


def flood(tag, request, count):
    """Calls without reading, and goes on not reading until the next command."""
    for index in range(count):
        send(request, lambda error, body: say("flooded", error), index)
    say("reply", tag, None, ())
    select.select([0], [], [])


def close(tag, fd):
    say("reply", tag, os.close(fd), ())


def read(tag, fd):
    say("reply", tag, None, (os.read(fd, 4096).decode(),))


def dispatch(message):
    fields, body = message.header.fields, tuple(map(shrink, message.body))
    if message.header.message_type == MessageType.signal:
        say("signal", fields[HeaderFields.path], fields[HeaderFields.member], body)
    elif message.header.message_type != MessageType.method_call:
        handlers.pop(fields[HeaderFields.reply_serial])(fields.get(HeaderFields.error_name), body)
    elif "--ignore-ping" not in sys.argv:
        connection.send(new_method_return(message))


def main():
    commands = {command.__name__: command for command in (call, repeat, flood, close, read)}
    sources, unread = [0, connection.sock], b""
    say("ready", os.getpid())
    while True:
        try:
            while connection.sock in sources:
                dispatch(connection.receive(timeout=0))
        except TimeoutError:
            pass
        except ConnectionError:
            sources.remove(connection.sock)
            say("signal", "/", "Disconnected", ())
        if 0 in select.select(sources, [], [])[0]:
            if not (chunk := os.read(0, 1 << 16)):
                return
            *lines, unread = (unread + chunk).split(b"\n")
            for line in lines:
                name, *arguments = ast.literal_eval(line.decode())
                commands[name](*arguments)


main()
