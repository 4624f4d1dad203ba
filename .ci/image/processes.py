"""Runs programs, and waits for conditions."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

DEADLINE = 60.0


class Failure(Exception):
    """The check has failed, for the reason in the message."""


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextmanager
def background(*command: str | Path, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program in the folder of its log, and stops it at the end."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=log.parent, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def eventually(what: str, problem: Callable[[], str | None], patience: int = 1) -> None:
    """Waits until there is no problem."""
    end = time.monotonic() + DEADLINE * patience
    while (found := problem()) is not None:
        if time.monotonic() > end:
            raise Failure(f"gave up waiting for {what}: {found}")
        time.sleep(0.1)
