"""Dagster's web server, behind the store's key. Its UI shows the logs' paths, and starts runs as the store's owner."""

import os

from ..io.access import KEY_VARIABLE, Access, KeyCheck


def access_with(key: str) -> Access:
    return Access(key, "tautrace nightly", open_paths=["/server_info"])


def main() -> None:
    from dagster_webserver import cli
    from dagster_webserver.webserver import DagsterWebserver
    from starlette.middleware import Middleware

    # Dagster's command takes no middleware, so its server's list is lengthened.
    check, own = Middleware(KeyCheck, access_with(os.environ[KEY_VARIABLE])), DagsterWebserver.build_middleware
    DagsterWebserver.build_middleware = lambda self: [check, *own(self)]
    cli.main()


if __name__ == "__main__":
    main()
