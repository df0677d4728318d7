"""`python -m lockstep` is the lockstep command."""

from ._program import main

main()
