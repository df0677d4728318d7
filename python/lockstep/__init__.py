"""Records a CUDA program, replays it anywhere, and compares every output. See docs/python.md.

NumPy is imported only when an array is first asked for.
"""

from ._commands import bisect, compare, explain, record, replay
from ._elements import decode, encode
from ._errors import Error
from ._kernel import NativeLaunch
from ._launch import Launch, Layout, Parameter, Pointer, Resource
from ._program import program
from ._results import (
    Bisection,
    Comparison,
    Culprit,
    Difference,
    Divergence,
    Explanation,
    Finding,
    KernelTally,
    Metrics,
    Recording,
    Replay,
    Result,
    Site,
    Tally,
)
from ._trace import Call, Frame, Step, Trace, open
from ._version import VERSION as __version__

__all__ = [
    "Bisection",
    "Call",
    "Comparison",
    "Culprit",
    "Difference",
    "Divergence",
    "Error",
    "Explanation",
    "Finding",
    "Frame",
    "KernelTally",
    "Launch",
    "Layout",
    "Metrics",
    "NativeLaunch",
    "Parameter",
    "Pointer",
    "Recording",
    "Replay",
    "Resource",
    "Result",
    "Site",
    "Step",
    "Tally",
    "Trace",
    "__version__",
    "bisect",
    "compare",
    "decode",
    "encode",
    "explain",
    "open",
    "program",
    "record",
    "replay",
]
