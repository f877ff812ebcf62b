"""Asks a Prometheus server. No credential reaches another address, or any message."""

import base64
import os
import re
import time
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import SplitResult, unquote, urlencode, urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pydantic import TypeAdapter, ValidationError

from fleetplan.errors import InputError, Problem
from fleetplan.inputs.text import LARGEST_TEXT_BYTES
from fleetplan.metrics.answers import Answer
from fleetplan.units import MIB

Data = TypeVar("Data")

TOKEN_VARIABLE = "PROMETHEUS_TOKEN"
GREETING_TIMEOUT_S = 5  # for a first, trivial query
QUERY_TIMEOUT_S = 130  # Prometheus itself gives up after two minutes, and says so.
LONGEST_MESSAGE = 300  # characters of the server's own that are repeated
URL_FIX = "give the address that /api/v1/query is under, such as http://localhost:9090"
_PAGE = re.compile(r"(/api/v1(/query(_range)?)?|/graph|/query)?/*$")


class Prometheus:
    def __init__(self, url: str) -> None:
        """Fails within seconds unless a Prometheus answers there."""
        parts = _checked_url(url)
        self.origin = _origin(parts)
        self.notes: list[str] = []
        self._api = f"{self.origin}{_PAGE.sub('', parts.path, count=1)}/api/v1/"
        self._authorization, self._secrets = _credentials(parts)
        self._opener = build_opener(_SameOriginRedirects)
        self.ask("query", {"query": "1+1"}, dict, GREETING_TIMEOUT_S)

    def ask(
        self, path: str, form: dict[str, Any], kind: type[Data], timeout_s: float = QUERY_TIMEOUT_S
    ) -> Data:
        # Thanos would otherwise answer without the stores that are down.
        query = urlencode(form | {"partial_response": "false"})
        status, body = self._fetch(f"{self._api}{path}?{query}", timeout_s)
        try:
            answer = Answer.model_validate_json(body)
            if answer.status == "success":
                self.notes += map(self._redacted, answer.notes)
                return TypeAdapter(kind).validate_python(answer.data)
        except ValidationError:
            raise self._not_prometheus(status) from None
        fix = "ask for less, with --match or a shorter --since"
        raise self.error(f"refused a query: {self._redacted(answer.error)}", fix)

    def error(self, message: str, fix: str) -> InputError:
        return InputError(Problem(f"{self.origin} {message}", field="--prometheus", fix=fix))

    def _fetch(self, url: str, timeout_s: float) -> tuple[int, bytes]:
        request = Request(url, headers=self._authorization | {"Accept": "application/json"})
        deadline_s = time.monotonic() + timeout_s
        try:
            with self._open(request, timeout_s) as response:
                self._require_access(response)
                return response.status, self._read(response, deadline_s)
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", None) or error
            if isinstance(cause, TimeoutError):
                message = f"did not answer within {timeout_s:g} s"
            else:
                message = f"cannot be reached: {self._redacted(str(cause))}"
            raise self.error(message, "check the address, and that the server is up") from None

    def _open(self, request: Request, timeout_s: float) -> Any:
        """Prometheus explains a refusal in the body, so an HTTP error is a response too."""
        try:
            return self._opener.open(request, timeout=timeout_s)
        except HTTPError as response:
            return response

    def _require_access(self, response: HTTPResponse) -> None:
        fix = f"set {TOKEN_VARIABLE} to a token that may query it"
        if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            what = "refuses the credentials" if self._authorization else "wants credentials"
            raise self.error(f"{what} (HTTP {response.status})", fix)
        if HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.BAD_REQUEST:
            target = _origin(urlsplit(urljoin(self.origin, response.headers["Location"])))
            message = f"redirects to {self._redacted(target)}, which is not followed"
            raise self.error(message, f"if that is Prometheus, give its address; if a login, {fix}")

    def _read(self, response: HTTPResponse, deadline_s: float) -> bytes:
        """Read in pieces, since a socket's timeout never ends an answer that trickles."""
        body = bytearray()
        while piece := response.read1(MIB):
            body += piece
            if time.monotonic() > deadline_s:
                raise TimeoutError
            if len(body) > LARGEST_TEXT_BYTES:
                message = f"answers with more than the limit of {LARGEST_TEXT_BYTES // MIB} MiB"
                raise self.error(message, "ask for less with --match, or leave out --by")
        return bytes(body)

    def _not_prometheus(self, status: int) -> InputError:
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            return self.error(f"is down or too busy (HTTP {status})", "try again later")
        return self.error(f"does not answer as Prometheus does (HTTP {status})", URL_FIX)

    def _redacted(self, text: str) -> str:
        """The server's own words, cut short and with no secret, since a proxy may echo headers."""
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text[:LONGEST_MESSAGE]


class _SameOriginRedirects(HTTPRedirectHandler):
    def redirect_request(self, request: Request, *answer: Any) -> Request | None:
        if _origin(urlsplit(answer[-1])) != _origin(urlsplit(request.full_url)):
            return None
        return super().redirect_request(request, *answer)


def _origin(parts: SplitResult) -> str:
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def _checked_url(url: str) -> SplitResult:
    """No message repeats the address, since a mistyped one may have its password anywhere."""
    try:
        parts = urlsplit(url.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or "@" in parts.path + parts.fragment or re.search(r"[^!-~]", parts.path):
        fix = f"{URL_FIX}. In a password, write / as %2F, ? as %3F and # as %23"
        raise _bad_input("is not an address that starts with http:// or https://", fix)
    if parts.query:
        raise _bad_input("has a query after its ?", f"{URL_FIX}, and choose series with --match")
    return parts


def _credentials(parts: SplitResult) -> tuple[dict[str, str], list[str]]:
    """The header, and the texts that no message may hold."""
    if parts.username or parts.password:
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        basic = base64.b64encode(f"{user}:{password}".encode()).decode()
        return {"Authorization": f"Basic {basic}"}, [basic, password or user]
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip().removeprefix("Bearer ")):
        return {}, []
    if re.search(r"[^!-~]", token):
        message = "holds a space, a line break or another character that no token has"
        raise InputError(Problem(message, field=TOKEN_VARIABLE, fix="set it to the token alone"))
    return {"Authorization": f"Bearer {token}"}, [token]


def _bad_input(message: str, fix: str) -> InputError:
    return InputError(Problem(message, field="--prometheus", fix=fix))
