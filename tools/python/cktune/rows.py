"""Problems as `cktune problems --format json` prints them."""

from collections.abc import Mapping

from . import native

# The type, and block_outer and block_k for A and for B, of each scale that a list can name.
SCALES = {
    "tensor": ("fp32", (0, 0), (0, 0)),
    "row": ("fp32", (1, 0), (1, 0)),
    "block": ("fp32", (1, 128), (128, 128)),
    "mx": ("e8m0", (1, 32), (1, 32)),
}


class Row:
    """One printed problem, with the defaults of its empty cells filled in."""

    def __init__(self, cells: Mapping[str, object], *, fnuz: bool = False) -> None:
        """`fnuz` gives a list's fp8 and bf8 the dialect of gfx942."""
        self.cells = {name: str(cell) for name, cell in cells.items() if cell not in (None, "")}
        self.name = self.cells.get("name", "")
        self.op = self.cells.get("op", "gemm")
        self.is_convolution = self.op.startswith("conv")
        self.dtype = self.cells["dtype"]
        self.out_dtype = self.cells.get("out_dtype", self.dtype)
        if fnuz and self.dtype in ("fp8", "bf8"):
            self.dtype += "_fnuz"
        self.layout = self.cells.get("layout", "nhwc" if self.is_convolution else "rcr")
        self.scale = self.cells.get("scale")
        self.packing = self.cells.get("packing", "plain")
        steps = self.cells.get("epilogue", "").split("+")
        self.bias = "bias" in steps
        self.activation = next((step for step in steps if step in native.ACTIVATIONS), "identity")
        self.batch = self.number("batch", 1)

    def number(self, column: str, default: int) -> int:
        return int(self.cells.get(column, default))

    def axes(self, column: str) -> list[int]:
        """A convolution's column, with a number for each axis."""
        rank = len(self.cells["input"].split("x"))
        default = {"pad": "0", "pad_right": self.cells.get("pad", "0")}.get(column, "1")
        numbers = [int(number) for number in self.cells.get(column, default).split("x")]
        return numbers * (rank // len(numbers))

    def products(self) -> list[native.Group]:
        """A GEMM's sizes: one product, or one for each group."""
        names = ("m", "n", "k", "lda", "ldb", "ldc")
        lists = [[int(size) for size in self.cells.get(name, "0").split("|")] for name in names]
        count = max(map(len, lists))
        columns = [sizes * (count // len(sizes)) for sizes in lists]
        return [native.Group(*sizes) for sizes in zip(*columns, strict=True)]

    def problem(self) -> native.Problem:
        problem = native.Problem(
            operation=native.OPERATIONS.index(self.op),
            bias=self.bias,
            activation=native.ACTIVATIONS.index(self.activation),
            a=self._operand(0),
            b=self._operand(1),
            d=self._operand(2),
            batch=self.batch,
        )
        if self.is_convolution:
            problem.convolution = self._convolution()
        elif self.op == "grouped_gemm" and "groups" not in self.cells:
            groups = self.products()
            problem.group_count = len(groups)
            problem.groups = (native.Group * len(groups))(*groups)
        else:
            sizes = self.products()[0]
            problem.m, problem.n, problem.k = sizes.m, sizes.n, sizes.k
            problem.a.leading_dimension = sizes.lda
            problem.b.leading_dimension = sizes.ldb
            problem.d.leading_dimension = sizes.ldd
            problem.group_count = self.number("groups", 0)
            problem.row_alignment = self.number("row_alignment", 0)
        return problem

    def _operand(self, index: int) -> native.Operand:
        letter = self.layout[index]
        layout = {"r": "row_major", "c": "column_major"}.get(letter, "")
        operand = native.Operand(
            type=native.TYPES.index(self.out_dtype if index == 2 else self.dtype),
            layout=native.LAYOUTS.index(self.layout if self.is_convolution else layout),
            packing=native.PACKINGS.index(self.packing if index == 1 else "plain"),
            batch_stride=self.number(f"stride_{'abc'[index]}", native.PACKED),
        )
        if self.scale and index < 2:
            kind, *blocks = SCALES[self.scale]
            operand.scale = native.Scale(native.TYPES.index(kind), 0, *blocks[index])
        return operand

    def _convolution(self) -> native.Convolution:
        convolution = native.Convolution(
            rank=len(self.axes("input")),
            groups=self.number("groups", 1),
            in_channels=self.number("in_channels", 0),
            out_channels=self.number("out_channels", 0),
        )
        for column in ("input", "filter", "stride", "dilation", "pad", "pad_right"):
            getattr(convolution, column)[: convolution.rank] = self.axes(column)
        return convolution
