"""What the system has asked of the daemon. A handler only takes note; the main loop acts."""

import signal


class Signals:
    def __init__(self) -> None:
        self.stop = self.reload = False
        for number, wish in ((signal.SIGTERM, "stop"), (signal.SIGINT, "stop"), (signal.SIGHUP, "reload")):
            signal.signal(number, lambda *_, wish=wish: setattr(self, wish, True))
