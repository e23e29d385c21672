"""An OSDP peripheral, which the building's panel polls."""

import binascii
import math
import re
import threading
import time
from contextlib import closing

import osdp
from osdp import Capability, LEDColor, commands

from mgface_edge.errors import UserError
from mgface_edge.hardware.osdp_port import QUIET, SerialPort, device_info
from mgface_edge.hardware.panel import OutgoingCard, PanelAnswer, PanelOutput
from mgface_edge.hardware.panel_settings import PanelSettings

_SILENT_SECONDS = 3.0
_SEQUENCE_NAK, _SESSION_NAK = b"\x41\x04", b"\x41\x06"
_CRC_FLAG, _CRC_START = 4, 0x1D0F
_IN_SESSION = (b"\x02\x15", b"\x02\x17")  # the security blocks of commands after the handshake
_CAPABILITIES = osdp.PDCapabilities(
    [(Capability.CardDataFormat, 1, 0), (Capability.LEDControl, 4, 1), (Capability.AudibleControl, 2, 1)]
)


class _ReplyPort(SerialPort):
    """Holds back a card that is past its deadline, and asks the panel for a new secure session instead.

    A panel that misses a reply asks again, for many seconds, and libosdp then repeats the same bytes by itself.
    Silence, or the sequence error that follows our restart, would have a libosdp panel stay away for five minutes.
    """

    def __init__(self, settings: PanelSettings) -> None:
        super().__init__(settings)
        self.replies = 0
        """Repeats are not counted, so a rise shows that the panel took the reply before."""
        self.replied_at = -math.inf
        self.next_expires = math.inf
        self.last_expires = math.inf
        self.held_back = 0
        """The number of the last reply that was."""
        self._last = self._heard = b""

    def read(self, max_bytes: int) -> bytes:
        data = super().read(max_bytes)
        self._heard = (self._heard + data)[-256:]
        return data

    def write(self, buf: bytes) -> int:
        if buf != self._last:
            self._last, self.last_expires = buf, self.next_expires
            self.replies += 1
        self.replied_at = time.monotonic()
        if expired := self.replied_at >= self.last_expires:
            self.held_back = self.replies
        out_of_step = buf.lstrip(b"\xff")[5:-2] == _SEQUENCE_NAK and self._last_command()[5:] in _IN_SESSION
        super().write(self._session_nak() if expired or out_of_step else buf)
        return len(buf)

    def _last_command(self) -> bytes:
        """Its first seven bytes: start, address, two of length, control and two more."""
        header = re.escape(bytes([0x53, self._settings.address])) + rb".\x00..."
        return [bytes(7), *re.findall(header, self._heard, re.DOTALL)][-1]

    def _session_nak(self) -> bytes:
        control = _CRC_FLAG | self._last_command()[4] & 3  # its sequence number
        packet = bytes([0x53, 0x80 | self._settings.address, 9, 0, control]) + _SESSION_NAK
        return b"\xff" + packet + binascii.crc_hqx(packet, _CRC_START).to_bytes(2, "little")


class OsdpPanel(PanelOutput):
    def __init__(self, settings: PanelSettings) -> None:
        super().__init__(settings)
        self._port = _ReplyPort(settings)
        info = device_info(settings, self._port)
        self._device = osdp.PeripheralDevice(info, _CAPABILITIES, QUIET, _obey, self._note_completion)
        self._card_reply: int | None = None
        """The number of the reply that carried the card."""

    def run(self, stopped: threading.Event) -> None:
        with closing(self._port):
            while not stopped.is_set():
                self._port.wait()
                self._service()
                self._send_next()

    def _deliver(self, card: OutgoingCard) -> PanelAnswer:
        padded = card.bits + "0" * (-len(card.bits) % 8)
        data = int(padded, 2).to_bytes(len(padded) // 8)
        self._card_reply = None
        self._device.submit_event(osdp.events.CardRead(data=data, bits=len(card.bits)))
        self._port.next_expires = card.deadline
        try:
            while self._card_reply is None:
                self._port.wait()
                if time.monotonic() >= card.deadline or not self.online:
                    return "not_delivered"
                self._service()
        finally:
            self._device.flush_events()
            self._port.next_expires = math.inf
        sent_at, taken = time.monotonic(), False
        while self._awaits_answer(card, sent_at) and self.online:
            self._port.wait()
            shown = self._service()
            taken = taken or (self.online and self._port.replies > self._card_reply)
            if shown:
                return shown
        return "delivered" if taken and self._port.held_back != self._card_reply else "not_delivered"

    def _note_completion(self, _: osdp.Event, status: osdp.CompletionStatus) -> None:
        if status is osdp.CompletionStatus.Ok:
            self._card_reply = self._port.replies

    def _service(self) -> PanelAnswer | None:
        """Answers the panel. Returns what its light said meanwhile."""
        self._device.ctx.refresh()
        shown = None
        while command := self._device.get_command(timeout=-1):
            shown = shown or _answer_in(command)
        if not self._device.is_online() or time.monotonic() - self._port.replied_at > _SILENT_SECONDS:
            problem = "It does not poll this door. Check the cable, and the address and baud at both ends."
        elif self.settings.key_file and not self._device.is_sc_active():
            problem = "It polls this door without the secure channel. Give it the key: `mgface-edge panel key`."
        else:
            problem = None
        self.health.note(self._port.problem or problem)
        return shown


def _obey(command: osdp.Command) -> osdp.Command | None:
    if isinstance(command, commands.Status) and command.type is osdp.StatusReportType.Local:
        return commands.Status(type=command.type, report=bytes(2))
    if isinstance(command, commands.LED | commands.Buzzer):
        return None
    raise osdp.NakError(osdp.NakCode.Record)  # a new key or address would be lost at the next start


def _answer_in(command: osdp.Command) -> PanelAnswer | None:
    """Green is a grant, and a timed red a refusal. A lasting red is how a panel shows a locked door."""
    if not isinstance(command, commands.LED):
        return None
    timed = command.temporary and command.temporary.control_code is osdp.TemporaryLEDControlCode.Set
    light = command.temporary if timed else command.permanent
    if not light:
        return None
    phases = ((light.on_color, light.on_count), (light.off_color, light.off_count))
    colours = {colour for colour, count in phases if count} - {LEDColor.Black}
    if colours == {LEDColor.Green}:
        return "panel_granted"
    return "panel_denied" if timed and colours == {LEDColor.Red} else None


def receive_key(settings: PanelSettings, seconds: float) -> bytes:
    """Waits in install mode for the panel to set a key of its own."""

    def obey(command: osdp.Command) -> osdp.Command | None:
        return None if isinstance(command, commands.Keyset) else _obey(command)

    with closing(SerialPort(settings)) as port:
        info = osdp.PDInfo(settings.address, port, flags=[osdp.LibFlag.InstallMode], baud_rate=settings.baud)
        device = osdp.PeripheralDevice(info, _CAPABILITIES, QUIET, obey)
        give_up_at = time.monotonic() + seconds
        while time.monotonic() < give_up_at:
            port.wait_or_raise()
            device.ctx.refresh()
            if isinstance(command := device.get_command(timeout=-1), commands.Keyset):
                return command.data
    raise UserError("The panel set no key", "Start pairing at the panel, and check the cable, address and baud.")
