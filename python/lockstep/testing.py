"""For pytest, or any other runner that understands AssertionError."""

from typing import Any

from ._commands import replay
from ._program import StrPath
from ._results import Replay

__all__ = ["assert_replays"]


def assert_replays(trace: StrPath, **options: Any) -> Replay:  # noqa: ANN401
    """Replays a trace, with the keywords of lockstep.replay(), and fails with the report unless it passes.

    An incomplete run fails too, so a machine whose driver has died does not turn green.
    """
    __tracebackhide__ = True
    result = replay(trace, **options)
    if not result.passed:
        raise AssertionError(f"{result.json['trace']} does not replay: {result.verdict}\n{result}")
    return result
