"""Whether a path is one that a glob names. Paths count from the project's root.

A glob matches at any depth, unless it starts with `./`, `/` or `~`. A folder stands for all that
is in it. Case is ignored, unless the glob has both a capital letter and a wildcard.
"""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from homarus.checks.check import REGEX, matches, split

DOCUMENTS = "*.{md,markdown,txt,rst}"
LONGEST_PATH = 4096

_PIECES = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def expanded(word: str) -> str:
    word = re.sub(r"^\$\{?HOME\b\}?", "~", word.replace("\0", ""))[:LONGEST_PATH]
    return os.path.expanduser(word)  # noqa: PTH111  (Path raises for an unknown user)


def located(word: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / expanded(word)))


def is_inside(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) or Path(os.path.realpath(path)).is_relative_to(root)


def names_any(globs: Iterable[str], path: Path, root: Path) -> bool:
    return any(names(glob, path, root) for glob in globs)


def names(globs: str, path: Path, root: Path) -> bool:
    """`globs` has commas between them. A link counts under its own name and its target's."""
    for whole in {str(path), os.path.realpath(path)}:
        inside = whole.startswith(f"{root}/")
        relative = whole.removeprefix(f"{root}/") if inside else whole.lstrip("/")
        for glob in split(DOCUMENTS if globs == "documents" else globs):
            if glob.startswith(REGEX):
                found = bool(matches(glob.removeprefix(REGEX), f"/{relative}"))
                found = found or bool(matches(glob.removeprefix(REGEX), relative))
            elif glob.startswith("./") and not inside:
                found = False
            else:
                is_absolute = expanded(glob).startswith("/")
                found = bool(_pattern(glob).match(whole if is_absolute else relative))
            if found:
                return True
    return False


def holds(folder: Path, globs: str, root: Path) -> bool:
    """Whether removing the folder would take with it something that a plain glob names."""
    plain = (re.sub(r"/?\*\*?$", "", glob) for glob in split(globs))
    targets = (located(glob, root) for glob in plain if glob and not re.search(r"[*?\[{]", glob))
    return any(target.is_relative_to(folder) and os.path.lexists(target) for target in targets)


@lru_cache(maxsize=1024)
def _pattern(glob: str) -> re.Pattern[str]:
    minds_case = re.search("[A-Z]", glob) and re.search(r"[*?\[]", glob)
    is_anchored = glob.startswith(("./", "/", "~", "$"))
    glob = expanded(glob).removeprefix("./")
    is_folder = glob.endswith(("/", "/**"))
    glob = glob.removesuffix("/**").rstrip("/")
    last = glob.rpartition("/")[2]
    if not is_anchored:  # `src/*.py` reaches into the subfolders of `src`
        glob = "**/" + re.sub(r"/\*(?!\*)", "/**/*", glob.removeprefix("**/"))
    glob = re.sub(r"(?:\*\*/)+", "**/", glob)
    files_only = not is_folder and "*" in last and (is_anchored or "." in last)
    body = _translated(glob)
    ending = "$" if files_only else "(?:/|$)" if body else ""
    return re.compile(body + ending, re.DOTALL | (0 if minds_case else re.IGNORECASE))


def _translated(glob: str) -> str:
    pieces = re.findall(r"\*\*/|\*\*|\[!?\w[\w-]*\]|\{[^{}]*\}|.", glob, re.DOTALL)
    return "".join(_PIECES.get(piece) or _piece(piece) for piece in pieces)


def _piece(piece: str) -> str:
    """Brackets are a set of characters, or themselves, as in a route such as `[id].tsx`."""
    if len(piece) == 1:
        return re.escape(piece)
    if piece[0] == "{":
        return f"(?:{'|'.join(map(_translated, piece[1:-1].split(',')))})"
    try:
        return f"(?:{re.compile(piece.replace('[!', '[^')).pattern}|{re.escape(piece)})"
    except re.error:
        return re.escape(piece)
