"""The pipeline, written once. dvc.yaml, the Kubeflow DAG, each key and each pod's inputs follow from it.

The stage NAME is the function `NAME(project, plan, name)` in `stages/NAME.py`.
"""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from typing import Any, Literal

from headpose.inference.builtin import builtin_folder
from headpose.inference.card import network_hash
from headpose.study.config import Study
from headpose.study.plan import Plan
from headpose.study.settings import Settings

PIXELS, WEIGHTS = ("*/shard-*.parquet",), ("*.safetensors", "*.onnx", "*.npy")


@dataclass(frozen=True)
class Stage:
    """Its key is the hash of its `deps`, among them the file in which `plan` puts its settings and code."""

    name: str
    over: Literal["study", "dataset", "protocol", "job"]
    summary: str
    deps: tuple[str, ...] = ()
    outs: tuple[str, ...] = ()
    settings: Callable[[Plan, str], Any] = lambda plan, name: None
    libraries: tuple[str, ...] = ()  # whose minor versions can change the result
    optional: Callable[[Plan, str], dict[str, Any]] = lambda plan, name: {}  # modules, and whether they run
    reads: Callable[[Plan, str], list[str]] = lambda plan, name: []  # beside the deps, which vouch for these
    skips: tuple[str, ...] = ()  # patterns of files that it never opens
    always: bool = False

    @property
    def all_deps(self) -> tuple[str, ...]:
        planned = f"work/plan/{self.name}" + ("" if self.over == "study" else f"/{{{self.over}}}")
        return self.deps if self.always else (f"{planned}.json", *self.deps)


def prepared(datasets: Iterable[str]) -> list[str]:
    return [f"work/prepared/{name}" for name in datasets]


def prepare_settings(plan: Plan, name: str) -> Any:
    keys = {"render", "cropped", "region", "angles", "columns"}
    return plan.study.datasets[name].model_dump(include=keys) | {"data": plan.data.get(name)}


def validate_settings(plan: Plan, name: str) -> Any:
    dataset = plan.study.datasets[name]
    return dataset.model_dump(include={"min_coverage", "max_unreadable"}) | {
        "judge": dataset.check_geometry and network_hash(builtin_folder()),
        "trained_on": plan.study.trains_on(name),
    }


def split_settings(plan: Plan, name: str) -> Any:
    extra = {arm.name: arm.settings.extra_data for arm in plan.study.arms.values()}
    models = [[each.folder, each.seen_whole] for each in plan.models.values()]
    return plan.study.protocols[name].model_dump() | {
        "extra_data": extra,
        "models": models,
        "project": plan.project,
    }


def train_settings(plan: Plan, name: str) -> Any:
    """A file or a model counts by its content, and not by its address."""
    job = plan.study.job(name)
    models = {key: plan.models[each] for key, each in job.settings.models.items()}
    content = {key: each.weights if key == "init_from" else each.network for key, each in models.items()}
    hashes = content | plan.plugins[job.arm] | {"weights": plan.weights.get(job.settings.weights)}
    settings = job.tracked["settings"] | {key: value for key, value in hashes.items() if value}
    return settings | {"seed": job.seed, "crop": astuple(job.settings.training_crop)}


def training_code(settings: Settings) -> dict[str, Any]:
    """Only some jobs ask another model about their faces, or render pictures with no head."""
    asking = ["headpose.evaluation", "headpose.datasets.sightings", "headpose.inference"]
    return dict.fromkeys(asking, settings.models) | {"headpose.datasets.rendered": settings.self_framing}


def export_settings(plan: Plan, name: str) -> Any:
    job = plan.study.job(name)
    described = {"licence", "region", "angles"}
    return {
        "job": job.tracked,
        "project": plan.project,
        "data": [plan.study.datasets[each].model_dump(include=described) for each in plan.study.seen_by(job)],
        "models": [plan.models[each].model_dump() for each in job.settings.models.values()],
    }


def evaluate_settings(plan: Plan, name: str) -> Any:
    start = plan.study.job(name).settings.init_from
    return {"init_from": start and plan.models[start].network}


