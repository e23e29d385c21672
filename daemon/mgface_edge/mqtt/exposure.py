"""Whether anyone on the network can use the broker without a login."""

import ipaddress
import secrets

from mgface_edge.errors import UserError
from mgface_edge.mqtt.connection import BrokerConnection, BrokerLogin
from mgface_edge.mqtt.settings import MqttSettings


def is_open_to_the_network(settings: MqttSettings) -> bool:
    """Connects once with no login, to the door's own listener. It publishes nothing, and tries no other port."""
    anonymous = BrokerLogin(settings.model_copy(update=dict.fromkeys(("username", "password_file", "cert_file"))))
    connection = BrokerConnection(anonymous, f"mgface-check{secrets.token_hex(5)}", None, 0, mqtt5=False)
    try:
        connection.open(lambda *_: None)
    except UserError:
        return False
    finally:
        connection.leave()
    host, port = connection.peer
    return not _is_loopback(host) or _listens_on_the_network(port)


def _listens_on_the_network(port: int) -> bool:
    import psutil

    listeners = (each.laddr for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
    return any(address.port == port and not _is_loopback(address.ip) for address in listeners)


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
