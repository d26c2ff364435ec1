"""Asks the library for the problem that a key names."""

import ctypes
from collections.abc import Mapping
from functools import cache, lru_cache

from . import native
from .files import library_path
from .library import Error, load_library

KEY_BYTES = 1024  # holds the key of any problem that lists no groups
# How a list names the pairs of scales that a key spells out.
SCALE_COLUMNS: dict[tuple[str | None, str | None], dict[str, str]] = {
    ("fp32:1x0", "fp32:0x0"): {"scale": "row_tensor"},
    ("fp32:0x0", "fp32:1x0"): {"scale": "tensor_row"},
    ("fp32:1x128:k_outer", "fp32:128x128"): {"scale": "block", "scale_order": "k_outer"},
    ("e8m0:1x32:k_outer", "e8m0:1x32:k_outer"): {"scale": "mx", "scale_order": "k_outer"},
    ("e8m0:1x32:shuffled", "e8m0:1x32:shuffled"): {"scale": "mx", "scale_order": "shuffled"},
}


@cache
def _library() -> ctypes.CDLL:
    return load_library(library_path())


def call(name: str, *arguments: object) -> None:
    """Calls cktune_<name>, which must need no database, and raises if it returns an error."""
    if status := getattr(_library(), f"cktune_{name}")(*arguments):
        raise Error(status, _library().cktune_message().decode(errors="replace"))


def problem_from_key(key: str) -> native.Problem:
    """The problem in normal form, with every default filled in. Raises Error for a wrong key."""
    problem = native.Problem()
    call("problem_from_key", key.encode(), problem)
    copy = native.Problem.from_buffer_copy(problem)
    if problem.groups:
        groups = problem.groups[: problem.group_count]
        copy.groups = (native.Group * len(groups))(*groups)
    _library().cktune_problem_free(problem)
    return copy


def problem_from_fields(fields: Mapping[str, object]) -> native.Problem:
    return problem_from_key(" ".join(f"{name}={value}" for name, value in fields.items()))


def fields_of(problem: native.Problem) -> tuple[tuple[str, object], ...]:
    """The cells of a list's row. Unlike a key, a row must name an output's type that is `dtype`."""
    text = ctypes.create_string_buffer(KEY_BYTES)
    call("problem_key", ctypes.byref(problem), text, ctypes.c_size_t(len(text)), None)
    return fields_of_key(text.value.decode())


@lru_cache(4096)
def fields_of_key(key: str) -> tuple[tuple[str, object], ...]:
    """The same for a key, which names some fields otherwise than a list does."""
    fields = dict(word.split("=") for word in key.split())
    fields.setdefault("out_dtype", fields["dtype"])
    if "b_dtype" in fields:
        fields["weight_dtype"] = fields.pop("b_dtype")
    if columns := SCALE_COLUMNS.get((fields.get("scale_a"), fields.get("scale_b"))):
        del fields["scale_a"], fields["scale_b"]
        fields |= columns
    return tuple((name, int(cell) if cell.isdigit() else cell) for name, cell in fields.items())


@cache
def is_field(name: str) -> bool:
    """Whether keys have such a field. The library calls a key with an unknown one unsupported."""
    status = _library().cktune_problem_from_key(f"{name}=".encode(), native.Problem())
    return name.isidentifier() and status != native.ERROR_UNSUPPORTED
