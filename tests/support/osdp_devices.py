"""libosdp as a reader or a panel, on the far end of a pty."""

import os
import tty
from contextlib import ExitStack, suppress

import osdp

from mgface_edge.hardware.cards import card_format
from support.waiting import wait_for

KEY = bytes(range(16))
ADDRESS = 1


class Cable(osdp.Channel):
    """`path` names our end, as a link, so that `unplug` and `plug` act like a USB adapter."""

    def __init__(self, path):
        self.path = path
        self.connected = True
        self.loses = lambda packet: False
        """Which packets from our end never arrive."""
        self.plug()

    def plug(self):
        self._far, self._near = os.openpty()
        tty.setraw(self._near)
        os.set_blocking(self._far, False)
        self.path.symlink_to(os.ttyname(self._near))

    def unplug(self):
        far, self._far = self._far, -1
        self.path.unlink()
        os.close(far)
        os.close(self._near)

    def read(self, max_bytes):
        with suppress(OSError):
            packet = os.read(self._far, max_bytes)
            return packet if self.connected and not self.loses(packet) else b""
        return b""

    def write(self, buf):
        with suppress(OSError):
            os.write(self._far, buf if self.connected else b"")
        return len(buf)

    def flush(self):
        self.read(4096)


class _FarEnd(ExitStack):
    def __init__(self, folder, name, key):
        super().__init__()
        self.cable, self.key, self.key_file = Cable(folder / name), key, folder / f"{name}.key"
        self.key_file.write_text(KEY.hex())
        self.callback(self.cable.unplug)
        self.callback(lambda: self.device.stop())
        self.device = self._start()

    @property
    def settings(self):
        return {"protocol": "osdp", "port": str(self.cable.path), "address": ADDRESS, "key_file": str(self.key_file)}

    def toml(self, heading):
        return heading + "\n" + "".join(f"{key} = {value!r}\n" for key, value in self.settings.items())

    def restart(self):
        self.device.stop()
        self.device = self._start()


class FarReader(_FarEnd):
    """With no key it speaks plain text, or is in install mode if `new`."""

    def __init__(self, folder, key=KEY, new=False):
        self.commands, self._new = [], new
        super().__init__(folder, "reader", key)

    def _start(self):
        flags = [osdp.LibFlag.EnforceSecure] if self.key else [osdp.LibFlag.InstallMode] * self._new
        capabilities = osdp.PDCapabilities([(osdp.Capability.LEDControl, 4, 1), (osdp.Capability.AudibleControl, 2, 1)])
        info = osdp.PDInfo(ADDRESS, self.cable, self.key, flags=flags)
        device = osdp.PeripheralDevice(info, capabilities, osdp.LogLevel.Emergency, self.commands.append)
        device.start()
        return device

    def show(self, badge):
        self.show_bits(card_format("26", None).encode(badge))

    def show_bits(self, bits):
        data = bytes(int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8))
        assert self.device.submit_event(osdp.events.CardRead(data=data, bits=len(bits)))

    def press(self, keys):
        for key in keys.replace("#", "\r").replace("*", "\x7f"):
            assert self.device.submit_event(osdp.events.KeyPress(data=key.encode()))

    @property
    def lights(self):
        return [command.temporary.on_color.name for command in self.commands if isinstance(command, osdp.commands.LED)]


class FarPanel(_FarEnd):
    """`cards` holds the bits of each card. `answer` is the colour that it shows for one, if any."""

    def __init__(self, folder, key=KEY, pairs=False):
        self.cards, self.answer, self._pairs = [], None, pairs
        self.on_card = self.cards.append
        super().__init__(folder, "panel", key)

    def _start(self):
        flags = [osdp.LibFlag.EnforceSecure] if self.key and not self._pairs else []
        info = osdp.PDInfo(ADDRESS, self.cable, self.key, flags=flags)
        device = osdp.ControlPanel([info], osdp.LogLevel.Emergency, self._hear)
        device.start()
        return device

    def connect(self):
        """libosdp waits five minutes after a failure, so start it again until it is answered."""
        wait_for(lambda: self.device.online_wait(ADDRESS, 3) or self.restart(), "the panel's first answer")

    def revive(self):
        if not self.device.is_online(ADDRESS):
            self.restart()
            self.connect()

    def _hear(self, address, event):
        if isinstance(event, osdp.events.CardRead):
            self.on_card("".join(f"{byte:08b}" for byte in event.data)[: event.bits])
            if self.answer:
                light = osdp.commands.TemporaryLEDParams(on_color=osdp.LEDColor[self.answer], on_count=5, timer_count=5)
                self.device.submit_command(address, osdp.commands.LED(temporary=light))
        return 0
