"""A split in time: later scans are the external test set of a model trained on earlier ones."""

import numpy as np

from sonoselect.base.arrays import Ints, Mask
from sonoselect.base.errors import SonoselectError, blame
from sonoselect.base.samples import Sample
from sonoselect.cohort.columns import column_cells
from sonoselect.config.schema import Protocol
from sonoselect.io.dates import Scale

SEEN_EARLIER = "a later scan of a patient who is in the training data"


def later_rows(protocol: Protocol, samples: list[Sample], rows: Ints) -> Mask:
    """For each of these rows, whether it lies at or after `test_from`."""
    header, start = protocol.test_column, protocol.test_from
    if header is None or start is None:
        return np.zeros(len(rows), bool)
    cells, later = column_cells([samples[row] for row in rows], header), []
    scale = Scale(cells)
    for row, cell in zip(rows, cells, strict=True):
        with blame(samples[row].origin):
            if not cell:
                raise SonoselectError(
                    f"its {header} is blank. Fill it in, or leave such rows out with [[exclude]]."
                )
            later.append(scale.minus(cell, start) >= 0)
    if len(set(later)) == 1:
        side = "before" if later[0] else "at or after"
        raise SonoselectError(f'no scan has its "{header}" {side} {start}. Choose another start.')
    return np.array(later, bool)
