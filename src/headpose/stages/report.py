"""Gather exactly the grid's jobs into `reports/`. Mark any that has no result, then fail."""

from headpose.evaluation.report.contents import write_report
from headpose.evaluation.report.gallery import galleries
from headpose.evaluation.report.pages import render
from headpose.stages.gather import gather
from headpose.storage.files import write_csv, write_json, write_text
from headpose.study.plan import Plan
from headpose.study.project import Project


def report(project: Project, plan: Plan) -> None:
    results, folder = gather(project, plan.study), project.reports
    metrics = {
        result.job.name: {
            name: {key: scores[key] for key in ("mae", "geodesic")} for name, scores in result.scores.items()
        }
        for result in results.done
    }
    write_csv(folder / "results.csv", results.table())
    write_json(folder / "metrics.json", metrics)
    write_report(results)
    write_text(
        folder / "faces.html", render("faces.html", name=plan.study.name, galleries=galleries(results))
    )
    results.require_all()
