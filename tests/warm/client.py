"""Stands where `python` would. It ends as the program does, and the program ends if it is killed."""

import marshal
import os
import signal
import socket
import sys


def source_of(words):
    """The program of `-c`, `-` or a file. Otherwise None."""
    if words[:1] == ["-c"]:
        return words[1]
    if words[:1] == ["-"]:
        return sys.stdin.buffer.read().decode()
    if words and os.path.isfile(words[0]):
        with open(words[0], encoding="utf-8") as file:
            return file.read()
    return None


def server_for(words, source):
    """A worker's last argument is its target, and a reproducer's first line names one."""
    if words[:2] in (["-m", "conformance"], ["-m", "pytest"]):
        return "conformance"
    if source is None:
        return None
    about = words[-1] if "-c" in words[:-2] else source.partition("\n")[0]
    return next((name for name in ("tensorflow", "torch", "scipy") if f"{name}:" in about), None)


def status_from(server, words, source):
    """None if the server declines."""
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(server)
        socket.send_fds(line, [b"."], [0, 1, 2])
        line.sendall(marshal.dumps((words, source, os.getcwd(), dict(os.environ))))
        return marshal.load(line.makefile("rb"))


def main(folder, *arguments):
    words = [word for word in arguments if word != "-B"]
    source = source_of(words)
    server = server_for(words, source)
    status = status_from(f"{folder}/{server}", list(arguments), source) if server else None
    if status is None:
        if words[:1] == ["-"]:
            os.write(again := os.memfd_create("source"), source.encode())
            os.lseek(again, 0, os.SEEK_SET)
            os.dup2(again, 0)
        os.execv(sys.executable, [sys.executable, *arguments])
    if status < 0:
        signal.raise_signal(-status)
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
