"""The pytest plugin. A project switches it on with `pytest_plugins = ["opmatrix.harness.plugin"]`."""

import pytest

from opmatrix.harness.errors import UserError
from opmatrix.harness.plugin.collection import Collection
from opmatrix.harness.plugin.execution import Execution
from opmatrix.harness.plugin.options import Options, add_options
from opmatrix.harness.plugin.progress import Progress
from opmatrix.harness.plugin.recording import Recording
from opmatrix.harness.plugin.spreading import Spreading, join_run
from opmatrix.reports import RunError


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    join_run(config)
    try:
        options = Options(config)
        collection = Collection(config, options)
    except (UserError, RunError) as error:
        raise pytest.UsageError(str(error)) from None
    plugins: list[object] = [collection]
    if not config.option.collectonly:
        plugins.append(Execution(options, collection))
        if not options.is_worker:
            recording = Recording(config, options, collection)
            plugins += [recording, Progress(config, recording), Spreading(config, options)]
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"opmatrix-{type(plugin).__name__.lower()}")
