"""The gateway's own token, and one for each API client that the owner names."""

import hmac
import re
import secrets

from homarus.errors import HomarusError
from homarus.store.gateway import TOKEN
from homarus.store.home import Home
from homarus.store.settings import GatewaySettings

OWN = "default"
"""The client that uses the gateway's own token."""


def own_token(home: Home) -> str:
    if not home.config.secret(TOKEN):
        home.config.set_secret(TOKEN, secrets.token_urlsafe(32))
    token = home.config.secret(TOKEN)
    if not re.fullmatch(r"[!-~]+", token):
        raise HomarusError("{} must be ASCII letters, digits and signs, with no space.", TOKEN)
    return token


def clients(home: Home) -> dict[str, str]:
    """Tokens by client. These open the OpenAI API and nothing else."""
    stored = home.config.stored_secrets()
    named = (re.fullmatch(r"HOMARUS_CLIENT_(\w+)_TOKEN", variable) for variable in stored)
    found = {name[1].lower(): stored[name[0]] for name in named if name}
    return {name: token for name, token in found.items() if token and name != OWN}


def client_with(home: Home, gateway_token: str, authorization: str) -> str | None:
    scheme, _, given = authorization.partition(" ")
    for name, token in {OWN: gateway_token, **clients(home)}.items():
        if scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), token.encode()):
            return name
    return None


def is_trusted(home: Home, client: str) -> bool:
    return client in home.config.section(GatewaySettings).trusted_clients


def admit(home: Home, client: str, *, trusted: bool) -> str:
    """The client's token, which is made on first use."""
    if not re.fullmatch(r"[a-z0-9_]{1,40}", client):
        raise HomarusError("{!r} cannot name a client. Use a-z, digits and _.", client)
    _set_trust(home, client, trusted)
    if client == OWN:
        return own_token(home)
    if client not in clients(home):
        home.config.set_secret(_variable(client), secrets.token_urlsafe(32))
    return clients(home)[client]


def revoke(home: Home, client: str) -> None:
    if client not in clients(home):
        raise HomarusError("There is no client {!r}. `homarus pair` lists them.", client)
    _set_trust(home, client, False)
    home.config.set_secret(_variable(client), "")


def _set_trust(home: Home, client: str, trusted: bool) -> None:
    if is_trusted(home, client) != trusted:
        before = set(home.config.section(GatewaySettings).trusted_clients)
        home.config.set("gateway", "trusted_clients", sorted(before ^ {client}))


def _variable(client: str) -> str:
    return f"HOMARUS_CLIENT_{client.upper()}_TOKEN"
