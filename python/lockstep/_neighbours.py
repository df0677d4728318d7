"""Lets a metric's or a kernel's file import the modules beside it, and not another folder's of that name."""

import os
import sys
import types


class Neighbours:
    """One folder at a time is on the path, and only its modules are in sys.modules."""

    def __init__(self) -> None:
        self._folder = ""
        self._set_aside: dict[str, dict[str, types.ModuleType]] = {}
        self._given = set(sys.path)

    def of(self, file: str) -> None:
        """Call it before any code of that file runs."""
        folder = os.path.dirname(file)
        if folder == self._folder:
            return
        if self._folder and self._folder not in self._given:
            sys.path[:] = [entry for entry in sys.path if entry != self._folder]
            names = [name for name, module in list(sys.modules.items()) if self._holds(name, module)]
            self._set_aside[self._folder] = {name: sys.modules.pop(name) for name in names}
        self._folder = folder
        sys.modules.update(self._set_aside.pop(folder, {}))
        # Last, so that a kernel called `select` or `copy` does not hide the standard module.
        if folder not in sys.path:
            sys.path.append(folder)

    def _holds(self, name: str, module: types.ModuleType) -> bool:
        """By its name too: a virtual environment may lie in the folder."""
        stem = os.path.join(self._folder, name.partition(".")[0])
        file = getattr(module, "__dict__", {}).get("__file__")
        return isinstance(file, str) and file.startswith((stem + ".", stem + os.sep))
