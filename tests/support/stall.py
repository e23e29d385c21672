"""A link that stalls as TCP does: nothing is lost, and it all arrives late."""

import socket
import threading
from contextlib import suppress


class StallingLink:
    """Stands between one client and a broker on loopback."""

    def __init__(self, broker_port):
        self._broker_port = broker_port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self._flowing = threading.Event()
        self._flowing.set()
        self._trigger = None
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def stalled(self):
        return not self._flowing.is_set()

    def stall(self, at=b""):
        """From the first packet that holds `at`."""
        self._trigger = at

    def resume(self):
        self._trigger = None
        self._flowing.set()

    def cut(self):
        """End the connection, and lose what it held."""
        _shut(*self._sockets)
        self._sockets.clear()
        self.resume()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _shut(self._server)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                if not self._admits(client):
                    _shut(client)
                    continue
                try:
                    broker = socket.create_connection(("127.0.0.1", self._broker_port))
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, broker]
                for pair in ((client, broker), (broker, client)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _admits(self, client):
        return True

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if (trigger := self._trigger) is not None and trigger in data:
                    self._flowing.clear()
                self._flowing.wait()
                sink.sendall(data)
        _shut(source, sink)


class OlderBroker(StallingLink):
    """Makes a broker one that knows only MQTT 3.1.1, and refuses version 5 as that standard says."""

    def _admits(self, client):
        if b"MQTT\x04" in client.recv(16, socket.MSG_PEEK):
            return True
        client.recv(65536)
        client.sendall(b"\x20\x02\x00\x01")
        return False


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
