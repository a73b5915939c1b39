"""A table's cells under their headings, and reading a column as text, numbers or flags."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tdneuron.checks import Floats
from tdneuron.errors import InputError

NOT_AVAILABLE = ("", "n/a", "N/A", "na", "NA", "nan", "NaN", "NAN", "#N/A", "null", "NULL", "None", "-")
TRUTH = {"true": True, "t": True, "yes": True, "y": True, "1": True, "1.0": True, "1,0": True}
TRUTH |= {"false": False, "f": False, "no": False, "n": False, "0": False, "0.0": False, "0,0": False}

Columns = Mapping[str, Sequence[str]]  # each column's name, and its other names


@dataclass(frozen=True)
class Sheet:
    """Cells under their headings. The index counts lines of text or Excel from 1, or other rows from 0."""

    cells: pd.DataFrame
    source: str
    unit: str = "line"
    name: str = ""  # the file's, without its folder and suffixes, or that of an NWB file's table
    has_header: bool = True  # without one, the headings are "1", "2", …

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def headings(self) -> list[str]:
        return list(self.cells.columns)

    def rows(self, chosen: Any) -> "Sheet":
        return replace(self, cells=self.cells[chosen])

    def where(self, wanted: Mapping[str, Any]) -> "Sheet":
        """The rows that have, in each of these columns, its value or one of its list of values."""
        return chosen_rows([self], wanted)[0][0]

    def holding(self, heading: str, value: str) -> NDArray[np.bool_]:
        """The rows with this value as typed. If there are none, those that differ only in case, or as 1 and 1.0."""
        codes, distinct = pd.factorize(self.text(heading))
        cells = pd.Series(distinct, dtype=object)
        if not (same := cells == value).any():
            same = cells.str.casefold() == value.casefold()
            same |= pd.to_numeric(cells, errors="coerce") == pd.to_numeric(value, errors="coerce")
        return same.to_numpy()[codes]

    def find(self, *names: str) -> str | None:
        """The heading for the first of these names that is there, in any letter case."""
        for name in names:
            found = [heading for heading in self.headings if key(heading) == key(name)]
            if len(found) > 1 and found.count(name) != 1:
                raise InputError(
                    f"{self.source} has {len(found)} columns called {name!r}. Rename all but one."
                )
            if found:
                return found[0] if len(found) == 1 else name
        return None

    def find_with_unit(self, *names: str) -> tuple[str | None, str]:
        """As `find`, where a unit may follow the name, as in "Amount (µl)" or "duration_ms". Also gives that unit."""
        if heading := self.find(*names):
            return heading, ""
        for name, heading in product(names, self.headings):
            parts = re.fullmatch(
                r"(.+?)\s*(?:[(\[](.*)[)\]]|[_ ](s|secs?|seconds|ms|[uµm]l))", heading, re.IGNORECASE
            )
            if parts and key(parts[1]) == key(name):
                return heading, (parts[2] or parts[3] or "").strip().lower()
        return None, ""

    def column(self, *names: str) -> str:
        heading = self.find(*names)
        if heading is None:
            raise InputError(missing(self.source, names, self.headings))
        return heading

    def error(self, row: Any, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {self.cells.index[row]}: {problem}")

    def text(self, heading: str) -> NDArray[np.object_]:
        """Without the space around each cell. An empty cell is ""."""
        column = self.cells[heading]
        if column.dtype == object:  # it may hold lists, or True beside 1
            return np.array([as_text(cell) for cell in column], object)
        codes, distinct = pd.factorize(column)
        return np.array([*map(as_text, distinct.array), ""], object)[codes]

    def floats(self, heading: str) -> Floats:
        """Numbers, which may be infinite. Cells that are empty or n/a are NaN."""
        column = self.cells[heading]
        return (
            column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "fiub" else self._parsed(heading)
        )

    def numbers(self, heading: str, blank: float | None = None) -> Floats:
        """Finite numbers. Cells that are empty or n/a take the value `blank`, or are refused without one."""
        values = self.floats(heading)
        if (bad := np.isinf(values) if blank is not None else ~np.isfinite(values)).any():
            found = "infinite" if np.isinf(values[bad.argmax()]) else "empty or not a number"
            raise self.error(
                bad.argmax(), f"{heading} is {found}. Give it a finite number, or delete the row."
            )
        return values if blank is None else np.where(np.isnan(values), blank, values)

    def has_numbers(self, heading: str) -> bool:
        column = self.cells[heading].dropna()
        return bool(column.head(1000).astype(str).str.fullmatch(r"\s*[-+−]?[\d.,]+([eE][-+]?\d+)?\s*").any())

    def flags(self, heading: str) -> NDArray[np.bool_]:
        codes, words = pd.factorize(self.text(heading))
        for code, word in enumerate(words):
            if word.lower() not in TRUTH:
                raise self.error(
                    (codes == code).argmax(), f"{heading} is {word!r}. Write True or False, or 1 or 0."
                )
        return np.array([TRUTH[word.lower()] for word in words])[codes]

    def _parsed(self, heading: str) -> Floats:
        codes, distinct = pd.factorize(self.text(heading))
        cells = pd.Series(distinct, dtype=str).str.replace("−", "-")
        commas = cells.str.contains(",")
        if commas.any() and (
            cells.str.contains(".", regex=False).any()
            or cells[commas].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()
        ):
            first = commas.to_numpy().argmax()
            raise self.error(
                (codes == first).argmax(),
                f"{heading} is {cells[first]!r}, where the comma could mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands separator.",
            )
        values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(float)
        if (bad := np.isnan(values) & ~cells.isin(NOT_AVAILABLE).to_numpy()).any():
            raise self.error(
                (codes == bad.argmax()).argmax(),
                f"{heading} is {distinct[bad.argmax()]!r:.60}. Give it a plain number, or delete the row.",
            )
        return values[codes]


def chosen_rows(
    tables: Sequence[Sheet], wanted: Any, may_lack: Sequence[str] = ()
) -> tuple[list[Sheet], list[str]]:
    """`Sheet.where` for several tables, each of which answers only for the columns that it has. Some may end up empty.

    Every value must be in one of them. In a column among `may_lack` one value is enough, and each other gets a note.
    """
    if not isinstance(wanted, Mapping):
        raise InputError(f"where must be a dict such as {{'subject': 'M3'}}, not {wanted!r:.80}.")
    kept, notes = list(tables), []
    for name, given in wanted.items():
        if not any(table.find(name) for table in tables):
            raise InputError(missing(tables[0].source, [name], tables[0].headings))
        values = [as_text(each) for each in np.ravel(np.array(given, object))]
        if not values:
            raise InputError(f"where has no value for {name!r}. Give at least one.")
        headings = {
            k: heading for k, table in enumerate(kept) if len(table) and (heading := table.find(name))
        }
        found = {k: np.array([kept[k].holding(headings[k], each) for each in values]) for k in headings}
        absent = [each for n, each in enumerate(values) if not any(rows[n].any() for rows in found.values())]
        if headings and absent:
            cells = pd.unique(np.concatenate([kept[k].text(headings[k]) for k in headings]))
            source = " or ".join(kept[k].source for k in headings)
            problem = f"No row of {source:.300} has {' or '.join(map(repr, absent))} in {name!r}."
            if absent == values or key(name) not in map(key, may_lack):
                raise InputError(f"{problem} It has {', '.join(map(repr, cells[:20])):.300}.")
            notes.append(problem)
        for k, rows in found.items():
            kept[k] = kept[k].rows(rows.any(axis=0))
    return kept, notes


def missing(source: str, names: Sequence[str], headings: list[str]) -> str:
    return (
        f"{source} has no column {' or '.join(map(repr, names[:2]))}. Its header has "
        f"{', '.join(map(repr, headings)) or 'no separator':.300}; add or rename a column."
    )


def key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading).lower()


def as_text(cell: Any) -> str:
    """A cell as a person would type it, so 7.0 is "7"."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip())  # é has two encodings
    if isinstance(cell, bytes):
        return as_text(cell.decode(errors="backslashreplace"))
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return str(cell).strip()