def job_faces(plan: Plan, name: str) -> list[str]:
    job = plan.study.job(name)
    return [*prepared(plan.study.seen_by(job)), *plan.cached_files(job.settings)]


def test_faces(plan: Plan, name: str) -> list[str]:
    job = plan.study.job(name)
    protocol = plan.study.protocols[job.protocol]
    validated = protocol.train if job.settings.init_from else []  # for the starting model
    return [*prepared(protocol.test + validated), *plan.cached_files(job.settings)]


def all_data(plan: Plan, name: str) -> list[str]:
    return [*prepared(plan.study.used_datasets), ".cache/models"]


def report_inputs(plan: Plan, name: str) -> list[str]:
    tested = [each for protocol in plan.study.grid.protocols for each in plan.study.protocols[protocol].test]
    summaries = [f"{folder}/summary.json" for folder in prepared(plan.study.used_datasets)]
    return ["work/plan", "work/splits", *summaries, *prepared(tested)]


MANIFESTS = ("work/splits/{protocol}/train.json", "work/splits/{protocol}/extra/{arm}.json")
REPORTS = ("results.csv", "index.html", "tables.md", "tables.tex", "latex", "metrics.json")

TABLE = [
    Stage(
        "plan",
        "study",
        "Check params.yaml, and hash the data, the settings and the code.",
        outs=("work/plan",),
        always=True,
    ),
    Stage(
        "prepare",
        "dataset",
        "Read the labels as rotation matrices, and find the faces.",
        outs=("work/prepared/{dataset}",),
        settings=prepare_settings,
        optional=lambda plan, name: {"headpose.datasets.rendered": plan.study.datasets[name].render},
    ),
    Stage(
        "validate",
        "dataset",
        "Check the labels with Great Expectations.",
        deps=("work/prepared/{dataset}",),
        outs=("work/validated/{dataset}.json",),
        settings=validate_settings,
    ),
    Stage(
        "split",
        "protocol",
        "Divide the people between training, validation and test.",
        deps=("work/validated",),
        outs=("work/splits/{protocol}",),
        settings=split_settings,
        reads=all_data,
        skips=PIXELS + WEIGHTS,
    ),
    Stage(
        "train",
        "job",
        "Train one job, and keep its best epoch on the validation faces.",
        deps=MANIFESTS,
        outs=("runs/{job}/weights", "runs/{job}/history.csv"),
        settings=train_settings,
        libraries=("torch", "timm", "roma"),
        optional=lambda plan, name: training_code(plan.study.job(name).settings),
        reads=job_faces,
    ),
    Stage(
        "export",
        "job",
        "Package the weights as a model folder, with ONNX graphs and a card.",
        deps=("runs/{job}/weights", *MANIFESTS),
        outs=("runs/{job}/model",),
        settings=export_settings,
        reads=job_faces,
        skips=PIXELS,
    ),
    Stage(
        "evaluate",
        "job",
        "Score the model on each test set.",
        deps=("runs/{job}/model", "work/splits/{protocol}/test.json", MANIFESTS[0]),
        outs=("runs/{job}/evaluation",),
        settings=evaluate_settings,
        reads=test_faces,
    ),
    Stage(
        "report",
        "study",
        "Gather the grid into tables and plots.",
        deps=("work/validated", "runs"),
        outs=tuple(f"reports/{name}" for name in REPORTS),
        settings=lambda plan, name: plan.study.model_dump(),
        reads=report_inputs,
        skips=WEIGHTS,
    ),
    Stage(
        "publish",
        "study",
        "Bring MLflow in line with the files, and promote the champion.",
        deps=("reports/results.csv",),
        reads=lambda plan, name: ["work", "runs", "reports", ".cache/models"],
        skips=(*PIXELS, *(f"runs/{pattern}" for pattern in WEIGHTS)),  # it fetches those of a contest
        always=True,
    ),
]
STAGES = {stage.name: stage for stage in TABLE}


def names(stage: Stage, study: Study) -> list[str]:
    """Return what the stage runs over in this study."""
    if stage.over == "job":
        return [job.name for job in study.jobs]
    return {"study": [""], "dataset": study.used_datasets, "protocol": study.grid.protocols}[stage.over]
