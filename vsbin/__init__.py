"""Removes motion blur and raises the frame rate in one pass. Scripts need no import: use core.bin.Interpolate."""

from typing import TYPE_CHECKING

__all__ = ["Interpolate"]

if TYPE_CHECKING:
    from vsbin.filter.interpolate import Interpolate
else:

    def __getattr__(name: str) -> object:
        """On first use, so that importing a model or training does not bring in the filter."""
        if name not in __all__:
            raise AttributeError(f"module 'vsbin' has no attribute {name!r}")
        from vsbin.filter.interpolate import Interpolate

        return Interpolate
