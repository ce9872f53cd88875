"""What xdist workers need to know of the run, on this machine or another."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from opmatrix.harness.plugin.options import Options


def join_run(config: pytest.Config) -> None:
    """In a worker of `opmatrix run`, take up the controller's folder and paths."""
    if config.option.opmatrix_run and (about := getattr(config, "workerinput", None)):
        config.option.file_or_dir = about["opmatrix_paths"]
        with suppress(FileNotFoundError):  # shipped cases need no folder
            os.chdir(about["opmatrix_folder"])


class Spreading:
    def __init__(self, config: pytest.Config, options: Options) -> None:
        self.config, self.options = config, options
        if options.standalone and any(spec != "popen" for spec in config.getoption("tx", [])):
            config.invocation_params = replace(config.invocation_params, args=self._arguments_without_paths())

    def _arguments_without_paths(self) -> tuple[str, ...]:
        """xdist hands these to its workers, and refuses to send a remote one any argument that is a path here."""
        kept: list[str] = []
        paths = list(self.config.option.file_or_dir)
        for argument in map(str, self.config.invocation_params.args):
            if argument in paths:
                paths.remove(argument)
            elif os.path.exists(argument) and kept[-1].startswith("--") and "=" not in kept[-1]:  # noqa: PTH110
                kept[-1] += f"={argument}"
            elif not argument.startswith("--rootdir="):
                kept.append(argument)
        return tuple(kept)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        def host(spec: Any) -> str:
            return (spec.ssh or "").rpartition(" ")[2] or (spec.socket or "").rpartition(":")[0]

        neighbours = [spec.id for spec in node.nodemanager.specs if host(spec) == host(node.gateway.spec)]
        slot = neighbours.index(node.gateway.id) if node.gateway.id in neighbours else 0
        node.workerinput.update(
            opmatrix_slot=(slot, max(len(neighbours), 1)),
            opmatrix_backends=self.options.backends,
            opmatrix_paths=self.config.option.file_or_dir,
            opmatrix_folder=str(Path.cwd()),
        )
