"""Standard radiomics features. docs/radiomics.md lists them."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from pydantic import Field, field_validator, model_validator

from sonoselect import Array, Extractor, Mask, Scan, SonoselectError, suggest
from sonoselect_plugins.radiomics import descriptions, sizes
from sonoselect_plugins.radiomics.cooccurrence import glcm
from sonoselect_plugins.radiomics.filters import Box, laplacian_of_gaussian, wavelet_bands
from sonoselect_plugins.radiomics.intensity import histogram, intensity
from sonoselect_plugins.radiomics.morphology import morphology
from sonoselect_plugins.radiomics.region import Region, fixed_bin_number, fixed_bin_size
from sonoselect_plugins.radiomics.tones import ngtdm

Family = Literal[
    "morphology", "intensity", "histogram", "glcm", "glrlm", "glszm", "gldzm", "ngtdm", "ngldm"
]
COLUMN = re.compile(
    r"(?P<rim>rim_)?(wavelet_(?P<band>[LH]{2})_|log_(?P<sigma>[\d.]+)_)?(?P<tag>.*)"
)


class Radiomics(Extractor):
    """IBSI's 2-D features under IBSI's names: 155 of the lesion, more with a rim or filters."""

    name = "radiomics"
    citation = "Zwanenburg A et al. Radiology 2020;295:328-338."

    families: list[Family] = Field(default=list(get_args(Family)), min_length=1)
    """Which features to compute. Morphology is of the lesion only, and is not filtered."""
    regions: list[Literal["lesion", "rim"]] = Field(default=["lesion"], min_length=1)
    """The lesion, the tissue around it, or both. The rim's columns start with `rim_`."""
    rim_width: int = Field(10, ge=1, le=1000)
    """How far the rim reaches from the lesion, in pixels."""
    filters: list[Literal["original", "wavelet", "log"]] = Field(default=["original"], min_length=1)
    """The images to measure: the scan, its four wavelet bands, and its Laplacians of Gaussians."""
    wavelet: str = "coif1"
    """Any discrete wavelet of PyWavelets, such as "haar" or "db2"."""
    log_sigmas: list[Annotated[float, Field(ge=0.5, le=50)]] = Field(default=[2, 4], min_length=1)
    """The scales of the Laplacian of Gaussian, in pixels."""
    bins: int = Field(32, ge=2, le=256)
    """Discretisation with a fixed bin number, from the region's lowest value to its highest."""
    bin_width: float | None = Field(None, ge=1, le=128)
    """Discretise with a fixed bin size instead, in grey values of 0 to 255. Filtered images have
    no such unit, so they always use `bins`."""
    bin_start: int | None = Field(None, ge=0, le=255)
    """With `bin_width`, the grey value at which the first bin starts; else the region's lowest."""
    directions: Literal["averaged", "merged"] = "averaged"
    """For GLCM and GLRLM: average the features of the four directions, or merge their matrices."""

    @field_validator("families", "regions", "filters", "log_sigmas")
    @classmethod
    def _distinct(cls, entries: list[Any]) -> list[Any]:
        return list(dict.fromkeys(entries))

    @field_validator("wavelet")
    @classmethod
    def _known(cls, wavelet: str) -> str:
        import pywt

        if wavelet not in (known := pywt.wavelist(kind="discrete")):
            raise ValueError(f'no wavelet "{wavelet}". {suggest(wavelet, known).rstrip(".")}')
        return wavelet

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bin_start is not None and self.bin_width is None:
            raise ValueError("`bin_start` goes with `bin_width`. Add that, or remove it")
        if self.families == ["morphology"] and "lesion" not in self.regions:
            raise ValueError('morphology is of the lesion only. Add "lesion" to `regions`')
        return self

    def extract(self, scan: Scan) -> dict[str, float]:
        box = scan.box(self.rim_width if "rim" in self.regions else 0)
        masks = {"": scan.lesion[box]} if "lesion" in self.regions else {}
        features: dict[str, float] = {}
        if masks and "morphology" in self.families:
            region = self._region(scan.image[box], scan.lesion[box])
            features |= {f"morph_{tag}": value for tag, value in morphology(region).items()}
        if "rim" in self.regions:
            masks["rim_"] = rim(scan.lesion[box], self.rim_width)
        for filtered, image in self._images(scan, box):
            for place, mask in masks.items():
                region = self._region(image, mask, bool(filtered))
                for family, measure in self._measures():
                    prefix = f"{place}{filtered}{family}_"
                    features |= {prefix + tag: value for tag, value in measure(region).items()}
        return features

    def describe(self, column: str) -> str | None:
        parts = COLUMN.fullmatch(column)
        if parts is None or (words := descriptions.WORDS.get(parts["tag"])) is None:
            return None
        if parts["rim"]:
            words += " around the lesion"
        if parts["band"]:
            words += f" ({descriptions.BANDS[parts['band']]})"
        if parts["sigma"]:
            words += f" (in spots and edges of about {parts['sigma']} pixels)"
        return words

    def _images(self, scan: Scan, box: Box) -> Iterator[tuple[str, Array]]:
        """Each image of the box, with the prefix of its columns."""
        if "original" in self.filters:
            yield "", scan.image[box]
        if "wavelet" in self.filters:
            for band, image in wavelet_bands(scan.image, box, self.wavelet).items():
                yield f"wavelet_{band}_", image
        if "log" in self.filters:
            for sigma in self.log_sigmas:
                yield f"log_{sigma:g}_", laplacian_of_gaussian(scan.image, box, sigma)

    def _region(self, image: Array, mask: Mask, is_filtered: bool = False) -> Region:
        values = image[mask].astype(float)
        if self.bin_width is None or is_filtered:
            levels = fixed_bin_number(values, self.bins)
        else:
            levels = fixed_bin_size(values, self.bin_width, self.bin_start)
        return Region(np.pad(mask, 1), values, levels)

    def _measures(self) -> list[tuple[str, Callable[[Region], dict[str, float]]]]:
        """The families that are measured on every image and region, with IBSI's prefixes."""
        merged = self.directions == "merged"
        measures: dict[Family, tuple[str, Callable[[Region], dict[str, float]]]] = {
            "intensity": ("stat", intensity),
            "histogram": ("ih", histogram),
            "glcm": ("cm", partial(glcm, merged=merged)),
            "glrlm": ("rlm", partial(sizes.glrlm, merged=merged)),
            "glszm": ("szm", sizes.glszm),
            "gldzm": ("dzm", sizes.gldzm),
            "ngtdm": ("ngt", ngtdm),
            "ngldm": ("ngl", sizes.ngldm),
        }
        return [measure for family, measure in measures.items() if family in self.families]


def rim(lesion: Mask, width: int) -> Mask:
    """The pixels outside the lesion whose centres are within `width` of one inside."""
    import cv2

    if lesion.all():
        raise SonoselectError(
            "its mask fills the whole scan, so it has no rim. Give a wider image, or remove "
            '"rim" from `regions`.'
        )
    distances = cv2.distanceTransform((~lesion).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.asarray(~lesion & (distances <= width))
