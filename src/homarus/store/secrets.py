"""Keeping keys and passwords out of transcripts, memory, the index, git and logs."""

import re
from collections.abc import Iterable
from typing import Any

from homarus.store import labelled

REDACTED = "[redacted]"
SHORTEST_SECRET = 8

_SLUG = r"(?:(?>(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,5}|\d{1,8}|[a-z\d]{1,5})(?![^\W_]))[._-]?){3,}+(?!\w)"
"""Words and short numbers, as in the address of an article."""

# Each shape, after a word that it must contain: looking for the word first is far quicker.
_SHAPES = {
    # Most model vendors. SSH has key types that start so too.
    "sk-": r"sk-(?=[\w.-]{0,40}(?:[A-Z\d]|[a-z]{16}))(?!ecdsa-|ssh-)"
    rf"(?!{_SLUG})[\w.-]{{15,}}\w",
    "k_": r"(?:[sr]k_(?:live|test)|gsk)_\w{16,}",
    "aiza": r"AIza[\w-]{30,}",
    "gh": r"gh[pousr]_[A-Za-z0-9]{30,}",
    "github_pat_": r"github_pat_\w{30,}",
    "glpat-": r"glpat-[\w-]{20,}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "xox": r"xox[abeprs]-[\w-]{10,}",
    "xai-": r"xai-[A-Za-z0-9]{30,}",
    "ia": r"A[KS]IA[0-9A-Z]{16}",
    "ltai": r"LTAI[A-Za-z0-9]{12,30}",  # Alibaba Cloud access key
    ".": r"[0-9a-f]{32}\.[A-Za-z0-9]{16,}",  # Zhipu
    ":": r"(?:bot)?\d{8,10}:[\w-]{34,}",  # Telegram
    "-": r"[tu]-(?=[\w.]{0,60}\d)[\w.]{36,}",  # Feishu access token
    "eyj": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
_SECRET_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE))S?$"
    r"|(?:^|_)(?:PASS|PAT|AUTH|CREDENTIALS?|COOKIE|DSN|WEBHOOK(?:_URL)?)$|_PWD$"
)
_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"  # also after an escape inside JSON
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?=[\s\S]{0,200}?[\w+/]{20})"
    r"[\w\s+/=:,\\]*(?:-----END [A-Z ]+-----)?"
)


class Redactor:
    """Replaces known key shapes, and every configured secret, with a mark."""

    def __init__(self, configured: Iterable[str] = ()) -> None:
        secrets = {secret for secret in configured if len(secret) >= SHORTEST_SECRET}
        self._configured = sorted(secrets, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._configured:
            text = text.replace(secret, REDACTED)
        lower = text.lower()
        if "private key" in lower:
            text = re.sub(_PRIVATE_KEY, REDACTED, text)
        if re.search(r"[\w.-]{16}", text, re.ASCII):
            for hint, shape in _SHAPES.items():
                if hint in lower:
                    text = re.sub(_START + shape, REDACTED, text, flags=re.ASCII)
        if any(hint in lower for hint in labelled.HINTS):
            text = labelled.replaced(text, REDACTED)
        return text

    def everywhere(self, value: Any) -> Any:
        """Redact every string in a JSON value."""
        if isinstance(value, str):
            return self(value)
        if isinstance(value, dict):
            return {key: self.everywhere(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.everywhere(item) for item in value]
        return value


def is_secret_name(variable: str) -> bool:
    return _SECRET_NAME.search(variable.upper()) is not None


def is_secret(variable: str, value: str) -> bool:
    """Of a setting. `APP_ENV=production` and `SORT_KEY=created_at` are none."""
    if is_secret_name(variable) and re.search("PASS|PWD|SECRET|TOKEN$|API_?KEY", variable.upper()):
        return True
    if re.fullmatch(r"[A-Za-z_-]{,15}|~?/\w+/.*", value):
        return False
    is_random = re.search(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}", value[:1000])
    return is_secret_name(variable) or bool(is_random and not variable.endswith(("ID", "SHA")))
