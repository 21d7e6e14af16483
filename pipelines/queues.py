"""Which job waits for which, so that `parallelism` of them train at once and all queues end together."""

import heapq
from itertools import batched, pairwise
from typing import NamedTuple

from headpose.datasets.formats import PUBLISHED
from headpose.stages.costs import Faces, training
from headpose.study.config import Study
from headpose.study.project import Project

GROUP_SIZE = 110  # jobs in one DAG: with the longest names, that stays under Argo's limit
USUAL_FACES = 10_000


class Group(NamedTuple):
    """The jobs of one DAG: several whole queues, or a stretch of a long one."""

    jobs: list[str]
    after: dict[str, str]  # from a job to the one before it in its queue


def groups_of(project: Project, study: Study, parallelism: int) -> list[Group]:
    groups: list[Group] = []
    for queue in balanced_queues(project, study, parallelism):
        before = {later: earlier for earlier, later in pairwise(queue)}
        for stretch in batched(queue, GROUP_SIZE, strict=False):
            whole = len(stretch) == len(queue)
            if not (whole and groups and is_open(groups[-1], len(stretch))):
                groups.append(Group([], {}))
            groups[-1].jobs.extend(stretch)
            groups[-1].after.update({job: before[job] for job in stretch if job in before})
    return groups


def is_open(group: Group, count: int) -> bool:
    waits_for_another = not {*group.after.values()} <= {*group.jobs}
    return len(group.jobs) + count <= GROUP_SIZE and not waits_for_another


def balanced_queues(project: Project, study: Study, count: int) -> list[list[str]]:
    """Give the costliest job that is left to the queue with the least to do. An arm's seeds spread evenly."""
    faces = {name: faces_in(project, study, name) for name in study.used_datasets}
    costs = {
        job.name: training(job.settings, Faces.before_splitting(study, job, faces)) for job in study.jobs
    }
    queues: list[tuple[float, int, list[str]]] = [(0, number, []) for number in range(min(count, len(costs)))]
    for job in sorted(costs, key=lambda name: -costs[name]):
        load, number, queue = queues[0]
        heapq.heapreplace(queues, (load + costs[job], number, [*queue, job]))
    return [queue for *_, queue in sorted(queues, key=lambda each: each[1])]


def faces_in(project: Project, study: Study, name: str) -> int:
    """Estimate a dataset's size without listing it."""
    if (dataset := study.datasets[name]).render:
        return dataset.render.count
    if (path := project.locate(str(dataset.path))).is_file():
        return path.read_bytes().count(b"\n") + 1
    return PUBLISHED[name].faces if name in PUBLISHED else USUAL_FACES
