"""The connection to the broker, against real mosquitto: both versions of MQTT, size limits, and a broker that hangs."""

import gc
import signal
import tracemalloc
from contextlib import nullcontext

import psutil
import pytest

from mgface_edge.hardware.open_broker import open_broker_warning
from mgface_edge.hardware.settings import DoorSections
from mgface_edge.mqtt.client import MqttClient
from mgface_edge.mqtt.settings import MqttSettings
from support.broker import Mosquitto, free_port
from support.stall import OlderBroker
from support.waiting import wait_for


def door_client(url, **settings):
    return MqttClient(MqttSettings(broker=url, **settings), "door", "door/status")


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_an_oversize_retained_message_is_never_held(broker, caplog, version):
    sender, heard = broker.listen("nothing"), []
    sender.publish("big", bytes(30_000_000), retain=True)
    with nullcontext(broker) if version == "5" else OlderBroker(broker.port) as server:
        client = door_client(server.url)
        for topic in ("big", "small"):
            client.subscribe(topic, lambda message: heard.append(message.payload))
        tracemalloc.start()
        try:
            with client:
                assert client.wait_connected(60) and client.is_alive(60)
                sender.publish("small", "hello")
                assert wait_for(lambda: heard) == [b"hello"]
                assert client.connections == 1
            assert tracemalloc.get_traced_memory()[1] < 5_000_000
        finally:
            tracemalloc.stop()
    assert f"as door (p{5 if version == '5' else 2}, c1" in broker.log_path.read_text()
    assert ("over the limit of 4096 bytes" in caplog.text) == (version == "3.1.1"), "in MQTT 5 the broker drops it"


def test_a_hung_broker_is_a_fault_and_nothing_is_kept_for_its_return(broker):
    heard, client = [], door_client(broker.url, keepalive_seconds=5)
    client.subscribe("command", heard.append)
    with client:
        wait_for(lambda: client.is_alive())
        broker.process.send_signal(signal.SIGSTOP)
        assert wait_for(client.faults) == ["broker_offline"]
        assert "stopped answering" in str(wait_for(lambda: client.trouble))
        assert not client.publish("command", "late", qos=1)
        broker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: client.is_alive())
        broker.listen().wait_latest("door/status", "online")
    assert (heard, client.faults()) == ([], []), "a door that was stopped is not broker_offline"
    assert "c0" not in broker.log_path.read_text(), "every session is clean"


def test_a_broker_that_is_away_costs_no_descriptors(monkeypatch):
    monkeypatch.setattr("mgface_edge.mqtt.client._RETRY_SECONDS", 0.005)
    attempts, before = [], psutil.Process().num_fds()
    client = door_client(f"mqtt://127.0.0.1:{free_port()}")
    client._complain = lambda _: attempts.append(psutil.Process().num_fds())
    gc.disable()
    try:
        with client:
            wait_for(lambda: len(attempts) > 60)
    finally:
        gc.enable()
    assert min(attempts[-10:]) < before + 20


@pytest.mark.parametrize(
    ("address", "anonymous", "preset", "warned"),
    [
        ("0.0.0.0", "true", "tasmota", True),
        ("0.0.0.0", "false", "tasmota", False),
        ("127.0.0.1", "true", "tasmota", False),
        ("0.0.0.0", "true", "signed", False),
    ],
)
def test_an_unsigned_lock_on_an_open_broker_is_named(needs_mosquitto, tmp_path, address, anonymous, preset, warned):
    with Mosquitto(tmp_path, f"listener {{port}} {address}\nallow_anonymous {anonymous}\n") as broker:
        lock = {"preset": preset} | ({"topic": "strike"} if preset == "tasmota" else {})
        config = DoorSections(mqtt={"broker": broker.url, "username": "kiosk"}, lock=lock)
        assert bool(open_broker_warning(config)) == warned
