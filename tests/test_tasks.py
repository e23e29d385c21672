"""Background jobs, the event bus and the control socket go on after a fault, and say so."""

import threading

import pytest

from mgface_edge import control, tasks
from mgface_edge.errors import UserError
from mgface_edge.events import BellRang, EventBus
from support.waiting import wait_for


def test_a_job_that_fails_is_logged_once_run_again_and_named(caplog):
    runs = []

    def job():
        runs.append(None)
        if len(runs) < 4:
            raise OSError("the pin can't be read")

    with tasks.every(0.01, job, "contact"):
        wait_for(lambda: len(runs) > 4)
        assert "contact" in tasks.failing()
    assert ["can't be read" in message for message in caplog.messages] == [True]


def test_a_stuck_or_broken_subscriber_holds_up_nobody():
    bus, release, heard, failed = EventBus(), threading.Event(), [], []

    def broken(event):
        failed.append(event)
        raise ValueError

    with bus.subscribed("stuck", lambda _: release.wait()), bus.subscribed("broken", broken):
        with bus.subscribed("sound", heard.append):
            for _ in range(3):
                bus.publish(BellRang())
        assert len(heard) == 3
        release.set()
    assert len(failed) == 3


def test_the_socket_tells_a_failure_from_an_unknown_request_and_logs_it(tmp_path, caplog):
    with control.serve(tmp_path, {"status": lambda: {}["mode"]}):
        with pytest.raises(UserError, match=r"failed at this request.*mode"):
            control.ask(tmp_path, "status")
        for request, arguments in (("statos", {}), ("status", {"colour": 1})):
            with pytest.raises(UserError, match="does not know"):
                control.ask(tmp_path, request, **arguments)
    assert caplog.messages == ["A request failed"]


def test_a_daemon_that_cannot_make_its_socket_file_is_still_reached(tmp_path):
    (tmp_path / "control.sock").mkdir()
    with control.serve(tmp_path, {"status": lambda: {"running": True}}):
        assert control.ask(tmp_path, "status") == {"running": True}
    with pytest.raises(control.NotRunning):
        control.ask(tmp_path, "status")
