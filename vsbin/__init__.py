"""Removes motion blur and raises the frame rate in one pass. Scripts need no import: use core.bin.Interpolate."""

from vsbin.filter.interpolate import Interpolate

__all__ = ["Interpolate"]
