"""Who may do what."""

import re
from hmac import compare_digest
from ipaddress import ip_address

from nearspan.service.api.errors import Forbidden, Unauthorized
from nearspan.service.settings import Settings

_READING_POSTS = re.compile(r"/v1/(datasets/[^/]+/(query/[^/]+|select)|solve/[^/]+|preview|excerpt)")
_BUILD = re.compile(r"/v1/datasets/[^/]+/indexes")
_HOST = re.compile(r"\[(.+)\](?::\d+)?|([^:]+)(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_protected(path: str) -> bool:
    return path.startswith(("/v1", "/metrics"))


def _only_reads(method: str, path: str, query: bytes) -> bool:
    is_estimate = query == b"dry_run=true" and _BUILD.fullmatch(path)  # exactly, so that the route reads it alike
    return method == "GET" or (method == "POST" and bool(is_estimate or _READING_POSTS.fullmatch(path)))


class Access:
    def __init__(self, settings: Settings) -> None:
        self._key, self._read_only_key = (
            None if key is None else key.get_secret_value().strip().encode()
            for key in (settings.api_key, settings.read_only_key)
        )
        self._local_host = b"localhost"  # the last that passed, since nearly every request has the same

    def check(self, method: str, path: str, query: bytes, headers: dict[bytes, bytes]) -> None:
        """Raise `Unauthorized` or `Forbidden` unless the request may go on."""
        if self._key is None:
            self._check_local(path, headers)
        elif is_protected(path):
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            token = token.strip()
            if scheme.lower() != b"bearer" or not token:
                raise Unauthorized("This server needs a key. Send it in the header Authorization: Bearer KEY.")
            if compare_digest(token, self._key):
                return
            if self._read_only_key is None or not compare_digest(token, self._read_only_key):
                raise Unauthorized("The key is wrong. Send the server's NEARSPAN_API_KEY as the bearer token.")
            if not _only_reads(method, path, query):
                raise Forbidden("This key may only read and query. Changes need the server's NEARSPAN_API_KEY.")

    def _check_local(self, path: str, headers: dict[bytes, bytes]) -> None:
        """With no key, all that stands between a web page and this server is what browsers say about the request.

        Host gives away a page whose own name was pointed at this computer; Origin and Sec-Fetch-Site, the rest.
        """
        host = headers.get(b"host", b"")
        if host != self._local_host:
            name = _HOST.fullmatch(host.decode("latin-1"))
            if name is None or not is_loopback(name[1] or name[2]):
                raise Forbidden(
                    "Without a key, this server answers only to the Host localhost or a loopback address. "
                    "To reach it by another name, set NEARSPAN_API_KEY."
                )
            self._local_host = host
        foreign = headers.get(b"origin") not in (None, b"http://" + host)
        if foreign or (is_protected(path) and headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")):
            raise Forbidden("A web page from another Origin may not use this server. Use its own console, at /.")
