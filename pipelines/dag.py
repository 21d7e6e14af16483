"""The DAG, from the table of stages.

    plan → study [ datasets and protocols → queues [ job [ train → export → evaluate ] → job … ] → report … ]

Every job calls the same small DAG, since Argo takes none of more than 128 KiB. The jobs wait in queues
and not in a ParallelFor, inside which the released backends are reported to ignore retries.
"""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.json_format import MessageToDict
from kfp import dsl

from components import stages
from headpose.errors import HeadposeError
from headpose.kubeflow.snapshot import Snapshot
from headpose.stages.table import STAGES, TABLE
from headpose.stages.work import Graph, Work
from headpose.storage.files import write_text
from headpose.study.config import Study
from pipelines import pods
from pipelines.cluster import Cluster
from pipelines.queues import Group

LIMIT = 131_072  # bytes of one component, escaped, that Argo can hand to a driver
STRING = {"parameterType": "STRING"}

Spec = dict[str, Any]


def compile_pipeline(
    study: Study, snapshot: Snapshot, cluster: Cluster, groups: list[Group], path: Path
) -> None:
    with ThreadPoolExecutor(1) as thread:  # kfp inspects the whole stack at each call, which takes seconds
        spec, platform = thread.submit(compile_stages, study, snapshot, cluster).result()
    root, graph = spec["root"]["dag"]["tasks"], Graph(study)
    templates = {name: root.pop(name) for name in STAGES if name != "plan"}
    of_job = [work for work in graph.work if work.name == study.jobs[0].name]
    shared = [work for work in graph.work[1:] if STAGES[work.stage].over != "job"]
    group_of = {job: f"jobs-{number}" for number, group in enumerate(groups, 1) for job in group.jobs}
    keys = {work: f"{work.stage}-{number}" for number, work in enumerate(shared, 1)}
    keys |= {work: group_of[work.name] for work in graph.work if work.name in group_of}

    def waits_for(work: Iterable[Work], among: dict[Work, str]) -> set[str]:
        return {among[each] for piece in work for each in graph.writers(piece.deps) if each in among}

    def stage_task(work: Work, among: dict[Work, str], title: str, name: Spec) -> Spec:
        task, before = templates[work.stage], [each for each in graph.writers(work.deps) if each in among]
        artifacts = {  # each comes from the task before it that has an output of that name
            output: {"taskOutputArtifact": {"producerTask": among[each], "outputArtifactKey": output}}
            for each in before
            for output in outputs_of(each.stage) & inputs_of(work.stage)
        }
        inputs = {"parameters": {"name": name, "run": entry(title)}} | (
            {"artifacts": artifacts} if artifacts else {}
        )
        return task | {
            "taskInfo": {"name": title},
            "inputs": inputs,
            "dependentTasks": sorted(waits_for([work], among)),
        }

    job_keys = {work: work.stage for work in of_job}
    job_tasks = {work.stage: stage_task(work, job_keys, work.stage, given("name")) for work in of_job}
    dags = {"job": dag(job_tasks, "name", "runs")}
    tasks = {keys[work]: stage_task(work, keys, str(work), constant(work.name)) for work in shared}
    for number, group in enumerate(groups, 1):
        name, numbers = f"jobs-{number}", {job: f"job-{index}" for index, job in enumerate(group.jobs, 1)}
        before = waits_for((Work(each.stage, job) for each in of_job for job in group.jobs), keys) - {name}
        before |= {group_of[job] for job in group.after.values() if job not in numbers}
        tasks[name] = call(name, name, before, runs=given("runs"))
        dags[name] = dag(
            {
                key: call(
                    "job",
                    job,
                    filter(None, [numbers.get(group.after.get(job, ""))]),
                    name=constant(job),
                    runs=entry(job),
                )
                for job, key in numbers.items()
            },
            "runs",
        )
    dags["study"] = dag(tasks, "runs")
    planned = {"taskOutputParameter": {"producerTask": "plan", "outputParameterKey": "Output"}}
    root["study"] = call("study", "study", ["plan"], runs=planned)
    spec["components"] |= {f"comp-{name}": each for name, each in dags.items()}
    refuse_oversized(spec)
    write_text(path, yaml.dump_all([spec, platform], Dumper=PlainDumper))


def compile_stages(study: Study, snapshot: Snapshot, cluster: Cluster) -> tuple[Spec, Spec]:
    """Let kfp compile one task of each stage, with its pod. It takes minutes for a large grid's."""

    @dsl.pipeline(name=study.name.replace("_", "-").strip("-") or "headpose")
    def pipeline(data_version: str = "", settings: str = "") -> None:
        """Train and compare a grid of head-pose models, and register the best.

        Args:
            data_version: What `python -m pipelines publish-data` printed, or latest. Empty is as compiled.
            settings: Changes to params.yaml that keep its grid, such as {epochs: 3, variants.small.turn: 10}.
        """
        made: dict[str, Any] = {}
        for stage in TABLE:
            if stage.name == "plan":
                task = stages.plan(snapshot=snapshot.packed(), data_version=data_version, settings=settings)
            else:
                artifacts = {name: made[name] for name in inputs_of(stage.name) & made.keys()}
                made |= (task := getattr(stages, stage.name)(name="", run="", **artifacts)).outputs
            place = pods.training if stage.name == "train" else pods.ordinary
            place(task, cluster).set_caching_options(not stage.always)

    return MessageToDict(pipeline.pipeline_spec), MessageToDict(pipeline.platform_spec)


def inputs_of(stage: str) -> set[str]:
    return set(getattr(stages, stage).component_spec.inputs)


def outputs_of(stage: str) -> set[str]:
    return set(getattr(stages, stage).component_spec.outputs or ())


def dag(tasks: dict[str, Spec], *inputs: str) -> Spec:
    return {"dag": {"tasks": tasks}, "inputDefinitions": {"parameters": dict.fromkeys(inputs, STRING)}}


def call(component: str, title: str, after: Iterable[str], **parameters: Spec) -> Spec:
    task = {"componentRef": {"name": f"comp-{component}"}, "taskInfo": {"name": title}}
    return task | {"inputs": {"parameters": parameters}, "dependentTasks": sorted(after)}


def constant(value: str) -> Spec:
    return {"runtimeValue": {"constant": value}}


def given(name: str) -> Spec:
    return {"componentInputParameter": name}


def entry(name: str) -> Spec:
    """Select a task's own part of plan's answer, so that no other part is in its key in Kubeflow's cache."""
    return given("runs") | {"parameterExpressionSelector": f'parseJson(string_value)["{name}"]'}


def refuse_oversized(spec: Spec) -> None:
    for name, component in (spec["components"] | {"root": spec["root"]}).items():
        if (size := len(json.dumps(json.dumps(component, separators=(",", ":"))))) >= LIMIT:
            remedy = "Move code into the image, or `dvc add` folders in place of single files."
            raise HeadposeError(
                f"The pipeline's {name} takes {size:,} bytes, and Argo allows {LIMIT:,}. "
                + (remedy if name == "root" else "Divide the study.")
            )


class PlainDumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True
