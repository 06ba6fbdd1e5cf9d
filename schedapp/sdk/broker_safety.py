"""What Celery must be told before it can be trusted with a broker: for our own workers, and for the connector."""

from __future__ import annotations

import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

from celery import Celery
from kombu.utils.url import parse_ssl_cert_reqs


class SeparateApp(Celery):  # type: ignore[misc]
    """It uses only the addresses that it is given. A plain app would prefer a project's CELERY_ variables."""

    def __init__(self, broker: str, backend: str | None, timeout: int, **transport_options: Any) -> None:
        self._broker, broker_tls = _verified_tls(broker)
        self.backend_cls, backend_tls = _verified_tls(backend or "disabled")
        # Celery's Django fix-up would close the database connection around each task.
        super().__init__("schedapp", loader="app", set_as_current=False, fixups=[], config_source={"broker_url": ""})
        # Without these, a frozen broker blocks its clients for ever.
        limits = dict.fromkeys(["socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout"], timeout)
        self.conf.update(
            broker_url=self._broker,
            broker_transport_options=limits | transport_options,
            broker_use_ssl=broker_tls,
            redis_backend_use_ssl=backend_tls,
            redis_socket_timeout=timeout,
            redis_socket_connect_timeout=timeout,
        )

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(url or self._broker, **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(url or self._broker, **options)


def _verified_tls(url: str) -> tuple[str, dict[str, Any] | None]:
    """Return the address without its `ssl_` keys, and TLS options that hold them and verify the certificate.

    By default Celery sends the password to whoever answers. With keys in the address, it drops all other options.
    """
    if not url.startswith(("rediss://", "amqps://")):
        return url, None
    start, _, query = url.partition("?")
    given = dict(pair.split("=", 1) for pair in query.split("&") if pair.startswith("ssl_") and "=" in pair)
    others = "&".join(pair for pair in query.split("&") if pair.partition("=")[0] not in given)
    tls: dict[str, Any] = {key: unquote(value) for key, value in given.items()}
    needed = tls["ssl_cert_reqs"] = parse_ssl_cert_reqs(tls.get("ssl_cert_reqs", "required"))
    checks_name = tls.pop("ssl_check_hostname", "").lower() != "false" and needed != ssl.CERT_NONE
    if url.startswith("rediss"):
        tls["ssl_check_hostname"] = checks_name
    else:
        tls = {key.removeprefix("ssl_"): value for key, value in tls.items()}
        tls |= {"server_hostname": urlsplit(url).hostname} if checks_name else {}
    return f"{start}?{others}" if others else start, tls
