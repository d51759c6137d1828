"""A shell line as the commands that it would run, by way of tree-sitter's grammar for Bash.

This holds a well-meaning model to the owner's rules. It is no sandbox: a script that the line
starts is not read, and a variable is known only if the line sets it.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MAX_NESTING = 8
MAX_LINE_BYTES = 4 * 2**20
LONGEST_VALUE = 8000
UNKNOWN = "\ufffc"
"""Stands for what a variable or a substitution would give."""

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish"}
# Programs that run their arguments, each with its options that take a value.
_WRAPPERS = {
    "sudo": "ugCp", "doas": "u", "env": "uC", "time": "fo", "nohup": "", "exec": "a", "nice": "n",
    "command": "", "timeout": "ks", "xargs": "InPLd", "watch": "n", "stdbuf": "ioe", "npx": "p",
    "corepack": "", "setsid": "", "bunx": "p", "pnpx": "", "uvx": "p",
}  # fmt: skip
_RUNNERS = (
    r"(?:uv|poetry|pipenv|pdm|hatch|conda) run|python[\d.]* -m|(?:npm|pnpm|yarn|bundle) exec"
    r"|(?:pnpm|yarn) dlx|bun x"
)
_VALUED = r"--(?:with|from|python|project|directory|package|group|extra|env-file|name|user)|-[np]"
_OWN_SUBCOMMANDS = r"-.*|install|i|add|rm|remove|unlink|ln|run|test|env|patch|ls|npm|config"
_EXPANSIONS = ("simple_expansion", "expansion", "arithmetic_expansion", "process_substitution")
_ESCAPES = {"n": "\n", "t": "\t"}


class Command(NamedTuple):
    words: tuple[str, ...]
    source: str = ""
    """As it was written, quotes and all."""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """The files that its output replaces."""
    appends: tuple[str, ...] = ()
    stdin: str = UNKNOWN
    pipeline: int = 0
    """The same for the commands of one pipeline."""
    wrappers: tuple["Command", ...] = ()
    """The commands that run it, such as `sudo …`, outermost first."""
    quoted: frozenset[str] = frozenset()
    """The words that the shell would not expand as globs."""

    @property
    def program(self) -> str:
        return _program(self.words[0]) if self.words else ""

    @property
    def output(self) -> str:
        """What it would print, as far as the line itself tells."""
        arguments = list(self.words[1:])
        if self.program == "tee" or (self.program == "cat" and arguments in ([], ["-"])):
            return self.stdin
        if self.program == "echo":
            flags = arguments.pop(0) if arguments and re.fullmatch("-[neE]+", arguments[0]) else ""
            text = " ".join(arguments)
            return f"{_unescaped(text) if 'e' in flags else text}\n"
        if self.program == "printf" and arguments:
            form = _unescaped(arguments[0])
            if form.count("%s") == 1 and arguments[1:]:  # the format is used once for each
                return "".join(form.replace("%s", argument) for argument in arguments[1:])
            values = iter(arguments[1:])
            return re.sub("%[sdb]", lambda _: next(values, ""), form)
        return UNKNOWN


class ShellLine(NamedTuple):
    commands: tuple[Command, ...]
    """In the order in which they would run. A wrapped one follows its wrapper."""
    whole: bool = True
    """False if some of the line could not be parsed."""


@lru_cache(maxsize=1024)
def parse(line: str, depth: int = 0) -> ShellLine:
    from tree_sitter import Parser

    data = line.replace("\0", "").encode(errors="replace")
    if depth > MAX_NESTING or len(data) > MAX_LINE_BYTES:
        return ShellLine((), whole=False)
    root = Parser(_bash()).parse(data).root_node
    if root.has_error:  # the grammar does not know `cat <<EOF; next`, but knows it with `&&`
        root = Parser(_bash()).parse(re.sub(rb"(<<-? ?\S+[^\n;]*);", rb"\1 &&", data)).root_node
    reader = _Reader(depth)
    try:
        reader.walk(root)
    except RecursionError:
        reader.whole = False
    return ShellLine(tuple(reader.commands), reader.whole and not root.has_error)


@lru_cache(maxsize=1024)
def _program(word: str) -> str:
    return re.sub(r"(?:\.exe|\.cmd|(?<=.)@.*)$", "", word.rpartition("/")[2])


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


class _Reader:
    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.commands: list[Command] = []
        self.whole = True
        self._variables = {"HOME": "~"}
        self._piped: Command | None = None
        """The command whose output the next one reads."""

    def walk(self, node: "Node", redirects: "tuple[Node, ...]" = ()) -> None:
        """`redirects` follow the node, and so belong to its last command."""
        if node.type == "command":
            return self._command(node, redirects)
        if node.type == "redirected_statement":
            return self._redirected(node, redirects)
        if node.type == "variable_assignment":
            name, value = (node.child_by_field_name(field) for field in ("name", "value"))
            # A value that is built from itself could double with each assignment.
            self._variables[_text(name or node)] = (
                self._word(value)[:LONGEST_VALUE] if value else ""
            )
            return None
        parts = list(_flattened(node)) if node.type == "list" else node.children
        last = next((part for part in reversed(parts) if part.is_named), None)
        for part in parts:
            if part.type in ("|", "|&"):
                self._piped = self.commands[-1] if self.commands else None
            elif part.child_count:
                self.walk(part, redirects if part == last else ())
        return None

    def _redirected(self, node: "Node", outer: "tuple[Node, ...]") -> None:
        own = tuple(child for child in node.named_children if child.type.endswith("_redirect"))
        body = node.child_by_field_name("body")
        if body and body.type in ("command", "list", "pipeline", "negated_command"):
            self.walk(body, (*own, *outer))
        else:  # a group or a loop, whose output is that of all its commands
            start = len(self.commands)
            if body:
                self.walk(body)
            printed = "".join(command.output for command in self.commands[start:])
            self._add(self._with_redirects(Command(("cat",), stdin=printed), (*own, *outer)))
        # The grammar puts the rest of a line that opens a here-document inside the redirection.
        for heredoc in (child for child in own if child.type == "heredoc_redirect"):
            for part in (heredoc.child_by_field_name("right"), *_typed(heredoc, "pipeline")):
                if part:
                    self.walk(part)

    def _command(self, node: "Node", redirects: "tuple[Node, ...]") -> None:
        piped, self._piped = self._piped, None
        for assignment in _typed(node, "variable_assignment"):
            self.walk(assignment)
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = tuple(map(self._word, parts))
        quoted = (word for word, part in zip(words, parts, strict=True) if "string" in part.type)
        command = Command(
            words,
            _text_from(node, parts[0]) if parts else "",
            stdin=piped.output if piped else UNKNOWN,
            pipeline=piped.pipeline if piped else node.id,
            quoted=frozenset(quoted),
        )
        own = node.children_by_field_name("redirect")
        self._add(self._with_redirects(command, (*own, *redirects)))

    def _with_redirects(self, command: Command, redirects: "tuple[Node, ...]") -> Command:
        for redirect in redirects:
            if redirect.type == "herestring_redirect":
                command = command._replace(stdin=f"{self._word(redirect.children[-1])}\n")
            elif redirect.type == "heredoc_redirect":
                more = map(self._word, redirect.children_by_field_name("argument"))
                command = command._replace(
                    words=(*command.words, *more), stdin=self._here_document(redirect)
                )
                inner = tuple(redirect.children_by_field_name("redirect"))
                command = self._with_redirects(command, inner)
            else:
                command = self._with_file(command, redirect)
        return command

    def _with_file(self, command: Command, redirect: "Node") -> Command:
        targets = [*map(self._word, redirect.children_by_field_name("destination"))]
        operator = next((child.type for child in redirect.children if not child.is_named), "")
        # The grammar takes the arguments after a redirection for more destinations.
        command = command._replace(words=(*command.words, *targets[1:]))
        if not targets or operator.endswith("&") or targets[0].startswith("/dev/"):
            return command
        if "<" in operator:
            return command._replace(reads=(*command.reads, targets[0]))
        if ">>" in operator:
            return command._replace(appends=(*command.appends, targets[0]))
        return command._replace(writes=(*command.writes, targets[0]))

    def _here_document(self, redirect: "Node") -> str:
        body = "".join(map(_text, _typed(redirect, "heredoc_body")))
        marker = "".join(map(_text, _typed(redirect, "heredoc_start")))
        if not re.search(r"""['"\\]""", marker):  # then substitutions in it run
            for part in _typed(redirect, "heredoc_body"):
                self.walk(part)
            for inner in re.findall(r"(?<!\\)`([^`\n]+)`", body):  # the grammar misses these
                self._nested(inner)
        return body

    def _word(self, node: "Node") -> str:
        """Without its quotes. The commands of a substitution in it are added, as they run first."""
        kind, text = node.type, _text(node)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return _unescaped(text[2:-1])
        if kind == "string":
            return self._string(node)
        if kind == "command_substitution":
            start = len(self.commands)
            self.walk(node)
            return self.commands[-1].output.rstrip("\n") if self.commands[start:] else UNKNOWN
        if kind in _EXPANSIONS:
            self.walk(node)
            return self._variables.get(text.strip().removeprefix("$").strip("{}"), UNKNOWN)
        if kind == "array":
            self.walk(node)
        if kind in ("concatenation", "command_name"):
            return "".join(map(self._word, node.children))
        return re.sub(r"(?s)\\(.)", r"\1", text.replace("\\\n", ""))

    def _string(self, node: "Node") -> str:
        data, position, pieces = node.text or b"", 1, []
        for part in node.named_children:
            if part.type != "string_content":
                # The grammar counts the white space before an expansion as a part of it.
                start = part.end_byte - len((part.text or b"").lstrip()) - node.start_byte
                pieces += [_double_quoted(data[position:start]), self._word(part)]
                position = part.end_byte - node.start_byte
        return "".join([*pieces, _double_quoted(data[position:].removesuffix(b'"'))])

    def _add(self, command: Command) -> None:
        self.commands.append(command)
        program, rest = command.program, command.words[1:]
        if program == "eval":
            self._nested(" ".join(rest), command)
        elif program in _SHELLS:
            flag = next((n for n, word in enumerate(rest) if re.fullmatch(r"-\w*c", word)), None)
            script = command.stdin if flag is None else "".join(rest[flag + 1 : flag + 2])
            self._nested(script, command)
        if (inner := _wrapped(command)) and len(command.wrappers) < MAX_NESTING:
            source = command.source[max(command.source.find(f" {inner[0]}"), 0) :].lstrip()
            wrappers = (*command.wrappers, command)
            self._add(command._replace(words=inner, source=source, wrappers=wrappers))

    def _nested(self, script: str, *wrappers: Command) -> None:
        if script != UNKNOWN:
            line = parse(script, self.depth + 1)
            self.commands += [c._replace(wrappers=(*wrappers, *c.wrappers)) for c in line.commands]
            self.whole &= line.whole


def _wrapped(command: Command) -> tuple[str, ...]:
    """The words of the command that this one would run, if it runs one."""
    program, rest = command.program, command.words[1:]
    is_runner = bool(rest and re.fullmatch(_RUNNERS, f"{program} {rest[0]}"))
    if program == "find" and "-exec" in rest:
        return rest[rest.index("-exec") + 1 :]
    if program in _SHELLS:  # `bash deploy.sh` runs that script
        return rest if rest and "." in rest[0] and not rest[0].startswith("-") else ()
    if program in ("pnpm", "yarn") and rest and not is_runner:  # `pnpm jest` runs jest
        return () if re.fullmatch(_OWN_SUBCOMMANDS, rest[0]) else rest
    if not (is_runner or program in _WRAPPERS) or (program == "command" and "-v" in rest[:1]):
        return ()
    start = int(is_runner)
    while start < len(rest) and re.match(r"-|\w+=|[\d.]+[smh]?$", rest[start]):
        word = rest[start]
        is_short = len(word) == 2 and word[1] in _WRAPPERS.get(program, "")
        is_long = (is_runner or word.startswith("--")) and re.fullmatch(_VALUED, word)
        start += 2 if is_short or is_long else 1
    return rest[start:]


def _flattened(chain: "Node") -> "Iterator[Node]":
    """`a && b && c` nests to the left, as deep as it is long."""
    later: list[Node] = []
    while chain.type == "list" and chain.children:
        chain, *rest = chain.children
        later += reversed(rest)
    yield chain
    yield from reversed(later)


def _typed(node: "Node", kind: str) -> "list[Node]":
    return [child for child in node.children if child.type == kind]


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _text_from(node: "Node", part: "Node") -> str:
    return (node.text or b"")[part.start_byte - node.start_byte :].decode(errors="replace")


def _double_quoted(data: bytes) -> str:
    return re.sub(r'\\\n|\\([$`"\\])', r"\1", data.decode(errors="replace"))


def _unescaped(text: str) -> str:
    return re.sub(r"""\\([nt\\'"])""", lambda found: _ESCAPES.get(found[1], found[1]), text)
