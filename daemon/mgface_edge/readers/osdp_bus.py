"""OSDP readers on one RS-485 bus, which this door polls as their control panel."""

import math
import queue
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import osdp
from osdp import LEDColor, commands, events

from mgface_edge.errors import UserError
from mgface_edge.events import Alarm
from mgface_edge.hardware.osdp_port import QUIET, SerialPort, device_info
from mgface_edge.readers.reader import BadgeReader, Feedback
from mgface_edge.readers.settings import ReaderSettings

MAX_GAP_SECONDS = 1.5
"""Long enough for one lost packet, which the library sends again after a second."""
_POLL_SECONDS = 0.2  # more than the usual time between two polls of one reader
_SILENT_SECONDS = 3.0
_RECONNECT_SECONDS = 2.5  # left to itself, the library waits five minutes
_POLL = 0x60
_KEYS = {0x7F: "*", 0x0D: "#"}


def _light(colour: LEDColor, on: int, off: int, tenths: int) -> commands.LED:
    timed = commands.TemporaryLEDParams(on_color=colour, on_count=on, off_count=off, timer_count=tenths)
    return commands.LED(temporary=timed)


_COMMANDS: dict[Feedback, list[osdp.Command]] = {
    Feedback.GRANTED: [_light(LEDColor.Green, 30, 0, 30), commands.Buzzer(on_count=2, off_count=1, rep_count=1)],
    Feedback.REFUSED: [_light(LEDColor.Red, 2, 2, 20), commands.Buzzer(on_count=1, off_count=1, rep_count=3)],
    Feedback.MORE_NEEDED: [_light(LEDColor.Amber, 5, 5, 150)],
}


@dataclass
class _BusMember:
    reader: BadgeReader
    reconnect_at: float = math.inf
    heard_at: float = -math.inf
    drained: bool = False
    """Since the line was last broken it has had nothing to report, so what it reports now is new."""


class _CommandPort(SerialPort):
    """Notes when each poll is first sent. The answer to a repeated one may be a copy, which is as old as that."""

    def __init__(self, settings: ReaderSettings) -> None:
        super().__init__(settings)
        self.polled_at: dict[int, float] = {}
        """By address, while its last command is a poll."""
        self._last: dict[int, bytes] = {}

    def write(self, buf: bytes) -> int:
        packet = buf.lstrip(b"\xff")
        address, has_security_block = packet[1], packet[4] & 8
        if packet[5 + (packet[5] if has_security_block else 0)] != _POLL:
            self.polled_at.pop(address, None)
        elif packet != self._last.get(address):
            self.polled_at[address] = time.monotonic()
        self._last[address] = packet
        return super().write(buf)


class OsdpBus:
    def __init__(self, readers: Sequence[BadgeReader]) -> None:
        self._port = _CommandPort(readers[0].settings)
        self._members = {reader.settings.address: _BusMember(reader) for reader in readers}
        infos = [device_info(reader.settings, self._port) for reader in readers]
        self._panel = osdp.ControlPanel(infos, QUIET)
        self._feedback: queue.SimpleQueue[Feedback] = queue.SimpleQueue()

    def show(self, feedback: Feedback) -> None:
        self._feedback.put(feedback)

    def run(self, stopped: threading.Event) -> None:
        with closing(self._port):
            while not stopped.is_set():
                self._port.wait()
                self._panel.ctx.refresh()
                feedback = None if self._feedback.empty() else self._feedback.get()
                for address, member in self._members.items():
                    self._listen(address, member)
                    self._keep_connected(address, member)
                    if feedback and member.reader.health.problem is None:
                        self._panel.flush_commands(address)
                        for command in _COMMANDS[feedback]:
                            self._panel.submit_command(address, command)

    def _is_up(self, address: int) -> bool:
        needs_key = self._members[address].reader.settings.key_file
        return self._panel.is_online(address) and (self._panel.is_sc_active(address) or not needs_key)

    def _listen(self, address: int, member: _BusMember) -> None:
        """A reader keeps a card until it is polled. One that waited out a broken line must not open the door later."""
        now, counts = time.monotonic(), self._panel.get_metrics(address)
        assert counts
        reported = list(iter(lambda: self._panel.get_event(address, timeout=-1), None))
        if counts.packet_check_errors:
            member.reader.note_noise("damaged packets")
        if not self._is_up(address) or now - member.heard_at > MAX_GAP_SECONDS:
            member.drained = False
        if not self._is_up(address):
            return
        for event in reported:  # after a pause in the polling, it may be as old as that pause
            _take(member.reader, event, min(now, member.heard_at + _POLL_SECONDS), fresh=member.drained)
        if counts.packets_received and not (counts.nak_count or counts.packet_check_errors):
            member.heard_at = now
            if not reported and now - self._port.polled_at.get(address, -math.inf) <= MAX_GAP_SECONDS:
                member.drained = True

    def _keep_connected(self, address: int, member: _BusMember) -> None:
        now = time.monotonic()
        if self._is_up(address) and now - member.heard_at < _SILENT_SECONDS:
            member.reconnect_at = math.inf
            if member.drained:
                member.reader.health.note(None)
            return
        member.reader.health.note(
            self._port.problem or "It does not answer, or has another key. Check its cable, power, address and baud."
        )
        member.reconnect_at = min(member.reconnect_at, now + _RECONNECT_SECONDS)
        if not self._panel.is_pd_enabled(address):
            self._panel.flush_commands(address)
            self._panel.enable_pd(address)
        elif now >= member.reconnect_at and self._panel.disable_pd(address):
            member.reconnect_at = math.inf


def _take(reader: BadgeReader, event: osdp.Event, at: float, fresh: bool) -> None:
    match event:
        case events.CardRead(data=data, bits=bits) if fresh:
            reader.take_card("".join(f"{byte:08b}" for byte in data)[:bits], at)
        case events.KeyPress(data=keys):
            for key in keys:
                reader.take_key(_KEYS.get(key, chr(key)) if fresh else "*", at)
        case events.Status(type=osdp.StatusReportType.Local, report=report) if report:
            reader.tampered = bool(report[0])
            reader.handle(Alarm("reader_tamper", reader.tampered))


def install_key(settings: ReaderSettings, key: bytes, seconds: float = 15) -> None:
    """Gives a new reader the key, under OSDP's default key. Returns once the reader has used the new one."""
    with closing(SerialPort(settings)) as port:
        panel = osdp.ControlPanel([osdp.PDInfo(settings.address, port, key, baud_rate=settings.baud)], QUIET)
        give_up_at = time.monotonic() + seconds
        while time.monotonic() < give_up_at and not panel.is_online(settings.address):
            port.wait_or_raise()
            panel.ctx.refresh()
        if not panel.is_online(settings.address):
            raise UserError(
                f"No reader answers at address {settings.address} on {settings.port}",
                "Check its cable, power, address and baud.",
            )
        if not panel.is_sc_active(settings.address):
            raise UserError(
                "The reader has another key, or no secure channel",
                "Put it in install mode or reset it, as its manual says, and run this again.",
            )
