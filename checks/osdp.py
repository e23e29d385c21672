"""Our OSDP peripheral against PyPI's `osdp` control panel, each in a process of its own. Run checks/osdp.sh."""

import json
import os
import queue
import select
import subprocess
import sys
import time
import tty
from pathlib import Path

ADDRESS, KEY = 1, bytes(range(16))
CARDS = {"12:3456": "00000110000001101100000001", "255:65535": "01111111111111111111111111"}


def door(settings: dict) -> None:
    """Sends each card on stdin, and prints the answer."""
    from mgface_edge.hardware.panel import open_panel
    from mgface_edge.hardware.panel_settings import PanelSettings

    answers = queue.SimpleQueue()
    with open_panel(PanelSettings(**settings), None) as panel:
        for card in sys.stdin:
            give_up_at = time.monotonic() + 15
            while not panel.online and time.monotonic() < give_up_at:
                time.sleep(0.05)
            sent = panel.send(card.strip(), time.monotonic() + 1.5, answers.put)
            print(answers.get() if sent else panel.health.problem, flush=True)


def panel(work: Path, secure: bool) -> None:
    import osdp

    far, near = os.openpty()
    tty.setraw(near)

    class Pty(osdp.OsdpConnection):
        baud_rate, is_open = 9600, True
        open = close = lambda self: None

        def write(self, buf):
            os.write(far, buf)

        def read(self, size=1):
            return os.read(far, size) if select.select([far], [], [], 0.5)[0] else b""

    (work / "osdp.key").write_text(KEY.hex())
    osdp.SecureChannel.calculate_scbk = lambda self: KEY  # else it derives one from a master key
    security = {"key_file": str(work / "osdp.key")} if secure else {"allow_unencrypted": True}
    settings = {"protocol": "osdp", "port": os.ttyname(near), "address": ADDRESS} | security
    command = [sys.executable, "-P", __file__, "door", json.dumps(settings)]
    cards, control = queue.SimpleQueue(), osdp.ControlPanel(master_key=KEY)
    control.on_raw_card_data_reply_received = lambda address, card: cards.put(card)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peripheral:
        time.sleep(3)
        bus = control.start_connection(Pty())
        control.add_device(bus, ADDRESS, use_crc=True, use_secure_channel=secure)
        try:
            shown = [(osdp.LedColor.Green, "panel_granted"), (osdp.LedColor.Red, "panel_denied")]
            for (badge, bits), (colour, expected) in zip(CARDS.items(), shown, strict=True):
                print(badge, file=peripheral.stdin, flush=True)
                card = cards.get(timeout=20)
                assert "".join(f"{byte:08b}" for byte in card.data)[: card.bit_count] == bits, card
                timed = (osdp.TemporaryReaderControlCode.SetTemporaryAndStartTimer, 10, 0, colour, colour, 10)
                lasting = (osdp.PermanentReaderControlCode.Nop, 0, 0, osdp.LedColor.Black, osdp.LedColor.Black)
                light = osdp.ReaderLedControls([osdp.ReaderLedControl(0, 0, *timed, *lasting)])
                assert control.reader_led_control(bus, ADDRESS, light)
                assert (answer := peripheral.stdout.readline().strip()) == expected, answer
            assert not control.local_status(bus, ADDRESS).tamper
            control.id_report(bus, ADDRESS), control.device_capabilities(bus, ADDRESS)
            assert cards.empty(), "a card came twice"
        finally:
            control.shutdown()
    print(f"{'With' if secure else 'Without'} the secure channel: each card came once, and each light was understood.")


if __name__ == "__main__":
    if sys.argv[1] == "door":
        door(json.loads(sys.argv[2]))
    else:
        sys.path.insert(0, sys.argv[2])
        for with_key in (False, True):
            panel(Path(sys.argv[2]), with_key)
