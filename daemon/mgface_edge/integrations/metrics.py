"""Counts events, and writes the door's state in Prometheus's text format. No label holds a person."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from mgface_edge.events import AdminUnlock, Decision, Event, LockAnswered, Mode
from mgface_edge.faults import Fault
from mgface_edge.reasons import Reason

_LATENCY_BUCKETS_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 5, 15)
_HEALTH_GAUGES = {
    "people": ("people", 1, "People in the gallery."),
    "frames_per_second": ("frames_per_second", 1, "Frames that the main loop takes."),
    "frame_age_ms": ("frame_age_seconds", 1e-3, "The age of the newest frame, at the last health report."),
    "slowest_frame_ms": ("slowest_frame_seconds", 1e-3, "The longest work on a frame, in the last health report."),
    "temperature_c": ("temperature_celsius", 1, "The board's temperature."),
    "disk_free_mb": ("disk_free_bytes", 1e6, "Free space in the home."),
    "certificate_days": ("certificate_remaining_seconds", 86_400, "Until the broker's certificate files end."),
}


class EventCounters:
    """A subscriber. It needs no library, so a door that nobody scrapes loads none."""

    def __init__(self) -> None:
        self._decisions = Counter(dict.fromkeys(map(str, Reason), 0))
        self._unlocks: Counter[str] = Counter()
        self._lock_answers: Counter[str] = Counter()
        self._latencies, self._latency_sum = [0] * (len(_LATENCY_BUCKETS_SECONDS) + 1), 0.0

    def __call__(self, event: Event) -> None:
        if isinstance(event, Decision):
            self._decisions[event.reason] += 1
            if event.granted:
                self._latencies[bisect_left(_LATENCY_BUCKETS_SECONDS, event.latency_ms / 1000)] += 1
                self._latency_sum += event.latency_ms / 1000
        if isinstance(event, Decision | AdminUnlock) and event.unlock:
            self._unlocks[event.unlock] += 1
        if isinstance(event, LockAnswered):
            self._lock_answers[event.outcome] += 1

    def snapshot(self) -> dict[str, Any]:
        return {
            "decisions": dict(self._decisions),
            "unlocks": dict(self._unlocks),
            "lock_answers": dict(self._lock_answers),
            "latencies": list(self._latencies),
            "latency_sum": self._latency_sum,
        }


def exposition(counters: Mapping[str, Any], health: Mapping[str, Any], doors: Sequence[Mapping[str, Any]]) -> bytes:
    """Each of `doors` has a name, a state, a mode, faults, alarms and changes_behind."""
    from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

    class Snapshot:
        def collect(self) -> list[Any]:
            return [*_event_families(counters), *_state_families(health, doors)]

    registry = CollectorRegistry()
    ProcessCollector(namespace="mgface", registry=registry)
    registry.register(Snapshot())
    return generate_latest(registry)


def _event_families(counters: Mapping[str, Any]) -> Iterator[Any]:
    from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

    for name, label, text in (
        ("decisions", "reason", "Decisions at this door."),
        ("unlocks", "outcome", "Unlocks that were due at this door."),
        ("lock_answers", "outcome", "What the lock or the panel answered."),
    ):
        family = CounterMetricFamily(f"mgface_{name}", text, labels=[label])
        for value, count in counters[name].items():
            family.add_metric([value], count)
        yield family
    buckets = list(zip([*map(str, _LATENCY_BUCKETS_SECONDS), "+Inf"], accumulate(counters["latencies"]), strict=True))
    text = "From a face's first frame, or a badge, to the grant."
    yield HistogramMetricFamily("mgface_grant_latency_seconds", text, buckets, counters["latency_sum"])


def _state_families(health: Mapping[str, Any], doors: Sequence[Mapping[str, Any]]) -> Iterator[Any]:
    from prometheus_client.core import GaugeMetricFamily

    def gauge(name: str, text: str, labels: list[str], values: Mapping[Any, float]) -> Any:
        family = GaugeMetricFamily(f"mgface_{name}", text, labels=labels)
        for label_values, value in values.items():
            family.add_metric(label_values, value)
        return family

    for key, (name, scale, text) in _HEALTH_GAUGES.items():
        if health.get(key) is not None:
            yield gauge(name, text, [], {(): health[key] * scale})
    faults = {(code,): code in health["faults"] for code in map(str, Fault)}
    yield gauge("fault", "1 while this board has the fault.", ["fault"], faults)
    online = {(door["name"],): door["state"] == "online" for door in doors if door["state"] != "invited"}
    yield gauge("door_online", "1 while the door is heard from.", ["door"], online)
    modes = {(door["name"], mode): door["mode"] == mode for door in doors if door["mode"] for mode in map(str, Mode)}
    yield gauge("door_mode", "1 for the door's mode.", ["door", "mode"], modes)
    for kind in ("fault", "alarm"):
        present = {(door["name"], str(code)): 1 for door in doors for code in door[f"{kind}s"]}
        yield gauge(f"door_{kind}", f"Present while the door has the {kind}.", ["door", kind], present)
    behind = {(door["name"],): door["changes_behind"] for door in doors if door["changes_behind"] is not None}
    yield gauge("door_changes_behind", "The owner's changes that the door lacks.", ["door"], behind)
