"""The driver's connection to a Dask scheduler, with a timeout on every request."""

import asyncio
import logging
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from typing import Any

from distributed import Client

from glovekit.distributed import compat
from glovekit.errors import ClusterError, SettingsError

CONNECT_TIMEOUT_SECONDS = 10.0
POLL_INTERVAL_SECONDS = 0.5
"""The interval at which a waiting driver checks the scheduler and the workers."""

_REQUEST_TIMEOUT_SECONDS = 120.0
_SCHEDULER_LOST_MESSAGE = (
    "The Dask scheduler has stopped responding. Restart the cluster, and continue with `resume=True`."
)

Request = Callable[[Client], Awaitable[Any]]


class Connection:
    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def client(self) -> Client:
        """The client, if it is still connected. Otherwise this raises ClusterError."""
        if not compat.is_connected(self._client):
            raise ClusterError(_SCHEDULER_LOST_MESSAGE)
        return self._client

    def start_request(self, request: Request) -> futures.Future[Any]:
        """Run `request` on the client's event loop, where the client's methods are awaitable and can be abandoned."""
        client = self.client

        async def run_request() -> Any:
            return await request(client)

        return asyncio.run_coroutine_threadsafe(run_request(), compat.get_event_loop(client))

    def call(self, request: Request, extra_seconds: float = 0) -> Any:
        """Return the result of `request`. Unlike `Client.sync`, raise as soon as the client loses its scheduler."""
        response, deadline = self.start_request(request), time.monotonic() + _REQUEST_TIMEOUT_SECONDS + extra_seconds
        try:
            while not futures.wait([response], POLL_INTERVAL_SECONDS).done:
                if not compat.is_connected(self._client) or time.monotonic() > deadline:
                    raise ClusterError(_SCHEDULER_LOST_MESSAGE)
            return response.result()
        except OSError as error:
            raise ClusterError(_SCHEDULER_LOST_MESSAGE) from error
        finally:
            response.cancel()

    @contextmanager
    def register_plugin(self, plugin: compat.JobPlugin) -> Iterator[None]:
        """Keep a scheduler plugin registered inside the block."""
        try:
            self.call(lambda client: client.register_plugin(plugin))
            yield
        finally:
            with suppress(ClusterError):
                removal = self.start_request(lambda client: client.unregister_scheduler_plugin(plugin.name))
                futures.wait([removal], CONNECT_TIMEOUT_SECONDS)
                removal.cancel()


@contextmanager
def connect(address_or_client: object) -> Iterator[Connection]:
    """Connect to the address of a scheduler, or wrap a client, which is left open."""
    with warnings.catch_warnings(), ExitStack() as stack:
        # Versions are checked when workers are validated, and a vocabulary can make a task large.
        warnings.simplefilter("ignore", compat.VersionMismatchWarning)
        warnings.filterwarnings("ignore", "Sending large graph")
        is_address = isinstance(address_or_client, str)
        client = stack.enter_context(_open_client(str(address_or_client))) if is_address else address_or_client
        if not isinstance(client, Client) or client.asynchronous:
            raise SettingsError(
                "`cluster` must be a scheduler's address or a distributed.Client that is not asynchronous, not "
                f"{address_or_client!r:.60}."
            )
        if not compat.is_connected(client):
            raise ClusterError("The Dask client passed as `cluster` is closed. Create a new one.")
        yield Connection(client)


@contextmanager
def _open_client(address: str) -> Iterator[Client]:
    if not address.rpartition(":")[2].isdecimal():
        raise SettingsError(f"`cluster` must be an address with a port, such as tcp://head:8786, not {address!r}.")
    # Dask logs a traceback for each failure that is reported here in one line.
    logger = logging.getLogger("distributed")
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        try:
            client = _create_client(address)
        except Exception as error:
            cause = str(error).rstrip(".") or "another program listens on that port"
            raise ClusterError(
                f"No Dask scheduler responds at {address} ({cause}). Start one with `dask scheduler`, and pass the "
                "address that it prints."
            ) from error
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=CONNECT_TIMEOUT_SECONDS)


def _create_client(address: str) -> Client:
    """Connect on a daemon thread: Dask's timeout excludes the handshake, which another program may never complete."""
    result: futures.Future[Client] = futures.Future()

    def connect_client() -> None:
        try:
            result.set_result(Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False))
        except Exception as error:
            result.set_exception(error)

    Thread(target=connect_client, daemon=True).start()
    return result.result(1.5 * CONNECT_TIMEOUT_SECONDS)
