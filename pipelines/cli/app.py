"""`tautrace app`."""

import gc
import socket
import sys
import tomllib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from ..io.errors import TautraceError, UsageError
from .demo import DEMO_STORE
from .memory import keep_freed_arrays, tune_memory
from .options import DEFAULT_STORE, ConfigOption, StoreOption
from .terminal import err, out, plain

_LOOPBACK = "127.0.0.1"
_PORTS = range(8501, 8601)


def command(
    store: StoreOption = DEFAULT_STORE,
    config: ConfigOption = None,
    port: Annotated[
        int | None, typer.Option(metavar="PORT", min=1, max=65535, help="By default, the first free one from 8501.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the app in a browser, when run from a terminal.")] = True,
    hide_transcripts: Annotated[bool, typer.Option("--hide-transcripts", help="Show no text from the logs.")] = False,
    public_name: Annotated[
        str | None, typer.Option(metavar="HOST", help="The host name of a login proxy in front of the app.")
    ] = None,
) -> None:
    """Explore the results in a browser. The app listens on this machine only, and asks other accounts for its key."""
    tune_memory()
    keep_freed_arrays()
    from starlette.middleware import Middleware
    from streamlit import App, cli_util, net_util

    from ...models.estimator.intervals import load_statsmodels
    from ..config import shows_transcripts
    from ..io.access import LOOPBACK_NAMES, Access, KeyCheck
    from ..outputs.explorer import explorer_for
    from ..store.folder import StoreFolder
    from ..store.keys import server_key
    from ..store.snapshot import list_runs

    public_name = host_of(public_name) if public_name else None
    hidden = hide_transcripts or not shows_transcripts(config)
    if runs := list_runs(store):
        explorer_for(store, runs[0])
        load_statsmodels()  # while the sessions are read
    else:
        demo = f"`tautrace app --store {DEMO_STORE}`" if list_runs(DEMO_STORE) else "`tautrace demo`"
        hint = f"Nothing is published in {store} yet; the app will show the first `tautrace run`. For the demo: {demo}."
        err.print(plain(hint), soft_wrap=True)
    # To judge a connection from an unknown origin, Streamlit would ask an outside service for this machine's address.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None
    port = _free_port(port)
    root = f"http://{_LOOPBACK}:{port}"
    access = Access(server_key(StoreFolder(store), "app"), "tautrace app", open_paths=["/_stcore/health"])

    @asynccontextmanager
    async def announced(_: object) -> AsyncIterator[None]:
        out.print(plain(f"The app is at {access.address(root)}"), soft_wrap=True)
        out.print("That address holds its key, which lets a browser in. Ctrl-C stops it.", soft_wrap=True)
        if public_name:
            out.print(plain(f"The proxy for {public_name} has to send `Authorization: Bearer KEY`."), soft_wrap=True)
        if browser and sys.stdout.isatty():
            cli_util.open_browser(access.address_for_one_visit(root))
        yield

    app = files("tautrace.app.server")
    server = {
        "address": _LOOPBACK,
        "port": port,
        # A page elsewhere on the web could otherwise reach the app by pointing its own name at this machine.
        "allowedHosts": [*LOOPBACK_NAMES, *filter(None, [public_name])],
        "corsAllowedOrigins": [f"https://{public_name}"] if public_name else [],
    }
    options = [*_dotted(tomllib.loads(app.joinpath("streamlit.toml").read_text("utf-8"))), *_dotted({"server": server})]
    sys.argv = [str(app.joinpath("entry.py")), str(store), "hide" if hidden else "show"]
    gc.freeze()  # Streamlit collects garbage after every page, and need not look through the libraries each time
    with suppress(KeyboardInterrupt):
        # Options that are given here win over any Streamlit config that the user has for other apps.
        App(sys.argv[0], lifespan=announced, middleware=[Middleware(KeyCheck, access)]).run(config=dict(options))


def host_of(address: str) -> str:
    """The name alone, as Streamlit would refuse every connection if given a scheme or a port with it."""
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.hostname and not parts.path.strip("/") and "*" not in parts.hostname:
            return parts.hostname
    raise UsageError(f"--public-name takes one host name with no path, such as agents.example.com, not {address!r}.")


def _dotted(options: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        yield from _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else [(f"{prefix}{name}", value)]


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else _PORTS:
        try:
            socket.create_server((_LOOPBACK, port)).close()
        except OSError:
            continue
        return port
    if wanted:
        raise UsageError(f"Port {wanted} is in use or not allowed. Choose another with --port, or leave it out.")
    raise TautraceError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free. Name one with --port.")
