"""Bring MLflow in line with the files, and tell the user the results."""

from importlib.metadata import version

from headpose.evaluation.results import Results
from headpose.inference.card import CARD
from headpose.stages.gather import gather
from headpose.stages.housekeeping import drop_unused_faces
from headpose.storage.files import digest, file_digest, read_json, write_json
from headpose.study.plan import Plan
from headpose.study.project import Project
from headpose.study.sweep import spell, swept_settings


def publish(project: Project, plan: Plan) -> str:
    """Return the results, and what to do next."""
    results = gather(project, study := plan.study)
    results.require_all()
    drop_unused_faces(project, study)
    table = as_text(results)
    champion = f"models:/{study.name}-{study.grid.protocols[0]}@champion"
    steps = [
        "Next:",
        "  open reports/index.html for the tables and plots, and reports/faces.html for the faces",
        "  headpose ui",
        f"  headpose predict {champion} PHOTOS_OR_VIDEO --draw drawn",
        f"  headpose score {champion} DATA",
    ]
    steps = steps if results.of(study.grid.protocols[0]) else steps[:3]  # without a champion to name
    return "\n".join(["", "Errors in degrees", table, "", *verdicts(plan, results, table), "", *steps])


def as_text(results: Results) -> str:
    table, swept = results.table(), swept_settings(results.study.grid.sweep)
    jobs = {result.job.arm: result.job for result in results.done}
    table = table[~table.diverged.astype(bool)]
    for place, setting in enumerate(swept, 2):
        del table[setting]
        table.insert(place, setting, [spell(jobs[arm].swept[setting]) for arm in table.arm])
    scored = table.drop(columns=["arm", "diverged"]).to_string(index=False, float_format="{:.2f}".format)
    diverged = [f"{each.job.name} diverged: {each.cause}" for each in results.diverged]
    return "\n".join([scored, *diverged] if results.done else diverged)


def verdicts(plan: Plan, results: Results, table: str) -> list[str]:
    """MLflow takes seconds to load, so it is left alone while neither its own file nor ours have changed."""
    project, memo = results.project, results.project.cache / "published.json"
    own_store = project.store == project.default_store and not project.in_experiment
    if own_store and memo.exists() and (last := read_json(memo))["state"] == state_of(results):
        return last["verdicts"]
    from headpose.stages.registration import register_results

    said = register_results(plan, results, table)
    if own_store:  # a second pass finds nothing to do, and says what a rerun should
        write_json(memo, {"verdicts": register_results(plan, results, table), "state": state_of(results)})
    return said


def state_of(results: Results) -> str:
    project, jobs = results.project, [result.job.name for result in results.done]
    files = [project.store_file, project.pins, project.earlier_models, project.params, project.plan]
    files += [*sorted(project.reports.glob("*.*")), *sorted(project.cache.glob(f"pinned/*/{CARD}"))]
    files += [project.evaluation(job) / "scores.json" for job in jobs]  # each holds the hash of its card
    hashes = [file_digest(path) if path.is_file() else None for path in files]
    return digest([version("headpose-pipeline"), str(project.root), hashes])
