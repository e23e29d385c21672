"""The camera code and the daemon against a real RTSP server on loopback. It needs mediamtx, ffmpeg and openssl.

usage: rtsp.py [rates|tls|daemon]...        `daemon` needs converted models in $MGFACE_HOME
"""

import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import numpy as np

from mgface_edge import control
from mgface_edge.camera.feed import open_feed
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.errors import UserError
from mgface_edge.home import find_home
from support.broker import Mosquitto, free_port
from support.cameras import standing, swaying, write_video
from support.command import Cli
from support.waiting import wait_for

PASSWORD = "s3cret+word"
CLIP_SECONDS, WATCH_SECONDS = 60, 15
RATES = [(2, 1), (2, 10), (5, 2), (5, 10), (10, 1), (10, 10), (15, 4), (30, 2), (30, 10)]
"""Frames a second, and seconds between key frames."""
CODECS = {"H.264": "libx264 -x264-params scenecut=0", "H.265": "libx265 -x265-params scenecut=0:log-level=none"}
SERVER = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspsAddress: 127.0.0.1:{tls_port}
rtspEncryption: optional
rtspServerKey: camera.key
rtspServerCert: camera.pem
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers: [{{user: door, pass: "{password}", permissions: [{{action: publish}}, {{action: read}}]}}]
paths: {{all_others: }}
"""


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder, self.port, self.tls_port = folder, free_port(), free_port()
        self.processes: list[subprocess.Popen] = []
        (folder / "mediamtx.yml").write_text(SERVER.format(port=self.port, tls_port=self.tls_port, password=PASSWORD))
        (folder / "password").write_text(PASSWORD)
        own = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=camera.local -keyout camera.key -out camera.pem"
        subprocess.run(own.split(), cwd=folder, check=True, capture_output=True)

    def start(self, *clips: Path) -> None:
        self._run("mediamtx", "mediamtx.yml")
        wait_for(self._listens, "mediamtx")
        for clip in clips:
            self.send(clip)

    def send(self, clip: Path) -> None:
        send = f"-c copy -rtsp_transport tcp -f rtsp rtsp://door:{PASSWORD}@127.0.0.1:{self.port}/{clip.stem}"
        self._run("ffmpeg", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", clip, *send.split())

    def settings(self, clip: Path, **more) -> CameraSettings:
        source = f"rtsp://door@127.0.0.1:{self.port}/{clip.stem}"
        return CameraSettings(**{"source": source, "password_file": self.folder / "password"} | more)

    def close(self) -> None:
        while self.processes:
            self.processes[-1].kill()
            self.processes.pop().wait()

    def _run(self, *command) -> None:
        self.processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, cwd=self.folder))

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def encode(clip: Path, frames, codec: str, fps: int, key_seconds: int) -> Path:
    raw = write_video(clip.with_suffix(".avi"), frames, fps, codec="FFV1")
    options = f"-c:v {CODECS[codec]} -preset ultrafast -tune zerolatency -pix_fmt yuv420p -g {fps * key_seconds}"
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", raw, *options.split(), clip], check=True)
    return clip


def counting(number: int):
    """A small picture that shows its own number in binary."""
    bits = np.array([number >> bit & 1 for bit in range(12)], np.uint8)
    return np.tile(np.repeat(bits * 255, 16)[:, None], (64, 1, 3))


def watch(settings: CameraSettings, fps: int) -> str:
    began, delays, faults = time.monotonic(), [], set()
    with open_feed(settings) as feed:
        opened = time.monotonic()
        for frame in feed:
            faults.update(feed.faults())
            if frame and np.ptp(frame.image) > 200:  # an older FFmpeg shows grey until H.265's first key frame
                number = sum(1 << bit for bit, level in enumerate(frame.image[32, 8::16, 0]) if level > 127)
                delays.append(frame.captured_at - number / fps)
            if time.monotonic() - opened > WATCH_SECONDS:
                break
    late = max(delays) - statistics.median(delays)
    assert not faults and len(delays) > fps * WATCH_SECONDS / 4 and late < 1, (
        settings.source,
        faults,
        len(delays),
        late,
    )
    return (
        f"open after {opened - began:.1f} s, {len(delays)} frames, no fault, the latest {late:.2f} s behind the median"
    )


def rates(server: Server) -> None:
    for codec in CODECS:
        clips = [
            encode(server.folder / f"{fps}-{key}.mp4", list(map(counting, range(fps * CLIP_SECONDS))), codec, fps, key)
            for fps, key in RATES
        ]
        with closing(server), ProcessPoolExecutor(len(clips)) as pool:  # OpenCV opens one at a time
            server.start(*clips)
            time.sleep(4)
            results = pool.map(watch, map(server.settings, clips), [fps for fps, _ in RATES])
            for (fps, key), result in zip(RATES, results, strict=True):
                print(f"{codec}, {fps} fps, a key frame every {key} s: {result}", flush=True)


def tls(server: Server) -> None:
    clip = encode(server.folder / "tls.mp4", list(map(counting, range(10 * CLIP_SECONDS))), "H.264", 10, 2)
    source = f"rtsps://door@127.0.0.1:{server.tls_port}/tls"
    with closing(server):
        server.start(clip)
        time.sleep(3)
        try:
            watch(server.settings(clip, source=source), 10)
            raise AssertionError("an unknown certificate was trusted")
        except UserError as refusal:
            print(refusal)
        print(
            "Trusted:", watch(server.settings(clip, source=source, certificate_file=server.folder / "camera.pem"), 10)
        )


def daemon(server: Server) -> None:
    folder, portrait = server.folder, find_portraits()["Grace Hopper"]
    clip = encode(folder / "door.mp4", swaying(standing(portrait), 40), "H.264", 5, 2)
    with ExitStack() as stack:
        cli = stack.enter_context(closing(Cli(folder / "home")))
        shutil.copytree(find_home() / "models", cli.home / "models")
        cli("enroll", portrait)
        broker = stack.enter_context(Mosquitto(folder))
        heard = broker.listen()
        stack.enter_context(closing(server)).start(clip)
        time.sleep(3)
        env = {"MGFACE_CAMERA__PASSWORD_FILE": folder / "password", "MGFACE_LIVENESS__ENABLED": "false"}
        running = cli.start("run", "--source", server.settings(clip).source, "--broker", broker.url, env=env)
        running.wait_output("Ready")
        heard.wait("unlock")
        send = server.processes[0].send_signal
        for title, fail, mend in (
            ("hung", lambda: send(signal.SIGSTOP), lambda: send(signal.SIGCONT)),
            ("was gone", server.close, lambda: server.start(clip)),
        ):
            unlocks = len(heard.settle().on("unlock"))
            fail()
            wait_for(lambda: "camera_silent" in control.ask(cli.home, "status")["faults"], "the fault")
            time.sleep(4)
            assert len(heard.settle().on("unlock")) == unlocks
            began = time.monotonic()
            mend()
            seconds = heard.wait("unlock", unlocks + 1)[-1].received_at - began
            print(f"A server that {title}: a fault and no unlock, then an unlock {seconds:.1f} s after its return")
        assert "s3cret" not in running.output + "".join(message.text for message in heard.messages)
        print("The password is in no output or message")


if __name__ == "__main__":
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"  # read once, when the first clip is written
    with tempfile.TemporaryDirectory() as scratch:
        for stage in sys.argv[1:] or ("rates", "tls", "daemon"):
            {"rates": rates, "tls": tls, "daemon": daemon}[stage](Server(Path(scratch)))
