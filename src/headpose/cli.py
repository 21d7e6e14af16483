"""The `headpose` command: its arguments, and how it ends. The work is in `commands`."""

import argparse
import logging
import os
import sys
from pathlib import Path

from headpose.errors import HeadposeError

STUDIES = ["demo", "paper", "best"]
STAGES = {
    "plan": None,
    "prepare": "DATASET",
    "validate": "DATASET",
    "split": "PROTOCOL",
    "train": "JOB",
    "evaluate": "JOB",
    "report": None,
    "publish": None,
}
ENVIRONMENT = {
    # No library reports home.
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # An MLflow server that is down is given seconds, not minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    # By default torch's threads spin so long for each other that one busy core slows training 50-fold.
    "GOMP_SPINCOUNT": "3000",
    # Our own messages say what these would.
    "HF_HUB_VERBOSITY": "error",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign and value):
        raise argparse.ArgumentTypeError(f'"{text}" should be a name, "=", and a value')
    return name, value


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("headpose", description="Train, compare and ship head-pose models.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    init = command("init", "make a git + DVC project, ready for `dvc repro`")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument("--study", choices=STUDIES, default="demo")
    repeated: dict = {"type": assignment, "action": "append", "default": []}
    init.add_argument("--data", metavar="NAME=PATH", help="where a dataset is", **repeated)
    init.add_argument(
        "--set",
        dest="changes",
        metavar="KEY=VALUE",
        help="a dotted key of params.yaml; a bare training setting applies to every job",
        **repeated,
    )
    init.add_argument("--force", action="store_true", help="overwrite params.yaml and dvc.yaml")

    score = command("score", "print a model's errors on a dataset, as JSON")
    score.add_argument("model", metavar="MODEL", help="a model folder, or models:/NAME@champion")
    score.add_argument("data", type=Path, metavar="DATA", help="a 300W-LP, AFLW2000 or BIWI folder, or a CSV")
    score.add_argument("--cropped", action="store_true", help="each image is one face")

    ui = command("ui", "open the MLflow UI on this project's store, on loopback")
    ui.add_argument("--port", type=int, default=5000)

    rollback = command("rollback", "give `champion` back to an earlier version, and pin it there")
    rollback.add_argument("protocol", nargs="?", metavar="PROTOCOL", help="needed if the grid has several")
    choice = rollback.add_mutually_exclusive_group()
    choice.add_argument("--to", type=int, metavar="VERSION", help="default: the previous champion")
    choice.add_argument(
        "--unpin", action="store_true", help="lift the pin, so that challengers can win again"
    )

    stages = command("stage", "run one stage, as dvc.yaml does").add_subparsers(dest="stage", required=True)
    for name, subject in STAGES.items():
        stage = stages.add_parser(name)
        if subject:
            stage.add_argument("name", metavar=subject)
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    log = logging.getLogger("headpose")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        from headpose import commands

        getattr(commands, options.pop("command"))(**options)
    except HeadposeError as error:
        log.error(f"error: {error}")
        return error.exit_status
    except OSError as error:  # a full disk, or a folder that cannot be written
        log.error(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        log.error("Interrupted. The same command goes on from the last finished stage or checkpoint.")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
