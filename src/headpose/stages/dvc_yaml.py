"""The table of stages as dvc.yaml."""

from typing import Any

from headpose.errors import HeadposeError
from headpose.stages.table import TABLE, Stage
from headpose.study.params import dump_yaml, parse_yaml
from headpose.study.project import Project

FORMAT = 2  # of a project
HEADER = (
    "# `headpose init` and `headpose upgrade` write this. It serves every study: params.yaml fills it in.\n"
)
FIELDS = {
    "study": {},
    "dataset": {"dataset": "${key}"},
    "protocol": {"protocol": "${item}"},
    "job": {"job": "${key}", "protocol": "${item.protocol}", "variant": "${item.variant}"},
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
        return {"matrix": {axis: f"${{grid.{axis}s}}" for axis in ("protocol", "variant", "seed")}} | entry
    over = {"dataset": "${datasets}", "protocol": "${grid.protocols}"}.get(stage.over)
    return {"foreach": over, "do": entry} if over else entry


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
