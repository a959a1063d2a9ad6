"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_STORE = Path(".tautrace")

StoreOption = Annotated[Path, typer.Option("--store", metavar="DIR", help="The folder that holds this study.")]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings; ./tautrace.toml is used if it exists.")
]
InputsArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="INPUT...", help="Files, folders, globs or s3:// addresses; else the config's `inputs`."),
]
