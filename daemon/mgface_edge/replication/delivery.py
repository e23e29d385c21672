"""Whether the owner's pages get through. Over its limit on size, a broker hangs up or drops a message in silence."""

import logging
import math
import time

from mgface_edge.replication.door_status import OFFLINE_SECONDS

log = logging.getLogger(__name__)

_LOSSES_IN_A_ROW = 2  # one may be an outage


class Delivery:
    def __init__(self) -> None:
        self._largest_bytes = self._losses = 0
        self._stuck_at = -math.inf

    @property
    def is_failing(self) -> bool:
        return self._losses >= _LOSSES_IN_A_ROW or time.monotonic() - self._stuck_at < OFFLINE_SECONDS

    def note_size(self, page_bytes: int) -> None:
        self._largest_bytes = max(self._largest_bytes, page_bytes)

    def note_sent(self, *, taken: bool) -> None:
        if not taken and self._losses + 1 == _LOSSES_IN_A_ROW:
            self._explain()
        self._losses = 0 if taken else self._losses + 1

    def note_stuck_door(self) -> None:
        """It has given up waiting for a page that was sent again."""
        self._explain()
        self._stuck_at = time.monotonic()

    def _explain(self) -> None:
        if not self.is_failing:
            log.error(
                "Pages of people, of up to %d KB, do not reach the doors, and a door that waits for one refuses "
                "everyone. Raise the broker's limit: in mosquitto, max_packet_size and message_size_limit.",
                math.ceil(self._largest_bytes / 1000),
            )
