"""The worker that `cktune tune` starts to time PyTorch: `python -m cktune.baselines ORDINAL`.

It speaks the framed messages of tuner/process/channel.c. Its first message is the baseline's name.
It then answers each problem's key with a time in microseconds, or with nothing and the reason.
"""

import socket
import struct
import sys
from collections.abc import Callable
from io import BufferedIOBase

from ..keys import fields_of_key
from ..rows import Row

CHANNEL = 3
COUNT = struct.Struct("N")
PART = struct.Struct("PN")  # the sender's pointer, which means nothing here, and the size


def receive(channel: BufferedIOBase) -> list[str]:
    """Empty once the tuner has gone."""
    header = channel.read(COUNT.size)
    count = COUNT.unpack(header)[0] if header else 0
    sizes = [size for _, size in PART.iter_unpack(channel.read(count * PART.size))]
    return [channel.read(size).decode() for size in sizes]


def send(channel: BufferedIOBase, *texts: str) -> None:
    parts = [text.encode() for text in texts]
    sizes = [PART.pack(0, len(part)) for part in parts]
    channel.write(b"".join([COUNT.pack(len(parts)), *sizes, *parts]))
    channel.flush()


def start_pytorch(ordinal: int) -> tuple[str, Callable[[Row], float]]:
    import torch

    from .cases import make_case
    from .clock import Clock
    from .timing import Timer

    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = not torch.version.hip  # MIOpen's search takes minutes
    torch.manual_seed(0)
    clock = Clock(ordinal, sustained=True)
    timer = Timer(clock)

    def time_us(row: Row) -> float:
        try:
            return timer.time_us(make_case(row, clock.device))
        finally:
            clock.release()

    return f"pytorch {torch.__version__}", time_us


def serve(start: Callable[[int], tuple[str, Callable[[Row], float]]]) -> None:
    connection = socket.socket(fileno=CHANNEL)
    connection.setblocking(True)
    with connection.makefile("rwb") as channel:
        try:
            name, time_us = start(int(sys.argv[1]))
        except Exception as error:
            send(channel, "", str(error))
            return
        send(channel, name, "")
        while request := receive(channel):
            try:
                send(channel, str(time_us(Row(dict(fields_of_key(request[0]))))), "")
            except Exception as error:
                send(channel, "", str(error))


if __name__ == "__main__":
    serve(start_pytorch)
