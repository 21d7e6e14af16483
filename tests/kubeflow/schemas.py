"""Parse a compiled pipeline as strictly as a release's API server does, with that release's own schemas.

Each release's protobufs need a process of their own, which runs this file.
"""

import json
import subprocess
import sys
from importlib import util
from pathlib import Path
from types import SimpleNamespace

RELEASES = {"2.15": "==2.15.0", "2.16": "==2.16.0", "newest": ""}


def install(release, folder):
    from support import uv

    packages = [f"{name}{RELEASES[release]}" for name in ("kfp-pipeline-spec", "kfp-kubernetes")]
    uv("pip", "install", "--no-deps", "--target", folder, *packages)


def fault(folder, spec, platform):
    """Return why the release in this folder refuses the two documents, or "" if it takes them."""
    given = json.dumps([spec, platform])
    done = subprocess.run([sys.executable, __file__, folder], input=given, capture_output=True, text=True)
    return done.stderr if done.returncode else ""


def module(folder, name):
    (path,) = Path(folder).rglob(f"{name}.py")
    found = util.spec_from_file_location(name, path)
    found.loader.exec_module(loaded := util.module_from_spec(found))
    return loaded


if __name__ == "__main__":
    from google.protobuf.json_format import ParseDict

    pipeline = module(sys.argv[1], "pipeline_spec_pb2")
    sys.modules["kfp.pipeline_spec"] = SimpleNamespace(pipeline_spec_pb2=pipeline)  # not the installed kfp's
    sys.modules["kfp"], sys.modules["pipeline_spec_pb2"] = SimpleNamespace(), pipeline
    kubernetes = module(sys.argv[1], "kubernetes_executor_config_pb2")
    spec, platform = json.load(sys.stdin)
    executors = ParseDict(spec["deploymentSpec"], pipeline.PipelineDeploymentConfig()).executors
    ParseDict(platform, pipeline.PlatformSpec())
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    parsed = ParseDict(spec, pipeline.PipelineSpec())
    for component in [parsed.root, *parsed.components.values()]:
        if not component.HasField("dag"):
            assert component.executor_label in executors
            ParseDict(pods[component.executor_label], kubernetes.KubernetesExecutorConfig())
        for task in component.dag.tasks.values():
            called = parsed.components[task.component_ref.name].input_definitions
            assert set(task.inputs.parameters) == set(called.parameters)
            assert set(task.inputs.artifacts) == set(called.artifacts)
            assert set(task.dependent_tasks) <= set(component.dag.tasks)
