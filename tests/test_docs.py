"""Every sample in the README and the manual runs, and the manual names everything."""

import re
from pathlib import Path

import pytest

import tdneuron as td
from docs import samples
from simulations.__main__ import script_names

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
SLOW = ("dopamine", "rivals", "spiking")


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem in SLOW)) for page in PAGES],
)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_samples_run_and_show_their_output(page, tmp_path, monkeypatch, numpy_runtime):
    monkeypatch.chdir(tmp_path)
    for sample, printed, figure in samples.run(page):
        assert sample["output"] is None or samples.agree(printed, sample["output"]), printed
        assert sample["output"] is not None or sample["language"] != "python" or not printed, (
            "show the output"
        )
        assert figure or not sample["image"]


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("gap 3e-16,  λ 0.52", True),
        ("gap 3e-3, λ 0.50", False),
        ("gap 0.0, λ 0.70", False),
        ("gap 0, α 0.50", False),
    ],
)
def test_output_may_differ_only_by_rounding(printed, agrees):
    assert samples.agree(printed, "gap 1.1e-15, λ 0.50") == agrees


@each_page
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / path).exists()
        titles = (
            re.findall("^#+ (.*)", (page.parent / path).read_text("utf-8"), re.MULTILINE) if heading else []
        )
        assert not heading or heading in [
            re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in titles
        ]


def test_the_manual_names_everything():
    api, gallery = ((ROOT / "docs" / name).read_text("utf-8") for name in ("api.md", "gallery.md"))
    public = [name for module in (td, td.tasks, td.lab, td.plot, td.testing) for name in module.__all__]
    assert [name for name in public if f"`{name}`" not in api] == []
    assert [name for name in script_names() if f"{name}.png" not in gallery] == []
