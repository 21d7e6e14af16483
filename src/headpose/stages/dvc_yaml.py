"""The table of stages as dvc.yaml."""

from typing import Any

from ruamel.yaml import YAML

from headpose.errors import HeadposeError
from headpose.stages.table import TABLE, Stage
from headpose.storage.files import write_text
from headpose.study.compose import inline
from headpose.study.config import Study
from headpose.study.params import dump_yaml, parse_yaml
from headpose.study.project import Project

FORMAT = 3  # of a project
HEADER = (
    "# `headpose init` and `headpose upgrade` write this. params.yaml fills it in, but for a sweep's arms.\n"
)
FIELDS = {
    "study": {},
    "dataset": {"dataset": "${key}"},
    "protocol": {"protocol": "${item}"},
    "job": {"job": "${key}", "protocol": "${item.protocol}", "arm": "${item.variant}"},
}
CURVE = {"x": "epoch", "y": "val_geodesic", "y_label": "validation geodesic error (°)", "title": "${key}"}


def dvc_stages() -> dict[str, Any]:
    return {stage.name: repeated(stage, body(stage)) for stage in TABLE}


def dvc_yaml() -> str:
    return HEADER + dump_yaml({"stages": dvc_stages()})


def body(stage: Stage) -> dict[str, Any]:
    fields = FIELDS[stage.over]
    entry: dict[str, Any] = {
        "desc": stage.summary,
        "cmd": f"headpose stage {stage.name} {fields.get(stage.over, '')}".strip(),
        "always_changed": stage.always,
        "deps": [each.format_map(fields) for each in stage.all_deps],
    }
    if stage.name == "plan":
        entry |= {"meta": {"format": FORMAT}, "params": [{"params.yaml": None}]}
    for out in (each.format_map(fields) for each in stage.outs):
        if out.endswith("history.csv"):
            entry["plots"] = [{out: dict(CURVE)}]
        else:
            kind = "metrics" if out.endswith("metrics.json") else "outs"
            cached = not out.startswith(("reports/", "work/plan"))
            entry.setdefault(kind, []).append(out if cached else {out: {"cache": False}})
    return {key: value for key, value in entry.items() if value}


def repeated(stage: Stage, entry: dict[str, Any]) -> dict[str, Any]:
    if stage.over == "job":
        return {"matrix": {key: f"${{grid.{key}s}}" for key in ("protocol", "variant", "seed")}} | entry
    over = {"dataset": "${datasets}", "protocol": "${grid.protocols}"}.get(stage.over)
    return {"foreach": over, "do": entry} if over else entry


def stale_matrices(pipeline: Any, study: Study) -> list[Any]:
    """Return the matrices of dvc.yaml that give other jobs than the study's."""
    stages = (pipeline["stages"].get(stage.name, {}) for stage in TABLE)
    return [
        each["matrix"] for each in stages if "matrix" in each and each["matrix"]["variant"] != axis(study)
    ]


def axis(study: Study) -> str | list[str]:
    """A matrix has fixed axes, so DVC cannot multiply a sweep out. Its arms stand in for the variants."""
    return list(study.arms) if study.grid.sweep else "${grid.variants}"


def list_arms(project: Project, study: Study) -> bool:
    """Bring dvc.yaml up to date with the sweep, and keep the rest. Return whether it has changed."""
    pipeline = YAML().load(project.pipeline)
    for matrix in (stale := stale_matrices(pipeline, study)):
        matrix["variant"] = inline(axis(study))
    if stale:
        write_text(project.pipeline, dump_yaml(pipeline))
    return bool(stale)


def is_stale(project: Project, study: Study) -> bool:
    return bool(stale_matrices(parse_yaml(project.pipeline.read_bytes(), "dvc.yaml"), study))


def refuse_stale(project: Project, study: Study) -> None:
    if is_stale(project, study):
        raise HeadposeError(
            "dvc.yaml does not list the jobs that grid.sweep gives today. Run: headpose run\n"
            "Or, to stay with DVC: headpose upgrade && dvc repro"
        )


def project_format(project: Project) -> int:
    match parse_yaml(project.pipeline.read_bytes(), "dvc.yaml") if project.pipeline.exists() else None:
        case {"stages": {"plan": {"meta": {"format": int(found)}}}} if found > FORMAT:
            raise HeadposeError(f"{project.root} was made by a later headpose. Install that release.")
        case {"stages": {"plan": {"meta": {"format": int(found)}}}}:
            return found
        case {"stages": {"plan": _}}:
            return 1
    return FORMAT


def refuse_outdated(project: Project) -> None:
    if project_format(project) < FORMAT:
        raise HeadposeError(f"{project.root} was made by an earlier headpose. Run there: headpose upgrade")
