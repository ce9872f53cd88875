"""The installed package, used outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import zipfile

import pytest
from support import ROOT

SHIPPED = ("pyproject.toml", "README.md", "backends", "cases", "harness", "reports")


def call(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by pip from a git URL, out of a repository that has a run's output in it."""
    source = tmp_path_factory.mktemp("source")
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    (source / "reports/runs/old").mkdir(parents=True, exist_ok=True)
    (source / "reports/runs/old/index.html").touch()
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        call("git", *arguments, cwd=source)
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source, f"git+{source.as_uri()}")
    return next(source.glob("*.whl"))


@pytest.fixture(scope="module")
def scripts(wheel, tmp_path_factory):
    """A new environment with the wheel in it. It borrows the dependencies, but not the editable install."""
    venv = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    call(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps", wheel)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return venv / "bin"


def test_the_wheel_has_one_import_name_and_no_run_output(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"opmatrix"}
    assert not [name for name in names if "/runs/" in name or name.endswith(".pyc")]


def test_the_shipped_cases_run_from_anywhere(scripts, tmp_path):
    assert str(scripts.parent) in call(scripts / "opmatrix", "list", "--json", "upstream", cwd=tmp_path)
    assert "PASSED" in call(scripts / "opmatrix", "run", "--backend=cpu", "-k", "depthwise", cwd=tmp_path)
    assert len(list(tmp_path.glob("reports/runs/*/index.html"))) == 1


def test_the_plugin_stays_out_of_other_projects_until_init(scripts, tmp_path):
    pytest_command = (scripts / "python", "-m", "pytest")
    assert "--backend" not in call(*pytest_command, "--help", cwd=tmp_path)
    call(scripts / "opmatrix", "init", cwd=tmp_path)
    assert "25 passed" in call(*pytest_command, "--backend=cpu", cwd=tmp_path)
    (tmp_path / "cases").rename(tmp_path / "my_cases")
    assert "25 passed" in call(scripts / "opmatrix", "run", "my_cases/", "--backend=cpu", cwd=tmp_path)


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
def test_help_imports_nothing_heavy(scripts, arguments):
    done = subprocess.run(
        [scripts / "python", "-X", "importtime", scripts / "opmatrix", *arguments], capture_output=True
    )
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert b"Usage" in done.stdout and "typer" in imported
    assert not imported & {"numpy", "pandas", "pytest"}
