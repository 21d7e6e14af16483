"""`headpose upgrade`. Each step is whole or absent and can be repeated, and the last one marks it as done."""

from ruamel.yaml import YAML

from headpose.cli.scaffold import write_gitignore
from headpose.stages.dvc_yaml import FORMAT, dvc_stages, project_format
from headpose.storage.files import write_text
from headpose.study.params import dump_yaml, load_study
from headpose.study.project import Project


def upgrade(project: Project) -> str:
    study = load_study(project.params)
    outdated = project_format(project) < FORMAT
    if not project.lacks_store:
        from headpose.registry.carried_code import isolate_versions
        from headpose.registry.store import open_store

        with open_store(project, study.name) as store:
            isolate_versions(store)
    if not outdated:
        return "The project is up to date."
    write_gitignore(project.root)
    pipeline = YAML().load(project.pipeline)
    stages = dvc_stages()
    pipeline["stages"] = stages | {
        name: own for name, own in pipeline["stages"].items() if name not in stages
    }
    write_text(project.pipeline, dump_yaml(pipeline))
    return "Upgraded. Commit dvc.yaml and .gitignore. The next `dvc repro` trains the grid again."
