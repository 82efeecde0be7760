"""Small servers on loopback: a proxy's half, and a mock of Google Cloud Storage."""

import email
import http.client
import itertools
import json
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}


@contextmanager
def serving(answer):
    """`answer(request)` gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self)
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def forwarded(request, port, without=()):
    """What the server at this port answers."""
    sent = {name: value for name, value in request.headers.items() if name not in ("Expect", *without)}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
        server.request(request.command, request.path, request.body, sent)
        reply = server.getresponse()
        return reply.status, {n: v for n, v in reply.getheaders() if n != "Transfer-Encoding"}, reply.read()


def cut(reply):
    """The connection ends halfway through the body."""
    status, headers, body = reply
    return status, headers | {"Content-Length": len(body)}, body[: len(body) // 2]


def gcs_settings(address):
    settings = {"STORAGE_EMULATOR_HOST": address, "FSSPEC_GCS_TOKEN": "anon", "FSSPEC_GS_TOKEN": "anon"}
    return settings | {"GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}


class MockGcs:
    """One bucket of the JSON interface, with generations and `ifGenerationMatch`."""

    def __init__(self):
        self._objects, self._generations, self._lock = {}, itertools.count(1000), threading.Lock()

    def __call__(self, request):
        url = urlsplit(request.path)
        query, name = dict(parse_qsl(url.query)), unquote(url.path.partition("/o/")[2])
        if "/b/profiles" not in url.path:
            return 404, {}, b"{}"
        with self._lock:
            if request.command == "POST":
                return self._upload(request, query)
            if url.path.rstrip("/").endswith("/o"):
                return self._list(query.get("prefix", ""), query.get("delimiter"))
            if name not in self._objects:
                return 404, {}, b"{}"
            if request.command == "DELETE":
                del self._objects[name]
                return 204, {}, b""
            details, content = self._objects[name]
            if query.get("alt") != "media":
                return 200, {}, json.dumps(details).encode()
            first, _, last = request.headers.get("Range", "0-").removeprefix("bytes=").partition("-")
            part = content[int(first) : int(last or len(content)) + 1]
            return 200, {"x-goog-generation": details["generation"]}, part

    def _upload(self, request, query):
        name, content = query.get("name"), request.body
        if query["uploadType"] == "multipart":
            boundary = email.message_from_string(
                f"Content-Type: {request.headers['Content-Type']}"
            ).get_boundary()
            head, body = (
                part.partition(b"\n\n")[2][:-1] for part in content.split(f"--{boundary}".encode())[1:3]
            )
            name, content = json.loads(head)["name"], body
        current = self._objects[name][0]["generation"] if name in self._objects else "0"
        if query.get("ifGenerationMatch", current) != current:
            return 412, {}, b"{}"
        return 200, {}, json.dumps(self.put(name, content)).encode()

    def put(self, name, content):
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        details = {"kind": "storage#object", "name": name, "bucket": "profiles", "size": str(len(content))}
        details |= {"generation": str(next(self._generations)), "updated": now, "timeCreated": now}
        self._objects[name] = details, content
        return details

    def _list(self, prefix, delimiter):
        rests = {name: name.removeprefix(prefix) for name in sorted(self._objects) if name.startswith(prefix)}
        deep = {
            name: prefix + rest.split("/")[0] + "/"
            for name, rest in rests.items()
            if delimiter and "/" in rest
        }
        items = [self._objects[name][0] for name in rests if name not in deep]
        listing = {"kind": "storage#objects", "items": items, "prefixes": sorted({*deep.values()})}
        return 200, {}, json.dumps(listing).encode()
