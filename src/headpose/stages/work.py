"""A piece of work is a stage with one dataset, protocol or job. It has one key, on any machine."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from headpose.stages.table import STAGES, TABLE, names
from headpose.storage.files import ancestry, digest, is_within, md5_of, walk
from headpose.study.config import Study, split_name
from headpose.study.project import Project


class Work(NamedTuple):
    stage: str
    name: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    @property
    def is_job(self) -> bool:
        return STAGES[self.stage].over == "job"

    def paths(self, templates: Iterable[str]) -> list[str]:
        fields: dict[str, str] = {STAGES[self.stage].over: self.name}
        if self.is_job:
            fields["protocol"], fields["arm"], _ = split_name(self.name)
        return [each.format_map(fields) for each in templates]

    @property
    def deps(self) -> list[str]:
        return self.paths(STAGES[self.stage].all_deps)

    @property
    def outs(self) -> list[str]:
        return self.paths(STAGES[self.stage].outs)

    def key(self, hashes: Mapping[str, str]) -> str:
        """Hash the MD5s of its deps, by which DVC too tells whether it is done."""
        inside = is_within(self.deps)
        return digest({path: md5 for path, md5 in hashes.items() if inside(path)})

    def key_in(self, project: Project) -> str:
        return self.key({path: md5_of(project.root / path) for path in walk(project.root, self.deps)})


class Graph:
    """A study's work, in an order in which it can run, and what each piece waits for."""

    def __init__(self, study: Study) -> None:
        self.work = [Work(stage.name, name) for stage in TABLE for name in names(stage, study)]
        self.writer = {out: work for work in self.work for out in work.outs}
        self.below = defaultdict[str, list[Work]](list)
        for out, work in self.writer.items():
            for folder in PurePosixPath(out).parents:
                self.below[str(folder)].append(work)

    def writers(self, paths: Iterable[str]) -> list[Work]:
        """Return the work that writes these paths, or a folder around them, or anything inside them."""
        found: list[Work] = []
        for path in paths:
            found += [*self.below[path], *(self.writer[up] for up in ancestry(path) if up in self.writer)]
        return list(dict.fromkeys(found))
