"""The `headpose` command: its arguments, and how it ends. The work is in `commands`."""

import argparse
from importlib import import_module
from pathlib import Path

from headpose.process import guarded

STUDIES = ["demo", "paper", "best", "own-data", "ablation", "builtin"]


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # which would slow every other start

        print(f"headpose {version('headpose-pipeline')}")
        parser.exit()


def assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not (name and sign and value):
        raise argparse.ArgumentTypeError(f'"{text}" should be a name, "=", and a value')
    return name, value


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ValueError
    return float(text)


def count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f'"{text}" should be a whole number, 1 or more')
    return int(text)


def region(text: str) -> list[float]:
    shares = [float(share) for share in text.split(",")]
    if len(shares) != 4 or not all(0 <= share <= 1 for share in shares):
        raise argparse.ArgumentTypeError(
            "give four numbers from 0 to 1, as in 0.5,0,0.5,1 for the right half"
        )
    return shares


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("headpose", description="Train, compare and ship head-pose models.")
    parser.add_argument(
        "--version", action=ShowVersion, nargs=0, default=argparse.SUPPRESS, help="print the version and exit"
    )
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

    jobs: dict = {"type": count, "metavar": "N", "help": "jobs at a time; default: one for each GPU, or 1"}
    run = command("run", "do what `dvc repro` does, with several jobs at a time")
    run.add_argument("--jobs", "-j", **jobs)
    status = command("status", "say what would run, why, and about how long; changes nothing")
    status.add_argument("--jobs", "-j", **jobs)

    model: dict = {
        "metavar": "MODEL",
        "help": "builtin, a model folder, or an MLflow URI such as models:/NAME@champion",
    }
    data: dict = {
        "metavar": "DATA",
        "help": "a 300W-LP, AFLW2000 or BIWI folder, a CSV, or a dataset in params.yaml",
    }
    cropped: dict = {"action": "store_true", "help": "each image is one face"}

    predict = command("predict", "give the pose of every face in images, folders, videos and cameras")
    predict.set_defaults(module="headpose.cli.predict")
    predict.add_argument("model", **model)
    predict.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="an image, folder, video, stream's URL or camera number"
    )
    predict.add_argument("--out", type=Path, metavar="FILE", help="a .csv or .jsonl file; default: stdout")
    predict.add_argument("--json", action="store_true", help="write JSON Lines")
    predict.add_argument("--draw", type=Path, metavar="DIR", help="also write the inputs with the axes drawn")
    faces = predict.add_mutually_exclusive_group()
    faces.add_argument("--cropped", **cropped)
    faces.add_argument("--boxes", type=Path, metavar="CSV", help="your own: source,frame,x,y,width,height")
    faces.add_argument(
        "--main-face", action="store_true", help="only the largest face in the training region"
    )
    predict.add_argument(
        "--region", type=region, metavar="X,Y,W,H", help="only faces there; shares of the image"
    )
    predict.add_argument("--min-face", type=positive, metavar="PIXELS", help="the smallest face to look for")
    predict.add_argument(
        "--fov",
        type=float,
        metavar="DEGREES",
        help="the camera's horizontal field of view; gives the head's position",
    )
    predict.add_argument(
        "--no-smooth", dest="smooth", action="store_false", help="give each frame's own pose"
    )
    predict.add_argument(
        "--as-labelled", action="store_true", help="answer in the training labels' own frame"
    )

    score = command("score", "print a model's errors on a dataset, as JSON")
    score.add_argument("model", **model)
    score.add_argument("data", **data)
    score.add_argument("--cropped", **cropped)

    labels = command("labels", "draw a dataset's labels on its faces, and list those that look wrong")
    labels.add_argument("data", **data)
    labels.add_argument("--out", type=Path, default=Path("reports/labels.jpg"), help="default: %(default)s")
    labels.add_argument("--cropped", **cropped)

    ui = command("ui", "open the MLflow UI on this project's store, on loopback")
    ui.add_argument("--port", type=int, default=5000)

    rollback = command("rollback", "give `champion` back to an earlier version, and pin it there")
    rollback.add_argument("protocol", nargs="?", metavar="PROTOCOL", help="needed if the grid has several")
    choice = rollback.add_mutually_exclusive_group()
    choice.add_argument("--to", type=int, metavar="VERSION", help="default: the previous champion")
    choice.add_argument(
        "--unpin", action="store_true", help="lift the pin, so that challengers can win again"
    )

    command("upgrade", "bring a project of an earlier release up to date; keeps params.yaml and the registry")

    stage = command("stage", "run one stage, as dvc.yaml does")
    stage.add_argument("stage", metavar="STAGE")
    stage.add_argument("name", nargs="?", default="", metavar="NAME", help="its dataset, protocol or job")
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    module, command = options.pop("module", "headpose.cli.commands"), options.pop("command")
    return guarded(lambda: getattr(import_module(module), command)(**options))
