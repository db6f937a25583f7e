"""Quantitative ultrasound for sonoselect, which offers the components that it finds here."""

from sonoselect_backscatter.backscatter import Backscatter
from sonoselect_backscatter.oasbud import Oasbud

__all__ = ["Backscatter", "Oasbud"]
