"""The `tautrace` command. Each subcommand imports its libraries when it runs, so that `--help` answers at once."""

import gc
import importlib
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..io.errors import TautraceError, UsageError
from ..settings.trust import NotApprovedError
from .terminal import err, plain

_COMMANDS = {
    "Start": ("demo", "inspect", "run", "app"),
    "Decide": ("compare", "why", "change", "plan", "estimate"),
    "Take away": ("export", "report", "publish", "sql"),
    "Operate": ("nightly", "approve", "sample", "forget"),
}


def _without_types_of_flags(parameters: list[Any]) -> list[Any]:
    """A flag takes no value, yet Typer's help would show `<bool>` beside it."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types_of_flags(super().get_params(ctx))


cli = typer.Typer(
    cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for _panel, _names in _COMMANDS.items():
    for _name in _names:
        _module = importlib.import_module(f".{_name}", __package__)
        cli.command(_name, cls=_Command, rich_help_panel=_panel)(_module.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tautrace {version('tautrace')}")
        raise typer.Exit


@cli.callback()
def _tautrace(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Which model, harness or prompt makes your agent better, how sure that is, and what it costs."""


def _asking_for_approval() -> None:
    """A command loads its config before it does anything, so it can simply start again."""
    while True:
        try:
            return cli()
        except NotApprovedError as error:
            if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            err.print(plain(error.approval.question), soft_wrap=True)
            try:
                typer.confirm("Approve it, until it or its code changes?", abort=True, err=True)
            except typer.Abort:
                raise UsageError("It was not approved, so nothing was done.") from None
            error.approval.give()


def main() -> None:
    # Our own threads fill the cores and the matrices are small, so idle BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        _asking_for_approval()
    except TautraceError as error:
        for line in (f"Error: {error}", *getattr(error, "__notes__", ())):
            err.print(plain(line), style="red", soft_wrap=True)
        sys.exit(error.exit_code)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # or Python would search every imported object for garbage on its way out


if __name__ == "__main__":
    main()
