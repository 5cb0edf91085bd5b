"""A folder served on loopback, as plain HTTP and as a bucket of S3, with faults on demand."""

import contextlib
import re
import ssl
import subprocess
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.sax.saxutils import escape

PAGE = 7  # Keys in one answer to a list.


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=(), cut=False):
        self.send_response(status)
        for name, value in [("Content-Length", len(body)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection = cut

    def send_file(self, file, cut):
        if not file.is_file():
            return self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        content = file.read_bytes()
        asked = re.fullmatch(r"bytes=(\d*)-(\d+)", self.headers.get("Range", ""))
        if not asked or self.server.ignores_ranges:
            return self.answer(200, content, cut=cut)
        first = int(asked[1]) if asked[1] else max(len(content) - int(asked[2]), 0)
        part = content[first : int(asked[2]) + 1 if asked[1] else None]
        extent = f"bytes {first}-{first + len(part) - 1}/{len(content)}"
        return self.answer(206, part, [("Content-Range", extent)], cut)

    def send_list(self, bucket, query):
        prefix, after = query["prefix"], query.get("continuation-token", "")
        keys = {str(file.relative_to(bucket)) for file in bucket.rglob("*") if file.is_file()}
        keys = {key for key in keys if key.startswith(prefix)}
        if "delimiter" in query:
            keys = {prefix + "".join(key[len(prefix) :].partition("/")[:2]) for key in keys}
        keys = sorted(key for key in keys if key > after)
        forms = ["<Contents><Key>{}</Key></Contents>", "<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>"]
        page = "".join(forms[key.endswith("/")].format(escape(key)) for key in keys[:PAGE])
        if len(keys) > PAGE:
            page += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{escape(keys[PAGE - 1])}"
            page += "</NextContinuationToken>"
        self.answer(200, f"<ListBucketResult>{page}</ListBucketResult>".encode())

    def serve(self):
        url = urllib.parse.urlsplit(self.path)
        file = self.server.root / urllib.parse.unquote(url.path).lstrip("/")
        query = dict(urllib.parse.parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        self.server.paths.append(f"{self.command} {url.path}")
        fault = self.server.fault(self)
        if fault == "answered":
            return
        if isinstance(fault, int):
            self.answer(fault, f"<Error><Code>Refused</Code>{escape(str(self.headers))}</Error>".encode())
        elif fault in ("drop", "stall"):
            time.sleep(4 if fault == "stall" else 0)
            self.close_connection = True
        elif self.command == "PUT":
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(body)
            self.answer(200)
        elif self.command == "DELETE":
            file.unlink(missing_ok=True)
            self.answer(204)
        elif "list-type" in query:
            self.send_list(file, query)
        else:
            self.send_file(file, fault == "cut")

    do_GET = do_HEAD = do_PUT = do_DELETE = serve  # noqa: N815


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.requests, self.paths = root, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ignores_ranges = False
        # Gives a request's fate: None, a status, "drop", "stall", "cut", or "answered" if it has done that.
        self.fault = lambda _request: None

    def handle_error(self, *_):
        """Clients hang up when they are killed."""


def self_signed(file, address):
    """One file with a key and its certificate."""
    subject = ["-subj", "/CN=tests", "-addext", f"subjectAltName=IP:{address}"]
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "-", *subject]
    file.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return file


@contextlib.contextmanager
def serving(root, certificate=None):
    with Server(root) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
            server.url = server.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
