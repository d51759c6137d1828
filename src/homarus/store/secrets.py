"""Keeping keys and passwords out of transcripts, memory, the index, git and logs.

Code that only names a secret, such as `password=args.password`, is left exactly as it is.
"""

import re
from collections.abc import Iterable
from typing import Any

REDACTED = "[redacted]"
SHORTEST_SECRET = 8

# Each shape, after a word that it must contain: looking for the word first is far quicker.
_SHAPES = {
    "sk-": r"sk-(?=[\w.-]{0,40}(?:[A-Z\d]|[a-z]{16}))[\w.-]{15,}\w",  # most model vendors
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
_LABELLED = (
    r"(?i:(?P<password>pass(?:word|wd|phrase)|(?<![a-z])pwd|(?<=_)pass|密码|口令)"
    r"|api[_ -]?key|secret(?:[_ -]?(?:access[_ -]?)?key)?|token|密钥|令牌)"
    r"\\?[\"']?(?:\]|\*\*)?(?P<sign>[ \t]{0,3}(?:=(?![=>~])|:(?![:=])|[：＝])(?:\*\* )?[ \t]{0,3})"
    # A quotation mark before any of these closes a string, as in `input("Password: ")`.
    r"(?:(?P<quote>\\?[\"'`])(?P<quoted>(?![\s),;+.\]}])[^\n]{1,200}?)(?P=quote)"
    r"|(?P<bare>(?:(?![&;,]\w+=)[!#-&(-\[\]-_a-~\xa1-\u024f])+|(?<==)[\u4e00-\u9fff]+\w*))"
)
_LABEL_HINTS = ("key", "secret", "token", "pass", "pwd", "密", "令")
_BEARER = r"((?i:bearer) )(?=[\w.+/=~-]{0,64}\d)[\w.+/=~-]{12,}"
_STAND_IN = (
    r"(?i)\$\{.*|\$\(.*|(?-i:\$[A-Z_]+|\$[a-z_]+)|\$\d|(?:[{<\[]|&lt;).*|%[(\w]\w*\)?[s%]?|[*x.…•_?-]+"
    r"|your.*|:\w+|(?:~|\.\.?)?/\w+/.*|(?:db_?|the_?)?(?:pass(?:word|wd|phrase)?|密码)"
)
"""What is written where a secret would go: a variable, a placeholder or a file's path."""
_KEYWORD = (
    r"(?i)none|null|nil|undefined|true|false|yes|no|required|optional|&?str|string|bytes|text|any"
    r"|int|bool|boolean|secretstr|await|new|lambda"
)
_WORDS = r"[A-Za-z_]+\d{0,3}(?:[A-Za-z_]{3,}\d{0,3})?"
_EXPRESSION = (
    rf"[&*@$]?{_WORDS}(?:(?:\??\.|->|::){_WORDS})*(?:!?[(\[<].*|(?:\??\.|->|::){_WORDS}!?)"
)
"""An attribute, a call or a subscript."""
_SECRET_NAME = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE))S?$"
    r"|(?:^|_)(?:PASS|PAT|AUTH|CREDENTIALS?|COOKIE|DSN|WEBHOOK(?:_URL)?)$|_PWD$"
)
_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"  # also after an escape inside JSON
_IN_URL = r"(://[^\s/:@]{0,100}:)([^\s/@\"'`]{1,200})(?=@)"
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=:,\\]*(?:-----END [A-Z ]+-----)?"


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
        if any(label in lower for label in _LABEL_HINTS):
            text = re.sub(_LABELLED, _without_value, text)
        if "bearer " in lower:
            text = re.sub(_BEARER, _without_token, text, flags=re.ASCII)
        if "://" in text:
            text = re.sub(_IN_URL, _without_password, text)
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


def _without_password(found: re.Match[str]) -> str:
    return found[0] if re.fullmatch(_STAND_IN, found[2]) else found[1] + REDACTED


def _without_token(found: re.Match[str]) -> str:
    return found[0] if _is_variable(found[0][len(found[1]) :]) else found[1] + REDACTED


def _without_value(found: re.Match[str]) -> str:
    group = "quoted" if found["quote"] else "bare"
    value = found["quoted"] or found["bare"].rstrip(".,;:)}]>")
    if not value or re.fullmatch(_STAND_IN, value):
        return found[0]
    if not found["password"]:
        is_secret = re.fullmatch(r"(?=.*\d)[!-~]{12,}", value) and not (
            group == "bare" and (_is_variable(value) or re.fullmatch(_EXPRESSION, value))
        )
    elif group == "quoted":
        # With a colon, or the word itself in it, a phrase is the text of a form.
        is_phrase = " " in value or not value.isascii()
        is_secret = not is_phrase or (
            "=" in found["sign"] and not re.search("(?i)pass|密码", value)
        )
    else:
        is_secret = not _is_code(found, value)
    start = found.start(group) - found.start()
    return found[0][:start] + REDACTED + found[0][start + len(value) :] if is_secret else found[0]


def _is_variable(value: str) -> bool:
    """Whether it is words joined as a programmer does, one of which names a secret."""
    is_words = re.fullmatch(rf"{_WORDS}(?:[._]{_WORDS})*", value)
    return bool(
        is_words
        and re.search(
            r"(?i:[a-z\d][._](?:token|key|secret|pass))|[a-z](?:Token|Key|Secret|Pass)|^(?:token|key|secret|pass\w*?)[._A-Z]",
            value,
        )
    )


def _is_code(found: re.Match[str], value: str) -> bool:
    """Whether a password that has no quotation marks is a name or an expression in a program."""
    text, end = found.string, found.start("bare") + len(value)
    if re.fullmatch(_KEYWORD, value) or re.fullmatch(_EXPRESSION, found["bare"].rstrip(".,;:}")):
        return True
    if not found["password"].isascii() or not re.fullmatch(r"[A-Za-z_]\w*|\(.*|\W+", value):
        return False
    before = text[max(found.start() - 300, 0) : found.start()].replace("\\n", "\n")
    line, after = before.rpartition("\n")[2], text[end : end + 3]
    in_call = re.search(r"\w\([^)]*$|\{[^}]*$|^\s+\w*$", line) and re.match(r" ?[,)}]", after)
    if in_call or not value[0].isalnum() or re.search(r"\w\.\w*$", line):
        return True
    if found["sign"] == "=":
        return False
    is_plain = not re.search(r"\d", value)
    if "=" not in found["sign"]:  # a type, or the first word of a sentence
        is_type = re.fullmatch(r"(?:[A-Z][a-z]+){2,}", value) or re.match(r" ?[=|;]", after)
        return _is_variable(value) or (is_plain and bool(is_type or re.match(r" [A-Za-z]", after)))
    nearby = text[max(found.start() - 5000, 0) : found.start()]
    is_defined = re.search(rf"(?<![\w.]){value}(?: =|[,):])", nearby)
    return bool(
        is_defined or _is_variable(value) or (is_plain and ("_" in value or len(value) < 5))
    )
