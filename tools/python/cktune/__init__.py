"""A thin binding of libcktune. Device pointers and streams are plain integers."""

from .library import Binding, Choice, Error, Library
from .native import Buffers, Constraints, Pointers, Problem
from .rows import Row

__all__ = [
    "Binding",
    "Buffers",
    "Choice",
    "Constraints",
    "Error",
    "Library",
    "Pointers",
    "Problem",
    "Row",
]
