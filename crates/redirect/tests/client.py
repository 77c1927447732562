"""Tries one way to reach a server, and prints the answer or the error: client.py WAY HOST [PORT]."""

import ctypes
import errno
import os
import socket
import struct
import sys


def send_many(client: socket.socket, port: int) -> None:
    """Sends a datagram to a port of 127.0.0.1 with `sendmmsg`, which Python lacks."""
    raw = struct.pack("=H", socket.AF_INET) + struct.pack(">H4B8x", port, 127, 0, 0, 1)
    name = ctypes.create_string_buffer(raw)
    message = struct.pack("PIPNPNi4xI4x", ctypes.addressof(name), len(raw), 0, 0, 0, 0, 0, 0)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.sendmmsg(client.fileno(), ctypes.create_string_buffer(message), 1, 0) < 0:
        raise OSError(ctypes.get_errno(), "sendmmsg")


def reach(way: str, host: str, port: int) -> str:
    is_own = way.startswith("own-")
    way = way.removeprefix("own-")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    address: str | tuple[str, int] = (host, port)
    if way == "unix":
        family, address = socket.AF_UNIX, host.replace("@", "\0")
    kind = socket.SOCK_STREAM if way in ("tcp", "unix", "fastopen") else socket.SOCK_DGRAM
    if is_own:
        server = socket.socket(family, kind)
        server.bind(address)
        address = server.getsockname()
        if kind == socket.SOCK_STREAM:
            # Too early, as a program is that waits for its server to start.
            socket.socket(family, kind).connect_ex(address)
            server.listen()

    client = socket.socket(family, kind)
    if way == "sendto":
        client.sendto(b"?", address)
    elif way == "sendmsg":
        client.sendmsg([b"?"], [], 0, address)
    elif way == "sendmmsg":
        send_many(client, port)
    elif way == "fastopen":
        client.sendto(b"?", socket.MSG_FASTOPEN, address)
    else:
        client.connect(address)
        if way != "route":
            client.sendmsg([b"?"])
    return "sent"


try:
    print(reach(sys.argv[1], sys.argv[2], int((sys.argv + ["0"])[3])))
except OSError as error:
    print(errno.errorcode[error.errno or 0])
sys.stdout.flush()
os._exit(0)
