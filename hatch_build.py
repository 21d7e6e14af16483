"""Give the built-in model MTCNN's graphs, made from the `mtcnn` package's weights when ours is built."""

import runpy
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WriteDetector(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        package = Path(self.root, "src/headpose")
        write_graphs = runpy.run_path(str(package / "inference/mtcnn_graphs.py"))["write_graphs"]
        if version == "editable":
            write_graphs(package / "builtin")
        else:  # the source may be read-only
            self.scratch = tempfile.TemporaryDirectory()
            write_graphs(Path(self.scratch.name))
            build_data["force_include"][self.scratch.name] = "headpose/builtin"
