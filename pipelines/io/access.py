"""Keeping a local web server to its owner and those who hold its key. Every account can reach a port on loopback."""

import hashlib
import os
import secrets
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, urlencode, urlsplit

from markupsafe import Markup
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

KEY_VARIABLE = "TAUTRACE_KEY"
_PARAMETER = "key"
LOOPBACK_NAMES = ("localhost", "127.0.0.1")
_REMEMBERED_SECONDS = 365 * 86_400
_UNSEEN = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
_PAGE = Markup("""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>tautrace needs its key</title><link rel="icon" href="data:,">
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 34em; margin: 15vh auto; padding: 0 1em">
<h1>{heading}</h1>
<p>Open the address that <code>{command}</code> printed when it started, or paste that address or its key here.
This browser will remember it.</p>
<form>{kept}<input name="key" type="password" aria-label="Key" style="font: inherit" required autofocus>
<button style="font: inherit">Open</button></form>
<p>A proxy that checks logins lets its visitors in by sending <code>Authorization: Bearer KEY</code>.</p>
</html>""")
_KEPT = Markup('<input type="hidden" name="{}" value="{}">')


@dataclass
class Access:
    key: str
    command: str  # the one that prints the key
    open_paths: Collection[str] = ()  # those that say only whether the server is up
    _tickets: set[str] = field(default_factory=set)

    @property
    def cookie(self) -> tuple[str, str]:
        """Browsers share cookies among a host's ports, so each key has a name of its own."""
        digest = hashlib.sha256(self.key.encode()).hexdigest()
        return f"tautrace-{digest[:12]}", digest[12:]

    def address(self, root: str) -> str:
        return f"{root}/?{urlencode({_PARAMETER: self.key})}"

    def address_for_one_visit(self, root: str) -> str:
        """For a browser's command line, which other accounts can read."""
        self._tickets.add(ticket := secrets.token_hex(24))
        return f"{root}/?{_PARAMETER}={ticket}"

    def accepts(self, given: str) -> bool:
        given = given.strip()
        if given in self._tickets:
            self._tickets.remove(given)
            return True
        return _same(given, self.key) or _same(given.rpartition("/")[2], self.address("")[1:])

    def admits(self, visit: HTTPConnection) -> bool:
        scheme, _, bearer = visit.headers.get("authorization", "").partition(" ")
        if visit.scope["path"] in self.open_paths or (scheme.lower() == "bearer" and _same(bearer.strip(), self.key)):
            return True
        name, value = self.cookie
        return _same(visit.cookies.get(name, ""), value) and _is_from_own_page(visit)


class KeyCheck:
    """ASGI middleware, before every page, socket and download."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.app if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope)))(scope, receive, send)

    def _answer(self, visit: HTTPConnection) -> ASGIApp:
        access = self.access
        is_admitted = access.admits(visit)
        is_owner = not is_admitted and _is_owner(visit)
        if visit.scope["type"] == "websocket":
            return self.app if is_admitted or is_owner else WebSocketClose()
        given = visit.query_params.get(_PARAMETER)
        rest = [(name, value) for name, value in visit.query_params.multi_items() if name != _PARAMETER]
        is_right = given is not None and access.accepts(given)
        if not (is_right or is_admitted or is_owner):
            return self._refusal(rest, tried=given is not None)
        if given is None:
            return self._remembering if is_owner else self.app
        # The key leaves the address, so that a view can be shared without it.
        onward = f"/{quote(visit.scope['path'].lstrip('/'))}{'?' * bool(rest)}{urlencode(rest)}"
        response = RedirectResponse(onward, 303, _UNSEEN)
        return self._with_cookie(response) if is_right else response

    def _with_cookie(self, response: Response) -> Response:
        response.set_cookie(*self.access.cookie, max_age=_REMEMBERED_SECONDS, httponly=True, samesite="lax")
        return response

    async def _remembering(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Finding the owner again for each of a page's files would slow it."""

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), self._with_cookie(Response()).raw_headers[-1]]
            await send(message)

        await self.app(scope, receive, sending)

    def _refusal(self, parameters: list[tuple[str, str]], *, tried: bool) -> Response:
        page = _PAGE.format(
            heading="That is not the key" if tried else "This page needs its key",
            command=self.access.command,
            kept=Markup().join(_KEPT.format(*parameter) for parameter in parameters),
        )
        return HTMLResponse(str(page), 403, _UNSEEN)


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode(errors="replace"))


def _is_owner(visit: HTTPConnection) -> bool:
    """Whether the server's own account opened the connection. Only Linux tells."""
    # With that header, `client` is whatever the sender says. Under another name, the page may be anyone's.
    if "x-forwarded-for" in visit.headers or visit.url.hostname not in LOOPBACK_NAMES or not _is_from_own_page(visit):
        return False
    ends = (visit.scope.get("client"), visit.scope.get("server"))
    if not all(end and end[0] == "127.0.0.1" for end in ends):
        return False
    address = int.from_bytes(bytes([127, 0, 0, 1]), sys.byteorder)
    established = " ".join([*(f"{address:08X}:{end[1]:04X}" for end in ends if end), "01"])
    with suppress(OSError), open("/proc/net/tcp") as sockets:
        return any(line.split()[7] == str(os.geteuid()) for line in sockets if established in line)
    return False


def _is_from_own_page(visit: HTTPConnection) -> bool:
    """A browser also sends the cookie for a page on another port. A proxy may have dropped the port from `Host`."""
    if (origin := visit.headers.get("origin")) is None:
        return True
    try:
        page = urlsplit(origin)
    except ValueError:
        return False
    return visit.headers.get("host", "") in (page.netloc, page.hostname)
