"""What Celery must be told before it can be trusted with a broker: for our own workers, and for the connector."""

from __future__ import annotations

import ssl
from typing import Any
from urllib.parse import urlsplit


def time_limits(seconds: int) -> dict[str, Any]:
    """Return transport options for Redis and AMQP, without which a frozen broker blocks its clients for ever."""
    return dict.fromkeys(["socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout"], seconds)


def verified_tls(broker: str) -> dict[str, Any] | bool:
    """Return `broker_use_ssl`. By default Celery sends the password to whoever answers, whatever the certificate."""
    address = urlsplit(broker)
    if address.scheme == "rediss":
        return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    return address.scheme == "amqps" and {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": address.hostname}
