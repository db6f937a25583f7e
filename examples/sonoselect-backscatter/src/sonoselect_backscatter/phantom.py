"""The reference phantom: echoes of a medium whose backscatter and attenuation are known."""

from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from sonoselect import Array, Floats, SonoselectError


@dataclass(frozen=True, eq=False)
class Phantom:
    """The arrays of a phantom's .npz file.

    `rf` is depth x lines, with any number of frames side by side. `backscatter` is in 1/(cm sr)
    at each of the rising `frequency_mhz`. `attenuation` is in dB/(cm MHz).
    """

    rf: Array
    sampling_mhz: float
    frequency_mhz: Floats
    backscatter: Floats
    attenuation: float

    def write(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def read(cls, path: Path) -> "Phantom":
        names = [field.name for field in fields(cls)]
        try:
            with np.load(path) as file:
                rf, sampling, frequency, backscatter, attenuation = (file[name] for name in names)
            phantom = cls(rf, float(sampling), frequency, backscatter, float(attenuation))
        except (BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError) as error:
            raise SonoselectError(
                f"{path} is not a phantom. Give an .npz file with {', '.join(names)}."
            ) from error
        if rf.ndim != 2 or frequency.ndim != 1 or backscatter.shape != frequency.shape:
            raise SonoselectError(
                f"{path}: give rf as depth x lines, and one backscatter for each frequency_mhz."
            )
        if len(frequency) < 2 or (np.diff(frequency) <= 0).any() or (backscatter <= 0).any():
            raise SonoselectError(f"{path}: frequency_mhz must rise, and backscatter be above 0.")
        return phantom
