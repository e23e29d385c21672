"""A camera on loopback that wants a login and sends one picture: over RTSP, uncompressed (RFC 4175), or as MJPEG."""

import base64
import contextlib
import socketserver
import struct
import threading
import time
from itertools import count

import cv2

FPS = 20
CLOCK_HZ = 90_000


class RtspCamera(socketserver.ThreadingTCPServer):
    """With `lagging` set, pictures arrive ever later after their timestamps, as on a link that is too slow."""

    daemon_threads = True

    def __init__(self, picture, login: str, tls=None):
        super().__init__(("127.0.0.1", 0), _Session)
        self.picture, self.login = picture, base64.b64encode(login.encode()).decode()
        self.lagging = False
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        height, width = self.server.picture.shape[:2]
        description = (
            "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 raw/90000\r\na=control:video\r\n"
            f"a=fmtp:96 sampling=RGB; width={width}; height={height}; depth=8\r\na=framerate:{FPS}\r\n"
        )
        while request := list(iter(lambda: self.rfile.readline().decode().strip(), "")):
            method, headers = request[0].split()[0], dict(line.split(": ", 1) for line in request[1:])
            allowed = headers.get("Authorization") == f"Basic {self.server.login}"
            if method == "GET":
                with contextlib.suppress(OSError):
                    self._send_mjpeg(allowed)
                return
            body = description if allowed and method == "DESCRIBE" else ""
            self.wfile.write(
                f"RTSP/1.0 {'200 OK' if allowed else '401 Unauthorized'}\r\nCSeq: {headers['CSeq']}\r\n"
                'WWW-Authenticate: Basic realm="camera"\r\nSession: 1\r\n'
                f"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            if allowed and method == "PLAY":
                with contextlib.suppress(OSError):
                    self._play()
                return

    def _send_mjpeg(self, allowed):
        self.wfile.write(
            f"HTTP/1.0 {'200 OK' if allowed else '401 Unauthorized'}\r\n"
            'WWW-Authenticate: Basic realm="camera"\r\n'
            "Content-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n".encode()
        )
        jpeg = cv2.imencode(".jpg", self.server.picture)[1].tobytes()
        while allowed:
            self.wfile.write(
                b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
            )
            time.sleep(1 / FPS)

    def _play(self):
        began, sequence = time.monotonic(), count()
        while True:
            stamp = round((time.monotonic() - began) * CLOCK_HZ * (0.2 if self.server.lagging else 1))
            for line, pixels in enumerate(self.server.picture[..., ::-1]):
                last = line == len(self.server.picture) - 1
                header = (0x80, 96 | last << 7, next(sequence) % 2**16, stamp, 1, 0, pixels.size, line, 0)
                packet = struct.pack("!BBHIIHHHH", *header) + pixels.tobytes()
                self.wfile.write(struct.pack("!cBH", b"$", 0, len(packet)) + packet)
            time.sleep(1 / FPS)
