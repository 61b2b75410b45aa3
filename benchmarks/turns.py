"""Let contestants warm up side by side, each in its own process, and time one at a time."""

import multiprocessing
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any

Result = dict[str, Any]
_parent: list[Connection] = []


def wait_for_turn() -> None:
    """Say that this contestant is warm, and wait until it may be timed."""
    if _parent:
        _parent[0].send(None)
        _parent[0].recv()


def side_by_side(
    contestants: Mapping[str, Callable[[], Result]], timed_together: bool = False
) -> dict[str, Result]:
    """Return each one's result or error. A failed capture leaves only its own CUDA unusable."""
    spawn, pipes = multiprocessing.get_context("spawn"), {}
    for name, contestant in contestants.items():
        pipes[name], theirs = spawn.Pipe()
        spawn.Process(target=_take_part, args=(contestant, theirs)).start()
        theirs.close()
    results = {name: _heard(pipe) for name, pipe in pipes.items()}
    warm = [name for name, result in results.items() if result is None]
    for turn in [warm] if timed_together else [[name] for name in warm]:
        for name in turn:
            pipes[name].send(None)
        results |= {name: _heard(pipes[name]) for name in turn}
    for process in multiprocessing.active_children():
        process.join()
    return results


def _take_part(contestant: Callable[[], Result], parent: Connection) -> None:
    _parent.append(parent)
    try:
        parent.send(contestant())
    except Exception as error:
        parent.send({"error": f"{type(error).__name__}: {error}"[:2000]})


def _heard(pipe: Connection) -> Any:
    try:
        return pipe.recv()
    except EOFError:
        return {"error": "its process died"}
