"""`nearspan serve`."""

import asyncio
import gc
import os
import signal
import socket
import sys
from ipaddress import ip_address

import uvicorn
from fastapi import FastAPI

from nearspan.service import demo as demo_library
from nearspan.service.api.access import is_loopback
from nearspan.service.api.app import create_app
from nearspan.service.api.service import Service
from nearspan.service.jobs.worker import prepare_process
from nearspan.service.settings import InvalidSetting, Settings
from nearspan.service.storage.records import JobRecord

_UNREAD_SECONDS = 120


def serve(host: str | None = None, port: int | None = None, demo: bool = False) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    settings = Settings.load(host=host, port=port)
    if settings.api_key is None and not is_loopback(settings.host):
        raise InvalidSetting(
            f"Other computers could reach {settings.host!r}, so listening there needs a key. "
            "Set NEARSPAN_API_KEY, or listen on 127.0.0.1."
        )
    with _listen(settings) as listener:
        store = prepare_process(settings)
        server = _Server(create_app(store), settings, demo_library.install(store) if demo else None)
        sys.setswitchinterval(0.001)  # the event loop waits this long for the GIL, for each thread ahead of it
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes these on once it has shut down
            signal.signal(number, lambda *_: os._exit(0))  # which spares waiting for a thread that is compiling
        server.run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    both = settings.host == "::" and socket.has_dualstack_ipv6()
    try:
        listener = socket.create_server(
            (settings.host, settings.port), family=family, backlog=2048, dualstack_ipv6=both
        )
    except OSError as error:
        raise InvalidSetting(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. Choose another by --port."
        ) from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # connections inherit it, so a reply that nobody reads frees its memory
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_SECONDS * 1000)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, app: FastAPI, settings: Settings, demo: JobRecord | None) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                ws="none",
                timeout_keep_alive=75,  # longer than clients and proxies keep theirs, or they meet closed connections
                timeout_graceful_shutdown=settings.shutdown_seconds,
            )
        )
        self._app, self._settings, self._demo = app, settings, demo

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and sockets:
            self._announcing = asyncio.create_task(
                self._announce(self._app.state.service, *sockets[0].getsockname()[:2])
            )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.service.stopping = True
        await super().shutdown(sockets)

    async def _announce(self, service: Service, host: str, port: int) -> None:
        address = ip_address("127.0.0.1" if ip_address(host).is_unspecified else host)
        url = f"http://[{address}]:{port}" if address.version == 6 else f"http://{address}:{port}"
        print(f"nearspan is at {url} (the console), with API docs at {url}/docs", flush=True)
        if self._demo is not None:
            await service.start(self._demo)
        try:
            await asyncio.wait_for(service.ready.wait(), 5)
        except TimeoutError:
            print("Getting ready. The very first start compiles the search, and later ones are quick.", flush=True)
            await service.ready.wait()
        gc.freeze()  # collections then pass over the libraries' objects, and pause requests for far less time
        if self._demo is not None:
            print(demo_library.invitation(url, self._settings.api_key is not None), flush=True)
