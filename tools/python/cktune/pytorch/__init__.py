"""What needs PyTorch. Each of these names is also reached as `cktune.NAME`."""

from .convolutions import conv1d, conv2d, conv3d
from .grouped import grouped_mm
from .layers import Switch, record, switch
from .products import bmm, linear, matmul
from .scaled import scaled_mm
from .server import Server, use

__all__ = [
    "Server",
    "Switch",
    "bmm",
    "conv1d",
    "conv2d",
    "conv3d",
    "grouped_mm",
    "linear",
    "matmul",
    "record",
    "scaled_mm",
    "switch",
    "use",
]
