"""A pandas DataFrame as a table. Its cells may hold images and masks as arrays."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from sonoselect.base.errors import SonoselectError
from sonoselect.io.arguments import as_source
from sonoselect.io.sheets import cell_text
from sonoselect.io.tables import MAX_ROWS, Row, Table, check_distinct, column_key

NAME = "DataFrame"


def is_frame(value: object) -> bool:
    """Without importing pandas, which is slow: a caller who has a DataFrame has imported it."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def frame_table(frame: Any) -> Table:
    """Paths in its cells are relative to the working folder. A named index is a column too."""
    if len(frame) > MAX_ROWS:
        raise SonoselectError(f"{NAME}: it has more than the limit of {MAX_ROWS:,} rows. Split it.")
    index = [str(each) for each in frame.index]
    if all(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = [str(name).strip() for name in frame.columns]
    keys = [column_key(name) for name in names]
    check_distinct(NAME, names, keys)
    rows = []
    lines = frame.astype(object).where(frame.notna(), "").itertuples(index=False, name=None)
    for number, (name, values) in enumerate(zip(index, lines, strict=True), 1):
        cells, arrays = {}, {}
        for key, value in zip(keys, values, strict=True):
            if _is_picture(value):
                cells[key], arrays[key] = name, np.asarray(as_source(value))
            elif isinstance(value, list | tuple):
                cells[key] = ";".join(map(str, value))
                if value and all(map(_is_picture, value)):
                    raise SonoselectError(
                        f"{NAME}, index {name}: its {key} is a list of arrays. Give one array."
                    )
            else:
                cells[key] = cell_text(value.item() if isinstance(value, np.generic) else value)
        cells = {key: text.strip() for key, text in cells.items() if key}
        rows.append(Row(number, f"{NAME}, index {name}", cells, arrays=arrays))
    headers = {key: name for key, name in zip(keys, names, strict=True) if key}
    return Table(Path(NAME), headers, tuple(rows))


def _is_picture(value: object) -> bool:
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return is_array and np.ndim(value) >= 2  # type: ignore[arg-type]
