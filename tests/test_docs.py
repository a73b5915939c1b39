"""Every sample in the README and the manual runs, and the manual names everything."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import tdneuron as td
from simulations.__main__ import script_names
from tdneuron.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_samples_run(page, tmp_path, monkeypatch, numpy_runtime):
    monkeypatch.chdir(tmp_path)
    Path("docs").symlink_to(ROOT / "docs")
    names = {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "csv":
            Path("log.csv").write_text(code)
            assert td.tasks.read_transitions("log.csv").episodes
        else:
            assert language == "sh"
            for arguments in re.findall(r"\btdneuron (.*)", code):
                result = CliRunner().invoke(main, shlex.split(arguments), catch_exceptions=False)
                assert result.exit_code == 0, result.output


@each_page
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / path).exists()
        assert not heading or f"# {heading}" in re.sub(
            "(?<!#) ", "-", (page.parent / path).read_text("utf-8").lower()
        )


def test_the_manual_names_everything():
    api, gallery = ((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "gallery.md"))
    public = [name for module in (td, td.tasks, td.lab, td.plot, td.testing) for name in module.__all__]
    assert [name for name in public if f"`{name}`" not in api] == []
    assert [name for name in script_names() if f"{name}.png" not in gallery] == []
