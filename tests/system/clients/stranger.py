"""Bad input for the peer port of test hosts.

stranger.py noise ADDRESS...     random bytes, idle connections and replayed beacons, for 30 s
stranger.py send ADDRESS HEX     with the cluster key on stdin: sends these bytes over a link, which must end
"""
import collections
import contextlib
import ctypes
import hmac
import os
import socket
import sys
import time

PORT, GROUP = 23790, "239.255.92.238"


def noise(*addresses):
    group = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    group.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    group.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    group.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP, 0)
    interface = socket.if_nametoindex("eth0").to_bytes(4, sys.byteorder)
    request = socket.inet_aton(GROUP) + bytes(4) + interface
    group.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
    group.bind(("", PORT))
    group.setblocking(False)
    beacon, held = b"", collections.deque()
    print("calling", flush=True)
    end = time.monotonic() + 30
    while time.monotonic() < end:
        with contextlib.suppress(BlockingIOError):
            beacon = group.recv(2048)
            print("replaying", flush=True)
        for packet in beacon, beacon[:23] + os.urandom(40), os.urandom(100):
            group.sendto(packet, (GROUP, PORT))
        for address in addresses:
            for words in b"", b"\x16\x03", os.urandom(500):
                with contextlib.suppress(OSError):
                    held.append(socket.create_connection((address, PORT), 1))
                    held[-1].send(words)
        while len(held) > 900:
            held.popleft().close()
        time.sleep(0.01)


class Datum(ctypes.Structure):
    _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_uint)]


def send(address, stream):
    key = bytes.fromhex(sys.stdin.read().removeprefix("coord1-")[:64])
    name = hmac.digest(key, b"coord key name", "sha256")[:8].hex()
    secret = Datum(hmac.digest(key, b"coord link", "sha256"), 32)

    # Python's ssl module has no pre-shared keys before 3.13.
    tls, session, credentials = ctypes.CDLL("libgnutls.so.30"), ctypes.c_void_p(), ctypes.c_void_p()
    as_client, with_psk = 2, 4
    link = socket.create_connection((address, PORT))
    tls.gnutls_init(ctypes.byref(session), as_client)
    tls.gnutls_psk_allocate_client_credentials(ctypes.byref(credentials))
    identity = f"coord/1/{name}/{PORT}".encode()
    tls.gnutls_psk_set_client_credentials(credentials, identity, ctypes.byref(secret), 0)
    tls.gnutls_credentials_set(session, with_psk, credentials)
    tls.gnutls_priority_set_direct(session, b"NORMAL:+ECDHE-PSK", None)
    tls.gnutls_transport_set_int2(session, link.fileno(), link.fileno())
    assert tls.gnutls_handshake(session) == 0
    data = bytes.fromhex(stream)
    assert tls.gnutls_record_send(session, data, ctypes.c_size_t(len(data))) == len(data)
    link.settimeout(10)
    with contextlib.suppress(ConnectionResetError):
        while link.recv(4096):
            pass


{"noise": noise, "send": send}[sys.argv[1]](*sys.argv[2:])
