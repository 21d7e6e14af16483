"""`headpose upgrade`. Each step is whole or absent and can be repeated, and the last one marks it as done."""

from ruamel.yaml import YAML

from headpose.cli.scaffold import write_gitignore
from headpose.stages.dvc_yaml import FORMAT, dvc_stages, project_format
from headpose.storage.files import write_text
from headpose.study.params import dump_yaml, load_study
from headpose.study.project import Project

OUTDATED_NOTE = "# MLflow's store is a view: `dvc repro` restores it.\n"


def upgrade(project: Project) -> str:
    study = load_study(project.params)
    outdated = project_format(project) < FORMAT
    if not project.lacks_store:
        from headpose.registry.carried_code import isolate_versions
        from headpose.registry.champion import CHAMPION, PINNED, Registry
        from headpose.registry.store import open_store
        from headpose.registry.versions import link_logged_model

        with open_store(project, study.name) as store:
            isolate_versions(store)
            for registry in (Registry(store, protocol) for protocol in study.protocols):
                model, versions = registry.find(), registry.versions()
                for version in (
                    each for each in versions.values() if str(each.source).startswith("models:/m-")
                ):
                    link_logged_model(store, version)
                if model and PINNED in model.tags:
                    registry.record_pin(versions.get(str(model.aliases.get(CHAMPION))))
    if not outdated:
        return "The project is up to date."
    if (ignored := project.root / ".gitignore").exists():
        write_text(ignored, ignored.read_text(encoding="utf-8").replace(OUTDATED_NOTE, ""))
    write_gitignore(project.root)
    pipeline = YAML().load(project.pipeline)
    stages = dvc_stages()
    pipeline["stages"] = stages | {
        name: own for name, own in pipeline["stages"].items() if name not in stages
    }
    write_text(project.pipeline, dump_yaml(pipeline))
    return "Upgraded. Commit what has changed. The next `dvc repro` trains the grid again."
