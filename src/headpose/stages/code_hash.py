"""Hashes of code. A module counts by its syntax tree, without docstrings, messages and progress bars."""

import ast
import os
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from headpose.errors import HeadposeError
from headpose.storage.files import digest

SOURCE = Path(str(files("headpose"))).parent
# These carry settings, messages and files to and from the work, and change no result.
UNHASHED = ["errors", "process", "storage.progress", "storage.buckets", "study", "registry"]
UNHASHED += [
    "stages.table",
    "stages.work",
    "stages.code_hash",
    "stages.housekeeping",
    "training.checkpoints",
    "training.devices",
]


@cache
def package_hash(module: str, without: tuple[str, ...] = ()) -> str:
    """Hash one of our modules, and all of ours that it imports."""
    return tree_hash(imported([module], [], without))


def plugin_hash(file: Path) -> str:
    return digest([read_module(file)[0], tree_hash(plugin_modules(file))])


def plugin_modules(file: Path) -> dict[str, Path]:
    """Return what a user's file imports from its folder, from ours, and from PYTHONPATH."""
    paths = [Path(each).absolute() for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    uninstalled = [path for path in paths if not any(path.glob("*.dist-info/RECORD"))]
    return imported(read_module(file)[1], [file.parent, *uninstalled])


def tree_hash(modules: dict[str, Path]) -> str:
    return digest({name: read_module(path)[0] for name, path in modules.items()})


def imported(start: Sequence[str], roots: Sequence[Path], without: Sequence[str] = ()) -> dict[str, Path]:
    """Follow imports through our package and the roots. Return the files, by their paths from their roots."""
    skipped = tuple(f"{each}." for each in [*without, *(f"headpose.{name}" for name in UNHASHED)])
    found, seen, pending = {}, {"", "headpose"}, list(start)
    while pending:
        if (name := pending.pop()) in seen or f"{name}.".startswith(skipped):
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        stem = name.replace(".", "/")
        usable = [SOURCE] if name.startswith("headpose.") else roots
        places = ((root, file) for root in usable for file in (f"{stem}/__init__.py", f"{stem}.py"))
        if place := next((each for each in places if each[0].joinpath(each[1]).is_file()), None):
            found[place[1]] = path = Path(*place)
            pending += [absolute(each, place[1]) for each in read_module(path)[1]]
    return found


def absolute(name: str, importer: str) -> str:
    levels = len(name) - len(name.lstrip("."))
    return ".".join([*importer.split("/")[:-levels], name[levels:]])


def read_module(path: Path) -> tuple[str, list[str]]:
    """Return a module's hash, with that of any templates beside it, and the names that it imports."""
    try:
        code, imports = parse(path.read_bytes())
    except SyntaxError as error:
        raise HeadposeError(f"{path.name}, line {error.lineno}: {error.msg}.") from None
    templates = sorted(path.parent.glob("templates/*")) if path.is_relative_to(SOURCE / "headpose") else []
    return digest([code, [each.read_text(encoding="utf-8") for each in templates]]), imports


@cache
def parse(source: bytes) -> tuple[str, list[str]]:
    tree, imports = ast.parse(source), []
    for node in statements(tree):
        match node:
            case ast.Import(names):
                imports += [each.name for each in names]
            case ast.ImportFrom(module, names, level):
                imports += ["." * level + ".".join(filter(None, [module, each.name])) for each in names]
            case ast.Raise(ast.Call() as call):
                call.args = [each for each in call.args if not isinstance(each, ast.Constant | ast.JoinedStr)]
            case ast.With(items):
                for item in items:
                    match item.context_expr:
                        case ast.Call(ast.Name("progress")) as call:
                            call.args, call.keywords = [], []
    return digest(ast.dump(tree).encode()), imports


def statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield every statement below a node, and remove those that only tell something."""
    for field in "body", "orelse", "finalbody", "handlers", "cases":
        if isinstance(block := getattr(node, field, None), list):
            block[:] = [each for each in block if not only_tells(each)]
            for child in block:
                yield child
                yield from statements(child)


def only_tells(statement: ast.AST) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("log"), "debug" | "info" | "warning" | "error"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("bar"), "update" | "set_postfix_str"))):
            return True
    return False
