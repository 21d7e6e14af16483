"""`python -m pipelines`: its arguments. The work is in `commands`."""

import argparse
import sys
from pathlib import Path

from headpose.cli.main import assignment
from headpose.process import guarded


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m pipelines", description="Run a study as a Kubeflow pipeline.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, for_cluster: bool = True) -> argparse.ArgumentParser:
        # An abbreviation would take `--token SECRET` for the name of a file.
        own = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.add_argument("--project", type=Path, metavar="DIR", help="default: the folder of --params")
        own.add_argument("--params", type=Path, metavar="FILE", help="default: the project's params.yaml")
        if for_cluster:
            own.add_argument(
                "--cluster", type=Path, metavar="FILE", help="default: the project's cluster.yaml"
            )
            own.add_argument("--image", metavar="NAME@sha256:DIGEST")
            own.add_argument("--parallelism", type=int, metavar="N", help="jobs that train at once")
            own.add_argument("--cpu", action="store_true", help="ask for no GPU")
        return own

    compile = command("compile", "write the pipeline as YAML")
    compile.add_argument("--out", type=Path, default=Path("pipeline.yaml"), metavar="FILE")

    run = command(
        "run", "run the pipeline on this machine, and fill the project's reports/", for_cluster=False
    )
    run.add_argument("--pipeline", type=Path, metavar="FILE", help="one that `compile` has written")

    command("publish-data", "make the pushed data the version that a schedule follows", for_cluster=False)

    infra = commands.add_parser("infra", help="write the Dockerfile, the manifests and what the images need")
    infra.add_argument("folder", type=Path, metavar="DIR")

    submit = command("submit", "check the study and its data, start a run, and print its URL")
    for each in run, submit:
        each.add_argument("--data-version", default="", metavar="NAME", help="one of publish-data, or latest")
        repeated: dict = {"type": assignment, "action": "append", "default": [], "dest": "changes"}
        each.add_argument(
            "--set", metavar="KEY=VALUE", help="as for `headpose init`; keeps the grid", **repeated
        )
    submit.add_argument("--upload", action="store_true", help="only upload it, to be started from the UI")
    submit.add_argument(
        "--schedule", metavar="CRON", help='upload it, and run it at these times: "0 3 * * 1"'
    )
    submit.add_argument("--host", required=True, metavar="URL", help="such as https://HOST/pipeline")
    submit.add_argument("--namespace", help="your profile, on a multi-user cluster")
    submit.add_argument("--experiment", help="default: the study's name")
    submit.add_argument("--token-file", type=Path, metavar="FILE", help="a bearer token; or $KUBEFLOW_TOKEN")
    submit.add_argument("--cookie-file", type=Path, metavar="FILE", help="NAME=VALUE; or $KUBEFLOW_COOKIE")
    submit.add_argument("--ca", type=Path, metavar="FILE", help="the certificate of a private CA")
    submit.add_argument("--wait", action="store_true", help="exit with the run's status")
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))

    def work() -> None:
        from pipelines.commands import dispatch

        dispatch(**options)

    return guarded(work)


if __name__ == "__main__":
    sys.exit(main())
