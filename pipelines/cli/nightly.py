"""`tautrace nightly`."""

from pathlib import Path
from typing import Annotated

import typer

from ..io.errors import UsageError
from .options import DEFAULT_STORE, ConfigOption, InputsArgument, StoreOption
from .terminal import out, plain


def command(
    inputs: InputsArgument = None,
    store: StoreOption = DEFAULT_STORE,
    config: ConfigOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The web UI's port.")] = 3000,
    host: Annotated[str, typer.Option(help="The web UI's address. It has a key, but no TLS.")] = "127.0.0.1",
) -> None:
    """Run on a schedule, with Dagster's daemon and web UI, until stopped."""
    from ..config import describe_run, find_config, load_config
    from ..io.files import is_remote

    settings = load_config(config)
    if not inputs and not settings.inputs:
        raise UsageError("Name the logs to read each night, or give `inputs` in the config.")
    for line in describe_run(find_config(config), settings, inputs or settings.inputs):
        out.print(plain(line), soft_wrap=True)
    from ..orchestration.service import serve

    def on_ready(address: str, log: Path) -> None:
        out.print(plain(f"The schedule `{settings.nightly.cron}` ({settings.nightly.timezone}) is running."))
        out.print(plain(f"Dagster is at {address}"), soft_wrap=True)
        out.print(plain(f"Whoever has that address can start runs. The log is {log}. Ctrl-C stops it."), soft_wrap=True)

    located = [given if is_remote(given) else str(Path(given).expanduser().absolute()) for given in inputs or ()]
    serve(store, find_config(config), located, found=config is None, host=host, port=port, on_ready=on_ready)
