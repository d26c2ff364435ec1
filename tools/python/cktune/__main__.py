"""`python -m cktune`, and the `cktune` that pip installs: the program itself."""

import os
import signal
import sys

from .environment import tuner_environment
from .files import prebuilt_advice, program_path


def _reads_prebuilt(arguments: list[str]) -> bool:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    looks_up = words[:1] == ["lookup"] or "--renew" in words
    return "stored" in words or (looks_up and "--db" not in words)


def main() -> None:
    if _reads_prebuilt(sys.argv[1:]) and (advice := prebuilt_advice()):
        print(f"cktune: {advice}", file=sys.stderr)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would too
    os.execve(program_path(), ["cktune", *sys.argv[1:]], tuner_environment())


if __name__ == "__main__":
    main()
