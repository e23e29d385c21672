"""A receiver of webhooks on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def http_receiver():
    """Answers `.status`, once `.may_answer` is set. `.posts` has each post's path, headers, body, json and status."""
    receiver = SimpleNamespace(posts=[], status=204, may_answer=threading.Event())
    receiver.may_answer.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["content-length"])), receiver.status
            post = {"path": self.path, "headers": dict(self.headers), "body": body, "status": status}
            receiver.posts.append(SimpleNamespace(**post, json=json.loads(body)))
            receiver.may_answer.wait()
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        receiver.address = f"127.0.0.1:{server.server_port}"
        try:
            yield receiver
        finally:
            receiver.may_answer.set()
            server.shutdown()
