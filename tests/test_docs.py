"""The manual is run: its Python, its `sh` blocks, and the shape of every other command in it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from pipelines import rec
from pipelines.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(name):
    """Each fenced block's language, any file name after that, and its text."""
    return re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", PAGES[name].read_text("utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("manual")


@pytest.fixture
def demo(home, monkeypatch):
    """Works in a folder that holds what `make demo` writes."""
    monkeypatch.chdir(home)
    if not (home / "demo").exists():
        rec.demo(address=None)


@pytest.mark.slow
def test_the_demo_runs_on_ray_and_its_next_commands_run(
    newsdesk, tmp_path, monkeypatch, outside_environment
):
    monkeypatch.chdir(tmp_path)
    command = [sys.executable, "-m", "pipelines.cli", "demo"]
    run = subprocess.run(command, env=outside_environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("Running on Ray") == 1
    assert "in this process" not in run.stderr
    demo = run.stdout
    assert "random" in demo
    *commands, serve = map(shlex.split, demo.partition("Next:")[2].strip().splitlines())
    assert serve[1] == "serve"
    for command in commands:
        assert newsdesk(*command[1:])


@pytest.mark.parametrize("name", [n for n in PAGES if {"python", "sh"} & {b[0] for b in blocks(n)}])
def test_the_examples_run(name, demo, newsdesk, capsys):
    for language, file, text in blocks(name):
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(text, {})
            assert capsys.readouterr().out
        elif language == "sh":
            for line in text.splitlines():
                assert newsdesk(*shlex.split(line, comments=True)[1:])


@pytest.mark.parametrize("name", PAGES)
def test_the_commands_and_options_exist(name):
    for line in re.findall(
        r"(?<![\w/.~-])newsdesk ([a-z][^`|\n]*)", PAGES[name].read_text("utf-8")
    ):
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "commands") and words:
            command = command.commands[words.pop(0)]
        known = {option for each in command.params for option in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[a-z-]+", line)) <= known | {"--help"}, line


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
