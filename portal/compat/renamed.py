"""Keeps the former names of parameters and attributes working."""

import inspect
import warnings
from functools import partial, wraps
from typing import Any

from portal.compat.table import RENAMED

_FORMER = {new: old for old, new in RENAMED.items()}


def with_old_keywords(function: Any) -> Any:
    """Return anything that is no function of the engine's as it is."""
    modules = ("syncapp.engine.", "syncapp.reconcile.")
    if not (inspect.isfunction(function) and function.__module__.startswith(modules)):
        return function
    signature = inspect.signature(function)
    if not signature.parameters.keys() & _FORMER.keys():
        return function

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **{RENAMED.get(k, k): value for k, value in keywords.items()})

    former = [p.replace(name=_FORMER.get(p.name, p.name)) for p in signature.parameters.values()]
    vars(call)["__signature__"] = signature.replace(parameters=former)
    return call


def keep_old_attributes(cls: Any) -> None:
    cls.__init__ = with_old_keywords(cls.__init__)
    for old, new in RENAMED.items():
        if inspect.isfunction(getattr(cls, new, None)):
            setattr(cls, old, getattr(cls, new))
        elif new in cls.__annotations__:
            setattr(cls, old, property(partial(_read, old)))


def _read(old: str, instance: object) -> Any:
    warnings.warn(f"{old} has moved to {RENAMED[old]}.", DeprecationWarning, stacklevel=2)
    return getattr(instance, RENAMED[old])
