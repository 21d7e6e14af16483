"""Read `params.yaml`, and explain what is wrong with it."""

import io
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, RoundTripRepresenter, YAMLError

from headpose.errors import HeadposeError
from headpose.study.config import Study
from headpose.study.faults import explain
from headpose.study.plan import Plan
from headpose.study.project import Project


def parse_yaml(source: str | bytes, origin: str) -> Any:
    """Read YAML 1.2, as DVC does: `1e-3` is a number and `off` is text."""
    try:
        return YAML(typ="safe", pure=True).load(source)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{origin}, line {mark.line + 1}" if mark else origin
        raise HeadposeError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}.") from None


class SpellsNull(RoundTripRepresenter):
    """A class of our own, since a change to ruamel's would also reach dvc.lock."""


SpellsNull.add_representer(type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null"))


def dump_yaml(content: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.Representer = 4096, SpellsNull
    yaml.dump(content, text)
    return text.getvalue()


def load_plan(project: Project) -> Plan:
    if not project.plan.exists():
        raise HeadposeError("There is no plan yet. Run the stages in order: dvc repro")
    return Plan.model_validate_json(project.plan.read_bytes())


def load_study(path: Path) -> Study:
    if not path.is_file():
        raise HeadposeError(
            f"No {path.name} in {path.parent}. Go to a project, or make one: headpose init DIR"
        )
    return parse_study(path.read_bytes(), path.name)


def parse_study(source: str | bytes, origin: str) -> Study:
    try:
        return Study.model_validate(parse_yaml(source, origin))
    except ValidationError as error:
        # A fault in the defaults comes back in every variant, and a union has one for each member.
        faults: dict[object, str] = {}
        for fault in error.errors():
            keys = [str(key) for key in fault["loc"] if not re.search(r"\[|constrained-", str(key))]
            setting = keys[2:] if keys[:1] == ["variants"] else keys[1:] if keys[:1] == ["defaults"] else keys
            cause = explain(fault)
            same = (*setting, repr(fault["input"])) if setting else cause
            faults.setdefault(same, ": ".join(filter(None, [origin, ".".join(keys), cause])))
        raise HeadposeError("\n".join(faults.values())) from None
