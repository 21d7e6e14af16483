"""The DAG, from the table of stages.

The grid is unrolled into named tasks, since Argo is reported to ignore retries inside a loop.
"""

from pathlib import Path

import yaml
from google.protobuf.json_format import MessageToDict
from kfp import dsl

from components import stages
from headpose.kubeflow.snapshot import Snapshot
from headpose.stages.table import STAGES
from headpose.stages.work import Graph, Work
from headpose.storage.files import digest, write_text
from headpose.study.config import Study
from pipelines import pods
from pipelines.cluster import Cluster


def add_tasks(graph: Graph, cluster: Cluster, runs: str) -> None:
    tasks: dict[Work, dsl.PipelineTask] = {}
    trained: list[dsl.PipelineTask] = []
    for work in graph.work[1:]:
        component = getattr(stages, work.stage)
        before = [tasks[each] for each in graph.writers(work.deps) if each in tasks]
        made = {name: output for task in before for name, output in task.outputs.items()}
        given = {name: made[name] for name in component.component_spec.inputs if name in made}
        task = tasks[work] = component(name=work.name, run=runs, **given).after(*before)
        task.set_display_name(str(work)).set_caching_options(not STAGES[work.stage].always)
        if work.stage == "train":  # in so many queues, each of which trains one job at a time
            if len(trained) >= cluster.parallelism:
                task.after(trained[-cluster.parallelism])
            trained.append(pods.training(task, cluster))
        else:
            pods.ordinary(task, cluster)


def compile_pipeline(study: Study, snapshot: Snapshot, cluster: Cluster, path: Path) -> None:
    @dsl.pipeline
    def grid(runs: str) -> None:
        add_tasks(Graph(study), cluster, runs)

    @dsl.pipeline(name=study.name.replace("_", "-").strip("-") or "headpose")
    def pipeline() -> None:
        """Train and compare a grid of head-pose models, and register the best."""
        plan = pods.ordinary(stages.plan(snapshot=snapshot.text()), cluster).set_caching_options(False)
        grid(runs=plan.output)

    spec, platform = MessageToDict(pipeline.pipeline_spec), MessageToDict(pipeline.platform_spec)
    tasks = spec["components"]["comp-grid"]["dag"]["tasks"]
    for task in tasks.values():  # each takes its own entry of the plan's answer
        selector = f'parseJson(string_value)["{task["taskInfo"]["name"]}"]'
        task["inputs"]["parameters"]["run"]["parameterExpressionSelector"] = selector
    share_components(tasks, spec, platform["platforms"]["kubernetes"])
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    write_text(path, yaml.dump_all([spec, platform], Dumper=dumper))


def share_components(tasks: dict, spec: dict, kubernetes: dict) -> None:
    """Merge equal components. The compiler repeats a stage's source and pod for each of its tasks."""
    tables = [each["deploymentSpec"]["executors"] for each in (spec, kubernetes)]
    first: dict[str, str] = {}
    for _, task in sorted(tasks.items()):
        name = task["componentRef"]["name"]
        label = spec["components"][name]["executorLabel"]
        task["componentRef"]["name"] = first.setdefault(digest([table[label] for table in tables]), name)
        if task["componentRef"]["name"] != name:
            del spec["components"][name], tables[0][label], tables[1][label]
