"""All that pods need to know of a project, and a hash of what each task depends on."""

import json
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from headpose.buckets import open_bucket
from headpose.cluster import objects, remote
from headpose.config import UNTRACKED, Job, Settings, Study
from headpose.errors import HeadposeError
from headpose.files import digest, write_text
from headpose.model_source import is_uri
from headpose.params import parse_study
from headpose.plugins import plugin_file
from headpose.project import Project


class Source(BaseModel):
    """Where one version of a dataset, a weights file or a model folder is."""

    version: str
    path: str  # from the project's root in the remote, or else absolute on this machine
    remote: str | None = None
    outputs: objects.Hashes = {}

    def fetch(self, root: Path, with_images: bool = False) -> Path:
        if self.remote:
            remote.fetch(open_bucket(self.remote), self.outputs, self.path, root, with_images)
        elif not Path(self.path).exists():
            raise HeadposeError(
                f"{self.path} is not on this machine. `dvc add` and `dvc push` it, then submit."
            )
        return root / self.path


class Snapshot(BaseModel):
    params: str
    identity: str
    commit: str | None
    image: str
    plugins: dict[str, str]  # the text of each of the user's own .py files
    datasets: dict[str, Source]  # by name
    weights: dict[str, Source]  # by the path in params.yaml

    @cached_property
    def study(self) -> Study:
        return parse_study(self.params, "params.yaml")

    @property
    def study_without_devices(self) -> Study:
        """The study, for checks on a machine that need not have the jobs' GPU."""
        variants = {
            name: each.model_copy(update={"device": "auto"}) for name, each in self.study.variants.items()
        }
        return self.study.model_copy(update={"variants": variants})

    def text(self) -> str:
        """Return JSON with nothing in it that Argo or Kubernetes would take for a placeholder."""
        return json.dumps(self.model_dump()).replace("{{", r"\u007b\u007b").replace("$", r"\u0024")

    def lay_out(self, project: Project) -> None:
        write_text(project.params, self.params)
        write_text(project.identity_file, self.identity)
        for name, text in self.plugins.items():
            write_text(objects.inside(project.root, name), text)

    def fetch_weights(self, project: Project, settings: Settings) -> None:
        for name in weight_paths(settings):
            found = self.weights[name].fetch(project.root)
            if not Path(name).is_absolute() and not (link := objects.inside(project.root, name)).exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(found)

    def dataset_key(self, name: str) -> str:
        source, settings = self.datasets.get(name), self.study.datasets[name].model_dump(exclude={"path"})
        return digest([self.image, name, settings, source and source.version])

    def protocol_key(self, name: str, extra_data: list[str]) -> str:
        protocol = self.study.protocols[name]
        data = [self.dataset_key(each) for each in protocol.train + protocol.test + extra_data]
        return digest([name, protocol.model_dump(), data])

    def job_key(self, job: Job) -> str:
        data = self.protocol_key(job.protocol, job.settings.extra_data)
        code = [self.plugins[name] for name in plugin_paths(job.settings)]
        weights = [self.weights[name].version for name in weight_paths(job.settings)]
        tracked = job.model_dump(exclude={"settings": UNTRACKED})
        return digest([self.identity, self.study.name, tracked, data, code, weights])

    @cached_property
    def study_key(self) -> str:
        return digest(self.model_dump(exclude={"commit"}))

    @cached_property
    def keys(self) -> dict[str, dict[str, str]]:
        """Kubeflow's cache sees only a task's arguments, so each task is given one of these."""
        study = self.study
        return {
            "datasets": {name: self.dataset_key(name) for name in study.used_datasets},
            "protocols": {
                name: self.protocol_key(name, study.extra_datasets) for name in study.grid.protocols
            },
            "jobs": {job.name: self.job_key(job) for job in study.jobs},
            "study": {study.name: self.study_key},
        }


def plugin_paths(settings: Settings) -> list[str]:
    return list(filter(None, map(plugin_file, [settings.backbone, settings.representation, settings.loss])))


def weight_paths(settings: Settings) -> list[str]:
    return [path for path in (settings.weights_file, *settings.models.values()) if path and not is_uri(path)]
