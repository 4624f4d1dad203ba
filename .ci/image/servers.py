"""An HTTPS server on loopback, and a DNS server that knows its name."""

import random
import socket
import socketserver
import ssl
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from processes import run

# The URL has only the first label, so the resolver must use its search list, as it does for a Service.
HOST, DOMAIN = "receiver", "svc.cluster.test"
REPLY = "answered over HTTPS"


@dataclass
class Servers:
    url: str
    ca: str
    resolv_conf: str


class Https(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY.encode())

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


class Dns(socketserver.BaseRequestHandler):
    NAME = b"".join(bytes([len(label)]) + label.encode() for label in f"{HOST}.{DOMAIN}.".split("."))
    # A pointer to the question's name, type A, class IN, a TTL, and the address.
    RECORD = struct.pack("!HHHIH4B", 0xC00C, 1, 1, 5, 4, 127, 0, 0, 1)

    def handle(self) -> None:
        query, channel = self.request
        question = query[12 : query.index(0, 12) + 5]
        name, kind = question[:-4], question[-4:-2]
        answer = self.RECORD if (name, kind) == (self.NAME, b"\0\1") else b""
        flags = 0x8180 if name == self.NAME else 0x8183  # No error, or no such name.
        header = query[:2] + struct.pack("!5H", flags, 1, bool(answer), 0, 0)
        channel.sendto(header + question + answer, self.client_address)


def free_port() -> int:
    with socket.create_server(("", 0)) as listener:
        return int(listener.getsockname()[1])


def certificate(path: Path, *flags: str | Path) -> None:
    """Writes a certificate, and its key beside it."""
    run(
        *("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-subj", f"/CN={path.stem}", "-out", path, "-keyout", path.with_suffix(".key"), *flags),
    )


@contextmanager
def servers(folder: Path) -> Iterator[Servers]:
    folder.mkdir()
    ca, leaf = folder / "ca.crt", folder / "leaf.crt"
    certificate(ca)
    extensions = ("-addext", f"subjectAltName=DNS:{HOST}", "-addext", "basicConstraints=CA:FALSE")
    certificate(leaf, "-CA", ca, "-CAkey", ca.with_suffix(".key"), *extensions)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(leaf, leaf.with_suffix(".key"))
    # resolv.conf cannot name a port, so checks that run at once differ by address.
    address = f"127.53.{random.randrange(256)}.{random.randrange(1, 255)}"
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Https) as https,
        socketserver.UDPServer((address, 53), Dns) as dns,
    ):
        https.socket = tls.wrap_socket(https.socket, server_side=True)
        for server in https, dns:
            threading.Thread(target=server.serve_forever, daemon=True).start()
        resolv_conf = f"nameserver {address}\nsearch {DOMAIN}\noptions ndots:5\n"
        try:
            yield Servers(f"https://{HOST}:{https.server_port}/", ca.read_text(), resolv_conf)
        finally:
            https.shutdown()
            dns.shutdown()
