"""Getting a public page, directly or through a proxy, and never one at a private address.

A direct connection is checked as its socket opens, so no redirect or change of address gets
past it. A proxy looks the name up itself, and with fake-IP DNS nobody else can. There the name
is checked as far as this machine can see, before each hop.
"""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import httpx
from socksio import SOCKSError
from ssrfguard import Policy, SSRFGuardError, resolve
from ssrfguard.httpx import AsyncClient, AsyncSafeTransport

from homarus.errors import HomarusError
from homarus.language import say
from homarus.store import network
from homarus.text import documents

MOST_BYTES = 3 * 2**20
"""Of a page. A document is of no use unless it is whole, and has a limit of its own."""
MOST_REDIRECTS = 5
SECONDS = 30
SECONDS_IN_ALL = 120
FAKE_ADDRESSES = tuple(
    map(ipaddress.ip_network, ("198.18.0.0/15", "fdfe:dcba:9876::/48", "fc00::/18"))
)
"""What Clash and sing-box answer for every name. Their tunnel turns it back into the name."""
_LOCAL_NAME = re.compile(
    r"^[^.]*$|\.(localhost|local|localdomain|internal|intranet|lan|home|corp|arpa)$"
    r"|(^|[.-])\d{1,3}([.-]\d{1,3}){3}[.-][^.]+\.[^.]+$"  # as nip.io spells an address
)


class Fetched(NamedTuple):
    response: httpx.Response
    body: bytes
    is_cut: bool = False


def guard(allowed: Sequence[str] = ()) -> Policy:
    networks = tuple(map(ipaddress.ip_network, allowed))
    return Policy(allowed_networks=networks, allowed_ports=frozenset(range(1, 2**16)))


async def fetch(url: str, allowed: Sequence[str], *, is_owners: bool) -> Fetched:
    """`allowed` are private networks. `is_owners` says that no stranger can have chosen the URL."""
    policy = guard(allowed)
    networks = policy.allowed_networks + FAKE_ADDRESSES
    by_name = replace(policy, allowed_networks=networks, allow_proxy=True)
    address, cookies = url, httpx.Cookies()
    try:
        async with asyncio.timeout(SECONDS_IN_ALL):
            for _ in range(MOST_REDIRECTS + 1):
                proxy = network.proxy_for(address)
                await asyncio.to_thread(_check, address, policy, by_name, proxy, is_owners)
                page = await _get(address, by_name, proxy, cookies)
                if not (onward := page.response.next_request):
                    return page
                is_owners &= onward.url.netloc == page.response.url.netloc
                address = str(onward.url)
    except SSRFGuardError as error:
        raise HomarusError("Refused: {}", error) from None
    except (httpx.HTTPError, httpx.InvalidURL, SOCKSError, TimeoutError, OSError) as error:
        cause = str(error) or say("it timed out")
        if proxy := network.proxy_name(address):
            cause += say(" (through the proxy {})", proxy)
        raise HomarusError("Cannot fetch {}: {}.", url, cause) from None
    raise HomarusError("Cannot fetch {}: {}.", url, say("it redirects too often"))


def _check(url: str, policy: Policy, by_name: Policy, proxy: str | None, any_port: bool) -> None:
    target = policy.check_url(url)
    if target.is_literal_address:
        return
    try:
        found = [address.ip for address in resolve(target, policy=by_name)]
    except socket.gaierror:
        if not proxy:
            raise
        found = []
    if found and all(map(policy.permits_address, found)):
        return
    # Its address cannot be seen from here. Over HTTPS, no private service could answer to it.
    if _LOCAL_NAME.search(target.host.rstrip(".")):
        raise HomarusError("Refused: {} may be a name on a private network.", target.host)
    if not (any_port or target.scheme == "https" or target.port == 80):
        raise HomarusError(
            "Refused: only the proxy knows where {} is, and its port {} may be a private "
            "service's. The owner can give this address themselves.",
            target.host,
            target.port,
        )


async def _get(url: str, policy: Policy, proxy: str | None, cookies: httpx.Cookies) -> Fetched:
    body, transport = bytearray(), AsyncSafeTransport(policy=policy, proxy=proxy)
    async with (
        AsyncClient(
            transport=transport, trust_env=False, cookies=cookies.jar, timeout=SECONDS
        ) as client,
        client.stream("GET", url, headers={"user-agent": "Homarus"}) as response,
    ):
        async for chunk in response.aiter_bytes():
            body += chunk
            if documents.is_document(bytes(body[: documents.START_BYTES]), response.url.path):
                announced = int(response.headers.get("content-length", 0))
                documents.check_size(url, max(len(body), announced))
            elif len(body) > MOST_BYTES:
                return Fetched(response, bytes(body[:MOST_BYTES]), is_cut=True)
    return Fetched(response, bytes(body))
