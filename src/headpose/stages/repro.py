"""`headpose run`: DVC says what must run and records it, as in `dvc repro`, and a pool does the work."""

import logging
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby

import networkx
from dvc.exceptions import DvcException
from dvc.repo import Repo, lock_repo
from dvc.repo.reproduce import collect_stages, get_active_graph, plan_repro
from dvc.stage import Stage
from dvc.stage.cache import RunCacheNotFoundError
from dvc.stage.serialize import to_lockfile
from dvc.utils.serialize import modify_yaml
from filelock import FileLock, Timeout

from headpose.errors import HeadposeError
from headpose.stages.dvc_yaml import list_arms
from headpose.stages.pool import Pool
from headpose.stages.table import STAGES
from headpose.stages.tally import Tally
from headpose.stages.work import Work
from headpose.stages.worker import stop
from headpose.storage.files import atomically
from headpose.study.config import Study
from headpose.study.project import Project

log = logging.getLogger(__name__)


def repro(project: Project, study: Study, jobs: int) -> str:
    """Return what `publish` has to tell the user."""
    with opened(project) as repo:
        if list_arms(project, study):
            log.info("dvc.yaml now lists the grid's jobs. Commit it with params.yaml.")
        graph = get_active_graph(repo.index.graph)
        order = plan_repro(graph, collect_stages(repo, [str(project.pipeline)]))
        run = Run(Pool(project, jobs), study, graph)
        try:
            with run.pool:
                return run.through(order)
        finally:
            write_lock(project, repo, [stage for stage in order if stage in run.changed])


@contextmanager
def opened(project: Project) -> Iterator[Repo]:
    """Hold the project, and let SIGTERM end the run as tidily as Ctrl-C does."""
    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    handler = signal.signal(signal.SIGTERM, stop)
    try:
        with (
            FileLock(project.cache / "run.lock", blocking=False),
            Repo(str(project.root)) as repo,
            lock_repo(repo),
            repo.scm_context(),
        ):
            yield repo
    except Timeout:
        raise HeadposeError("Another `headpose run` is under way in this folder. Wait, or stop it.") from None
    except DvcException as error:
        raise HeadposeError(f"DVC: {error}{f': {error.__cause__}' if error.__cause__ else ''}") from None
    finally:
        signal.signal(signal.SIGTERM, handler)


def work_of(stage: Stage) -> Work | None:
    """Return what one of our stages does. The user's own, and any that they have altered, are left to DVC."""
    name, _, over = getattr(stage, "name", "").partition("@")
    ours = name in STAGES and stage.cmd == f"headpose stage {Work(name, over)}" and not stage.frozen
    return Work(name, over) if ours and stage.relpath == "dvc.yaml" else None


class Run:
    def __init__(self, pool: Pool, study: Study, graph: networkx.DiGraph) -> None:
        self.pool, self.graph, self.tally = pool, graph, Tally(pool, study)
        self.stages = {work: stage for stage in graph if (work := work_of(stage))}
        self.changed: set[Stage] = set()  # whose entries in dvc.lock are out of date
        self.blocked: set[Stage] = set()  # by a failed job
        self.said = ""

    def through(self, order: list[Stage]) -> str:
        for of_jobs, group in groupby(order, lambda stage: (work := work_of(stage)) and work.is_job):
            stages = [stage for stage in group if stage not in self.blocked]
            if of_jobs is None:
                self.by_dvc(stages)
            else:
                work = list(filter(None, map(work_of, stages)))
                self.in_pool(self.of_stale_jobs(work) if of_jobs else work)
        if self.blocked:  # the report marks the failed jobs, and then fails with their list
            [outcome] = self.pool.run([Work("report")])
            raise HeadposeError(outcome.failure or "A job failed. Its error is above.")
        return self.said

    def by_dvc(self, stages: list[Stage]) -> None:
        for stage in stages:
            if stage.reproduce(upstream=list(self.graph.successors(stage))):
                stage.dump(update_pipeline=False)
                self.pool.view.say(f"{stage.addressing}: done.")

    def of_stale_jobs(self, work: list[Work]) -> list[Work]:
        """Return each job's work from its first changed stage on."""
        jobs, stale = set(), []
        for piece in work:
            if piece.name in jobs or self.stages[piece].changed():
                jobs.add(piece.name)
                stale.append(piece)
        self.tally.expect(stale)
        return stale

    def in_pool(self, work: list[Work]) -> None:
        for outcome in self.pool.run(work, self.begin):
            stage = self.stages[outcome.work]
            if not outcome.failure:
                self.record(stage)
            elif outcome.work.is_job:
                self.blocked |= networkx.ancestors(self.graph, stage)
            else:
                raise HeadposeError(outcome.failure)
            self.said = outcome.said or self.said
            self.tally.finish(outcome)

    def begin(self, work: Work) -> bool:
        """Do what DVC does before a stage's command, and return whether that must run."""
        if (stage := self.stages[work]).changed():
            stage.remove_outs()
            try:
                stage.repo.stage_cache.restore(stage)
            except RunCacheNotFoundError:
                stage.save_deps()
                return True
            self.record(stage)
        self.tally.skip(work)
        return False

    def record(self, stage: Stage) -> None:
        """Do what DVC does after the command. From here on, its run cache keeps the work through a kill."""
        stage.save(run_cache=all(out.use_cache for out in stage.outs))
        stage.commit()
        self.changed.add(stage)


def write_lock(project: Project, repo: Repo, stages: list[Stage]) -> None:
    """DVC rewrites dvc.lock in place after each stage, which takes seconds in a large grid. Do it once."""
    if not stages:
        return
    with atomically(project.lock) as partial:
        if project.lock.exists():
            shutil.copyfile(project.lock, partial)
        with modify_yaml(partial) as content:
            content.setdefault("schema", "2.0")
            for stage in stages:
                content.setdefault("stages", {}).update(to_lockfile(stage))
    repo.scm_context.track_file(project.lock.name)
