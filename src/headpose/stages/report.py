"""Gather exactly the grid's jobs into `reports/`. Mark any that has no result, then fail."""

from headpose.evaluation.report import study_tables
from headpose.evaluation.report.gallery import galleries
from headpose.evaluation.report.pages import render
from headpose.evaluation.report.paper_tables import paper_tables
from headpose.evaluation.report.plots import all_plots
from headpose.stages.gather import gather
from headpose.storage.files import write_csv, write_json, write_text
from headpose.study.plan import Plan
from headpose.study.project import Project


def report(project: Project, plan: Plan) -> None:
    results, folder = gather(project, plan.study), project.reports
    sections = {
        "unfinished": study_tables.unfinished_table(results),
        "results": [
            *study_tables.error_tables(results),
            *study_tables.ablation_table(results),
            *study_tables.expected_error_table(results),
            study_tables.cost_table(results),
        ],
        "paper": paper_tables(results),
        "method": [study_tables.data_table(results), study_tables.settings_table(results)],
    }
    tables = [table for name in ("unfinished", "results", "paper") for table in sections[name]]
    metrics = {
        result.job.name: {
            name: {key: scores[key] for key in ("mae", "geodesic")} for name, scores in result.scores.items()
        }
        for result in results.done
    }
    write_csv(folder / "results.csv", results.table())
    write_json(folder / "metrics.json", metrics)
    write_text(folder / "tables.md", "\n\n".join(table.markdown() for table in tables) + "\n")
    preamble = r"% Needs \usepackage{booktabs,adjustbox}"
    write_text(folder / "tables.tex", "\n\n".join([preamble, *(table.latex() for table in tables)]) + "\n")
    write_text(
        folder / "index.html",
        render("index.html", name=plan.study.name, plots=all_plots(results), **sections),
    )
    write_text(
        folder / "faces.html", render("faces.html", name=plan.study.name, galleries=galleries(results))
    )
    results.require_all()
