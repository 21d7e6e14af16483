"""Write a study's params.yaml, with every setting explained and the user's changes applied."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from headpose.errors import UsageError, suggest
from headpose.study.params import dump_yaml, parse_yaml
from headpose.study.settings import Settings

PRESETS = Path(__file__).parent / "presets"
COMMENT_COLUMN = 32


def compose(study: str, data: Sequence[tuple[str, str]] = (), changes: Sequence[tuple[str, str]] = ()) -> str:
    yaml = YAML()
    params = yaml.load(PRESETS / f"{study}.yaml")
    recipe = {} if study == "paper" else yaml.load(PRESETS / "modern.yaml")
    params["defaults"] = explained(Settings().model_dump() | dict(recipe) | dict(params["defaults"] or {}))
    params.insert(0, "format", 1)
    for name, path in data:
        if study == "ablation" and name not in params["datasets"]:  # one more test set
            for protocol in params["protocols"].values():
                protocol["test"].append(name)
        params["datasets"][name] = inline({"path": path})
    if study == "own-data" and trains_afresh(dict(changes)):
        params["variants"]["small"] = inline({})
        del params["datasets"]["heads"]
    for key, value in changes:
        change(params, key, inline(parse_yaml(value, f"--set {key}")))
    check_data_is_used(params, [name for name, _ in data])
    return dump_yaml(params)


def trains_afresh(changes: dict[str, str]) -> bool:
    """Say whether the changes ask for no starting model, or for another network than the built-in one."""
    own = {key.removeprefix("defaults.").removeprefix("variants.small."): changes[key] for key in changes}
    if "init_from" in own:
        return parse_yaml(own["init_from"], "--set init_from") is None
    return not own.keys().isdisjoint({"backbone", "representation", "weights"})


def explained(settings: dict[str, Any]) -> CommentedMap:
    commented = CommentedMap({key: inline(value) for key, value in settings.items()})
    for key, field in Settings.model_fields.items():
        commented.yaml_add_eol_comment(str(field.description), key, column=COMMENT_COLUMN)
    return commented


def inline(value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    collection = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    collection.fa.set_flow_style()
    return collection


def change(params: Any, key: str, value: Any) -> None:
    """Set a dotted key. A bare training setting applies to every job, whatever its variant says."""
    if key in Settings.model_fields:
        for variant in params["variants"].values():
            if isinstance(variant, dict):
                variant.pop(key, None)
        key = f"defaults.{key}"
    *parents, last = key.split(".")
    if (first := (parents or [last])[0]) not in params:
        raise UsageError(
            f'--set {key}: "{first}" is not a key. {suggest(first, [*params, *Settings.model_fields])}'
        )
    for parent in parents:
        if not isinstance(params := params.setdefault(parent, inline({})), dict):
            raise UsageError(f'--set {key}: "{parent}" has no keys of its own. Set it whole.')
    if parents[:1] == ["datasets"] and len(parents) == 2 and last in ("path", "render"):
        params.pop("render" if last == "path" else "path", None)  # a dataset has one source
    params[last] = value


def check_data_is_used(params: Any, names: list[str]) -> None:
    """A --data name that nothing refers to is a misspelling."""
    references = repr([params["protocols"], params["variants"], params["defaults"]])
    for name in names:
        if repr(name) not in references:
            others = [each for each in params["datasets"] if each != name]
            raise UsageError(f'--data {name}: no protocol or variant uses "{name}". {suggest(name, others)}')
