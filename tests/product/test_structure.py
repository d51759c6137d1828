"""The source keeps the shape that the architecture page describes."""

import ast
import re
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = ROOT / "src" / "homarus"
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text("utf-8"))
    )
    for path in SOURCE.rglob("*.py")
}
CHINESE = tomllib.loads((SOURCE / "chinese.toml").read_text("utf-8"))


def nodes(kind):
    return [(m, n) for m, tree in MODULES.items() for n in ast.walk(tree) if isinstance(n, kind)]


def imports():
    """Wherever they stand: in functions, and under TYPE_CHECKING."""
    found = {module: set() for module in MODULES}
    for module, node in nodes(ast.Import | ast.ImportFrom):
        parent = getattr(node, "module", None)
        assert not getattr(node, "level", 0), f"{module} has a relative import"
        for alias in node.names:
            name = f"{parent}.{alias.name}" if parent else alias.name
            found[module] |= {name if name in MODULES else parent} & MODULES.keys()
    return found


def test_a_package_imports_only_from_rows_below_its_own():
    table = (ROOT / "docs/architecture.md").read_text().partition("## Layers")[2]
    rows = re.findall(r"^\| `(\w+)` \|", table.partition("\n## ")[0], re.MULTILINE)
    outside = {"homarus", "homarus.__main__"}
    assert set(rows) == {module.split(".")[1] for module in MODULES.keys() - outside}
    upward = [
        (module, target)
        for module, targets in imports().items()
        for target in targets
        if not outside & {module, target}
        and rows.index(target.split(".")[1]) < rows.index(module.split(".")[1])
    ]
    assert upward == []


def test_the_docs_name_only_files_that_exist():
    pages = (page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    named = {name for page in pages for name in re.findall(r"`(\w+/[\w/]+\.py)`", page)}
    packages = {folder.name for folder in SOURCE.iterdir()} | {"tests"}
    ours = [name for name in named if name.partition("/")[0] in packages]
    assert len(ours) > 40
    assert [name for name in ours if not ((SOURCE / name).exists() or (ROOT / name).exists())] == []


def test_no_modules_import_each_other_in_a_circle():
    order = list(TopologicalSorter(imports()).static_order())  # raises, and names the circle
    assert set(order) == set(MODULES)


def test_a_public_class_name_has_one_meaning():
    names = Counter(
        node.name
        for tree in MODULES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def templates():
    errors = {"HomarusError"} | {
        node.name
        for _, node in nodes(ast.ClassDef)
        if "HomarusError" in map(ast.unparse, node.bases)
        and not any(getattr(part, "name", "") == "__init__" for part in node.body)
    }
    for module, call in nodes(ast.Call):
        name = ast.unparse(call.func).rpartition(".")[2]
        first = call.args[:1] if name in ("say", "Phrase", *errors) else []
        for argument in call.args[1:3] if name == "counted" else first:
            assert not isinstance(argument, ast.JoinedStr), f"{module} formats its own message"
            choices = [argument]
            if isinstance(argument, ast.IfExp):
                choices = [argument.body, argument.orelse]
            yield from (choice.value for choice in choices if isinstance(choice, ast.Constant))


def test_every_message_has_its_chinese_and_no_other_is_kept():
    worded = {t for t in templates() if re.search("[A-Za-z]{2}", re.sub("{.*?}", "", t))}
    assert worded - CHINESE.keys() == set()
    assert CHINESE.keys() - {node.value for _, node in nodes(ast.Constant)} == set()


def test_a_translation_shows_each_value_of_its_message():
    def fields(template):
        named = re.findall(r"\{(\d*)(?:[!:][^{}]*)?\}", template)
        assert all(named) or not any(named), template
        return {int(name or place) for place, name in enumerate(named)}

    differing = [one for one, chinese in CHINESE.items() if fields(one) - fields(chinese)]
    assert differing == []
    assert [one for one in CHINESE if fields(CHINESE[one]) - fields(one) - {0}] == []
