"""Reading a slash command's arguments by its usage, such as `rules edit ID [TEXT] [--check X]`.

Flags are as on the command line. The last argument takes the rest, so a text needs no quoting.
"""

import re
from collections import defaultdict

from homarus.errors import HomarusError

SCOPE = "[--domain NAME | --project NAME | --global]"

_QUOTED = r"""(?:"([^"]*)"|'([^']*)'(?!\S)|(\S+))"""


class Arguments:
    """By the name that the usage gives each. One that was left out is empty."""

    def __init__(self, usage: str, line: str) -> None:
        self._usage, self._given = usage, defaultdict[str, list[str]](list)
        takes_value = dict(re.findall(r"(--[a-z-]+)( [A-Z]+)?", f"{usage} --json"))
        line = self._take_flags(f" {line}", takes_value).strip()
        wanted = re.findall(r"(\[?)([A-Z]+)", re.sub(r"\[--[^\]]*\]", "", usage))
        for number, (is_optional, name) in enumerate(wanted, 1):
            if number < len(wanted):
                word, line = [*line.split(maxsplit=1), "", ""][:2]
            else:
                word, line = re.sub(r"""^"([^"]*)"$|^'([^']*)'$""", r"\1\2", line), ""
            if word:
                self._given[name].append(word)
            elif not is_optional:
                raise self.wrong()
        if line:
            raise self.wrong()

    def __getitem__(self, name: str) -> str:
        return self.get(name) or ""

    def __contains__(self, flag: str) -> bool:
        return bool(self._given[flag])

    def get(self, name: str) -> str | None:
        return self._given[name][-1] if name in self else None

    def all(self, flag: str) -> list[str]:
        return self._given[flag]

    def named(self, *flags: str) -> dict[str, str]:
        return {flag: self[f"--{flag}"] for flag in flags}

    def number(self, flag: str, default: int) -> int:
        if flag in self and not re.fullmatch(r"[1-9][0-9]{0,3}", self[flag]):
            raise self.wrong()
        return int(self[flag] or default)

    def wrong(self) -> HomarusError:
        return HomarusError("Write /{}.", self._usage)

    def _take_flags(self, line: str, takes_value: dict[str, str]) -> str:
        """A flag that the usage does not name is part of the text."""

        def take(found: re.Match[str]) -> str:
            self._given[found[1] or found[5]].append(found[2] or found[3] or found[4] or "")
            return ""

        valued = "|".join(flag for flag, value in takes_value.items() if value) or "(?!)"
        switches = "|".join(flag for flag, value in takes_value.items() if not value)
        return re.sub(rf"\s(?:({valued})[\s=]+{_QUOTED}|({switches})(?!\S))", take, line)
