"""Runs the samples on a page of the manual. `python -m docs.samples PAGE…` rewrites their output and figures.

A `text` block straight after a sample is what it prints. An image from `images/` straight after either is the last
figure that it drew.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from click.testing import CliRunner
from matplotlib import pyplot

from tdneuron.cli import main

DOCS = Path(__file__).parent
SAMPLE = re.compile(
    r"^```(?P<language>python|sh|csv)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<image>images/[^)]+)\)\n)?",
    re.DOTALL | re.MULTILINE,
)
NUMBER = re.compile(r"-?\d+(?:,\d{3})*\.?\d*(?:e[-+]?\d+)?")


class Run(NamedTuple):
    sample: re.Match[str]
    printed: str
    figure: Any


def run(page: Path) -> Iterator[Run]:
    """Each sample in turn, in the working directory. A `csv` block is saved there as log.csv."""
    Path("docs").symlink_to(DOCS)
    names: dict[str, Any] = {}
    for sample in SAMPLE.finditer(page.read_text("utf-8")):
        pyplot.close("all")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if sample["language"] == "python":
                exec(compile(sample["code"], page.name, "exec"), names)
            elif sample["language"] == "csv":
                Path("log.csv").write_text(sample["code"], "utf-8")
            else:
                for arguments in re.findall(r"(?:^|bin/)tdneuron (.*)", sample["code"], re.MULTILINE):
                    done = CliRunner().invoke(main, shlex.split(arguments), catch_exceptions=False)
                    if done.exit_code:
                        raise RuntimeError(done.output)
                    print(done.stdout, end="")
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        yield Run(sample, lines, pyplot.gcf() if pyplot.get_fignums() else None)


def agree(printed: str, shown: str) -> bool:
    """Word for word, and in each number as nearly as another machine or another release of a library would."""
    words = [NUMBER.sub(" # ", each).split() for each in (printed, shown)]
    numbers = ([each.replace(",", "") for each in NUMBER.findall(text)] for text in (printed, shown))
    return words[0] == words[1] and all(_near(*pair) for pair in zip(*numbers, strict=True))


def _near(found: str, shown: str) -> bool:
    last_place = 10.0 ** -len(shown.partition(".")[2]) if "." in shown and "e" not in shown else 0
    return abs(float(found) - float(shown)) <= 1e-9 + 2 * last_place + 0.1 * abs(float(shown))


def rewrite(page: Path) -> None:
    text = page.read_text("utf-8")
    runs = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for each in run(page):
            runs.append(each)
            if each.sample["image"]:
                each.figure.savefig(DOCS / each.sample["image"], dpi=90)
    for sample, printed, _ in reversed(runs):
        if sample["output"] is not None:
            text = text[: sample.start("output")] + printed + text[sample.end("output") :]
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    import brian2

    brian2.prefs.codegen.target = "numpy"
    pyplot.switch_backend("Agg")
    for name in sys.argv[1:]:
        rewrite(Path(name).resolve())
