"""The `ssh` that a run on several nodes finds first on its PATH. It is a script, to start quickly.

A command for one of the run's hosts goes to that host's `Launcher`. Any other is left to the real ssh.
"""

import _thread
import getopt
import hmac
import json
import os
import socket
import struct
import sys

FRAME = struct.Struct("!Bi")  # stream 1 or 2 and the bytes that follow, or 0 and the exit code
_OPTIONS = "1246AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"


def signature(key: str, request: bytes) -> bytes:
    return hmac.new(key.encode(), request, "sha256").hexdigest().encode()


def _send_input(connection: socket.socket) -> None:
    try:
        while data := os.read(0, 1 << 16):
            connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def _relay(address: tuple[str, int], key: str, command: str, has_input: bool) -> int:
    connection = socket.create_connection(address, 30)
    connection.settimeout(None)
    replies, request = connection.makefile("rb"), json.dumps(command).encode()
    connection.sendall(signature(key, replies.readline() + request) + request + b"\n")
    if has_input:
        _thread.start_new_thread(_send_input, (connection,))
    else:
        connection.shutdown(socket.SHUT_WR)
    while len(header := replies.read(FRAME.size)) == FRAME.size:
        stream, number = FRAME.unpack(header)
        if not stream:
            return int(number)
        output = (sys.stdout if stream == 1 else sys.stderr).buffer
        output.write(replies.read(number))
        output.flush()
    raise ConnectionError("the connection was closed")


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        settings = json.load(file)
    try:
        before, (target, *rest) = getopt.getopt(sys.argv[2:], _OPTIONS)
        after, words = getopt.getopt(rest, _OPTIONS)
    except (getopt.GetoptError, ValueError):
        target, words = "", []
    if (host := target.rpartition("@")[2]) not in settings["ports"] or not words:
        if not settings["ssh"]:
            sys.exit("ssh: ssh is not installed, and this command is not for one of the run's hosts")
        os.execv(settings["ssh"], ["ssh", *sys.argv[2:]])
    try:
        has_input = ("-n", "") not in before + after
        code = _relay((host, settings["ports"][host]), settings["key"], " ".join(words), has_input)
    except OSError as error:
        print(f"ssh: {host}: {error}", file=sys.stderr, flush=True)
        code = 255
    os._exit(code)


if __name__ == "__main__":
    main()
