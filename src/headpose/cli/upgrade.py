"""`headpose upgrade`. Each step is whole or absent and can be repeated, and the last one marks it as done."""

from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from headpose.cli.scaffold import write_gitignore
from headpose.datasets import formats, lineage, shards
from headpose.errors import HeadposeError
from headpose.inference.card import CARD, Card
from headpose.registry.carried_code import isolate_versions
from headpose.registry.champion import CHAMPION, PINNED, Registry
from headpose.registry.store import open_store
from headpose.registry.versions import link_logged_model
from headpose.stages.dvc_yaml import FORMAT, dvc_stages, list_arms, project_format
from headpose.storage.files import read_json, write_json, write_text
from headpose.study.config import Study
from headpose.study.params import dump_yaml, load_study
from headpose.study.project import Project

OUTDATED_NOTE = "# MLflow's store is a view: `dvc repro` restores it.\n"


def upgrade(project: Project) -> str:
    study, outdated = load_study(project.params), project_format(project) < FORMAT
    subjects = {name: subjects_of(project, study, name) for name in study.paths}
    for card in project.root.glob(f"runs/*/model/{CARD}"):
        note_lineage(project, card.parent, subjects)
    if not project.lacks_store:
        with open_store(project, study.name) as store:
            isolate_versions(store)
            for protocol in study.protocols:
                upgrade_registry(Registry(store, protocol), subjects)
    if not outdated:
        listed = project.pipeline.exists() and list_arms(project, study)
        return "dvc.yaml now lists the grid's jobs. Commit it." if listed else "The project is up to date."
    if (ignored := project.root / ".gitignore").exists():
        write_text(ignored, ignored.read_text(encoding="utf-8").replace(OUTDATED_NOTE, ""))
    write_gitignore(project.root)
    pipeline, stages = YAML().load(project.pipeline), dvc_stages()
    pipeline["stages"] = stages | {
        name: own for name, own in pipeline["stages"].items() if name not in stages
    }
    write_text(project.pipeline, dump_yaml(pipeline))
    list_arms(project, study)
    return "Upgraded. Commit what has changed. The next `dvc repro` trains the grid again."


def upgrade_registry(registry: Registry, subjects: dict[str, set[str]]) -> None:
    model, versions = registry.find(), registry.versions()
    for version in (each for each in versions.values() if "job" in each.tags):
        link_logged_model(registry.store, version)
        with registry.folder(version) as folder:
            note_lineage(registry.store.project, folder, subjects)
    if model and PINNED in model.tags:
        registry.record_pin(versions.get(str(model.aliases.get(CHAMPION))))


def subjects_of(project: Project, study: Study, name: str) -> set[str]:
    with suppress(HeadposeError):  # the data need not be here
        listing = formats.list_dataset(project.locate(study.paths[name]), study.datasets[name].columns)
        return {sample.subject for sample in listing.samples}
    labels = project.prepared(name) / shards.LABELS
    named = labels.exists() and read_json(labels.with_name(shards.SUMMARY))["has_subjects"]
    return set(shards.read_labels(labels.parent).subject) if named else set()


def note_lineage(project: Project, model: Path, subjects: dict[str, set[str]]) -> None:
    """A model that recorded no subjects counts as having seen its datasets whole, wherever it is copied."""
    fingerprint, known = Card.load(model).fingerprint, project.seen_whole()
    if project_format(project) == 1 and (datasets := lineage.datasets_without_subjects(model, subjects)):
        write_json(project.earlier_models, {"format": 1, "seen_whole": known | {fingerprint: datasets}})
