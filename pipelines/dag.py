"""The DAG. The grid is unrolled into named tasks, since Argo is reported to ignore retries inside a loop."""

from pathlib import Path

import yaml
from google.protobuf.json_format import MessageToDict
from kfp import dsl

from components import stages
from headpose.cluster.snapshot import Snapshot
from headpose.files import digest, write_text
from pipelines import pods
from pipelines.cluster import Cluster


def add_tasks(snapshot: Snapshot, cluster: Cluster) -> None:
    study, keys = snapshot.study, snapshot.keys

    def cpu(task: dsl.PipelineTask, title: str) -> dsl.PipelineTask:
        return pods.ordinary(task.set_display_name(title), cluster)

    plan = cpu(stages.plan(snapshot=snapshot.text()), "plan").set_caching_options(False)
    validated, splits = {}, {}
    for name, key in keys["datasets"].items():
        given = {"dataset": name, "key": key, "generation": plan.output}
        faces = cpu(stages.prepare(**given), f"prepare {name}").outputs["faces"]
        validated[name] = cpu(stages.validate(**given, faces=faces), f"validate {name}")
    for name, key in keys["protocols"].items():
        data = {*study.protocols[name].train, *study.protocols[name].test, *study.extra_datasets}
        splits[name] = cpu(stages.split(protocol=name, key=key, generation=plan.output), f"split {name}")
        splits[name].after(*(validated[each] for each in sorted(data)))

    trained: list[dsl.PipelineTask] = []
    evaluated = []
    for job in study.jobs:
        given = {"job": job.name, "key": keys["jobs"][job.name], "generation": plan.output}
        train = pods.training(stages.train(**given).set_display_name(f"train {job.name}"), cluster)
        train.after(splits[job.protocol])
        if len(trained) >= cluster.parallelism:  # so many queues, each of which trains one job at a time
            train.after(trained[-cluster.parallelism])
        trained.append(train)
        evaluated.append(cpu(stages.evaluate(**given, model=train.outputs["model"]), f"evaluate {job.name}"))

    report = cpu(stages.report(key=snapshot.study_key, generation=plan.output), "report").after(*evaluated)
    publish = stages.publish(key=snapshot.study_key, results=report.outputs["results"])
    cpu(publish, "publish").set_caching_options(False)


def compile_pipeline(snapshot: Snapshot, cluster: Cluster, path: Path) -> None:
    @dsl.pipeline(name=snapshot.study.name.replace("_", "-").strip("-") or "headpose")
    def study() -> None:
        """Train and compare a grid of head-pose models, and register the best."""
        add_tasks(snapshot, cluster)

    spec, platform = MessageToDict(study.pipeline_spec), MessageToDict(study.platform_spec)
    share_components(spec, platform["platforms"]["kubernetes"])
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    write_text(path, yaml.dump_all([spec, platform], Dumper=dumper))


def share_components(spec: dict, kubernetes: dict) -> None:
    """Merge equal components. The compiler repeats a stage's source and pod for each of its tasks."""
    tables = [each["deploymentSpec"]["executors"] for each in (spec, kubernetes)]
    first: dict[str, str] = {}
    for _, task in sorted(spec["root"]["dag"]["tasks"].items()):
        name = task["componentRef"]["name"]
        label = spec["components"][name]["executorLabel"]
        task["componentRef"]["name"] = first.setdefault(digest([table[label] for table in tables]), name)
        if task["componentRef"]["name"] != name:
            del spec["components"][name], tables[0][label], tables[1][label]
