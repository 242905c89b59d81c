"""Celery. A message carries nothing: it only wakes a worker, which asks SQL what to do.

So a message may be lost or delivered twice, and the broker never sees a user's data.
"""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError

from hingeon.worker.errors import UnavailableError
from hingeon.worker.logs import log
from hingeon.worker.settings import Settings

TASK = "hingeon.work"
QUEUE = "hingeon"

_MOST_MESSAGES = 1_000
_REST_SECONDS = 1.0  # How long not to call a broker that has just failed.


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._resting_until = 0.0
        self.celery = Celery("hingeon", set_as_current=False, fixups=[])
        if settings.broker_url:
            url = settings.broker_url.get_secret_value()
            options: dict[str, Any] = {"socket_connect_timeout": 1, "socket_timeout": 5}
            if url.startswith("rediss:"):  # Left to itself, kombu trusts any certificate.
                self.celery.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
        else:
            url = "sqlite://localhost"
            options = {"path": str(settings.local("broker.db"))}
            self.celery.conf.broker_transport = "hingeon.worker.mailbox:Transport"
        self.celery.conf.update(
            # Unlike broker_url, these are not overridden by another program's CELERY_BROKER_URL.
            broker_read_url=url,
            broker_write_url=url,
            broker_transport_options=options,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,  # As from a Redis that is full, or now a replica.
            task_default_queue=QUEUE,
            task_ignore_result=True,
            # A busy worker then holds no message that an idle one could have.
            task_acks_late=True,
            worker_prefetch_multiplier=1,
            worker_enable_prefetch_count_reduction=False,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_remote_control=False,
        )
        self._sender = self.celery.connection_for_write(
            transport_options={**options, "max_retries": 0}
        ).Pool(limit=8)

    def wake(self, count: int = 1) -> None:
        """Wake up to `count` idle workers. If this fails, their next sweep makes up for it."""
        if time.monotonic() < self._resting_until:
            return
        try:
            with self._line() as connection:
                for _ in range(count):
                    self.celery.send_task(
                        TASK, connection=connection, retry=False, ignore_result=True
                    )
        except UnavailableError as error:
            self._resting_until = time.monotonic() + _REST_SECONDS
            log.warning(str(error))

    def backlog(self) -> int:
        """How many messages wait. Raises `UnavailableError`, and so serves as a health check."""
        with self._line() as connection:
            return int(connection.default_channel.queue_declare(QUEUE).message_count)

    def trim(self) -> None:
        """Drop the messages that pile up while every worker goes from step to step by itself."""
        if self.backlog() > _MOST_MESSAGES:
            with self._line() as connection:
                connection.default_channel.queue_purge(QUEUE)

    @contextmanager
    def _line(self) -> Iterator[Any]:
        with self._sender.acquire(block=True) as connection:
            try:
                yield connection
            except (
                OperationalError,
                *connection.connection_errors,
                *connection.channel_errors,
            ) as error:
                connection.collect()
                raise UnavailableError("broker", error) from error
