"""The daemon against a real RTSP server on loopback that sends H.264 and wants a login. It needs mediamtx and ffmpeg.

usage: rtsp.py        with converted models in $MGFACE_HOME
"""

import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from mgface_edge import control
from mgface_edge.demo.portraits import find_portraits
from mgface_edge.face.bundle import Bundle
from mgface_edge.home import find_home
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.photos import decode_photo
from support.broker import Mosquitto, free_port
from support.cameras import standing, swaying, write_video
from support.command import Cli
from support.waiting import wait_for

PASSWORD = "s3cret+word"
SERVER = """
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers: [{{user: door, pass: "{password}", permissions: [{{action: publish}}, {{action: read}}]}}]
paths: {{door: }}
"""


class Camera:
    def __init__(self, folder: Path, clip: Path) -> None:
        self._folder, self._clip, self.port = folder, clip, free_port()
        (folder / "mediamtx.yml").write_text(SERVER.format(port=self.port, password=PASSWORD))

    def start(self) -> None:
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "cwd": self._folder}
        self.server = subprocess.Popen(["mediamtx", "mediamtx.yml"], **quiet)
        wait_for(self._listens, "mediamtx")
        send = f"-c copy -rtsp_transport tcp -f rtsp rtsp://door:{PASSWORD}@127.0.0.1:{self.port}/door".split()
        loop = ["ffmpeg", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", self._clip]
        self.sender = subprocess.Popen([*loop, *send], **quiet)

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def close(self) -> None:
        for process in (self.sender, self.server):
            process.kill()
            process.wait()


def main(folder: Path, stack: ExitStack) -> None:
    portrait = find_portraits()["Grace Hopper"]
    scene, clip = standing(portrait), folder / "door.mp4"
    raw = write_video(folder / "door.avi", swaying(scene, 32), codec="FFV1")
    encode = ["-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency", "-pix_fmt", "yuv420p"]
    encode += ["-b:v", "1M", "-g", "16"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", raw, *encode, clip], check=True)
    cli = stack.enter_context(closing(Cli(folder / "home")))
    shutil.copytree(find_home() / "models", cli.home / "models")
    cli("enroll", portrait)
    broker, camera = stack.enter_context(Mosquitto(folder)), Camera(folder, clip)
    heard = broker.listen()
    camera.start()
    stack.callback(camera.close)
    time.sleep(3)
    (folder / "password").write_text(PASSWORD)
    env = {"MGFACE_CAMERA__PASSWORD_FILE": folder / "password", "MGFACE_LIVENESS__ENABLED": "false"}
    daemon = cli.start("run", "--source", f"rtsp://door@127.0.0.1:{camera.port}/door", "--broker", broker.url, env=env)
    daemon.wait_output("Ready")
    heard.wait("unlock")
    studio = PhotoAnalyzer(Bundle.open(cli.home))
    sent, got = (studio.subject(each).look for each in (scene, decode_photo(control.fetch_picture(cli.home))[0]))
    print(f"The embedding through H.264 has cosine {sent.embedding @ got.embedding:.3f} to the picture's")

    for title, fail, mend in (
        ("hung", *(lambda which=which: camera.server.send_signal(which) for which in (signal.SIGSTOP, signal.SIGCONT))),
        ("was gone", camera.close, camera.start),
    ):
        unlocks = len(heard.settle().on("unlock"))
        fail()
        wait_for(lambda: "camera_silent" in control.ask(cli.home, "status")["faults"], "the fault")
        time.sleep(6)
        assert len(heard.settle().on("unlock")) == unlocks
        began = time.monotonic()
        mend()
        seconds = heard.wait("unlock", unlocks + 1)[-1].received_at - began
        print(f"A server that {title}: a fault and no unlock, then an unlock {seconds:.1f} s after its return")
    assert "s3cret" not in daemon.output + "".join(message.text for message in heard.messages)
    print("The password is in no output or message")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        main(Path(scratch), cleanup)
