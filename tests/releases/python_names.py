"""The public Python names of a release, and what a program that uses them would miss today."""

import ast
import inspect
from importlib import import_module
from pathlib import Path

from django.db.models import Model

_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def public_names(root):
    """Map each `module:name` and `module:Class.member` to its parameters, or to None."""
    names = {}
    for file in sorted(f for p in ("portal", "syncapp") for f in Path(root, p).rglob("*.py")):
        parts = file.relative_to(root).with_suffix("").parts
        if {"migrations", "compat"} & {*parts} or parts[-1] == "__main__":
            continue
        module = import_module(".".join(parts).removesuffix(".__init__"))
        defined = dict(_defined(ast.parse(file.read_text()).body))
        for name in {*defined, *getattr(module, "__all__", ())}:
            value = getattr(module, name)
            names[f"{module.__name__}:{name}"] = _parameters(value)
            if isinstance(node := defined.get(name), ast.ClassDef):
                for member, _ in _defined(node.body):
                    if member != "Meta":
                        found = _parameters(getattr(value, member, None))
                        names[f"{module.__name__}:{name}.{member}"] = found
    return names


def _defined(body):
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names = [node.name]
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
                names = [n.id for n in getattr(target, "elts", [target]) if isinstance(n, ast.Name)]
            case _:
                names = []
        yield from ((name, node) for name in names if not name.startswith("_"))


def _parameters(value):
    """A model or a schema takes its fields by name, and those are listed as its members."""
    is_ours = str(getattr(value, "__module__", "")).startswith(("portal", "syncapp"))
    if not (is_ours and (inspect.isroutine(value) or inspect.isclass(value))):
        return None
    if inspect.isclass(value) and (issubclass(value, Model) or hasattr(value, "model_fields")):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:
        return None
    return [[p.name, p.kind.name, p.default is p.empty] for p in parameters]


def breaks(released):
    for path, parameters in released.items():
        module, _, dotted = path.partition(":")
        name, _, member = dotted.partition(".")
        try:
            value = getattr(import_module(module), name)
        except (ImportError, AttributeError):
            if not member:
                yield f"{path} is gone"
            continue
        if member and not _has(value, member):
            yield f"{path} is gone"
        elif parameters is not None:
            today = _parameters(getattr(value, member) if member else value)
            yield from (f"{path} {fault}" for fault in _differences(parameters, today))


def _has(cls, member):
    declared = (getattr(base, "__annotations__", {}) for base in cls.__mro__)
    fields = (*declared, getattr(cls, "_declared_fields", {}), getattr(cls, "base_fields", {}))
    return member in dir(cls) or any(member in names for names in fields)


def _differences(old, new):
    if new is None:
        yield "cannot be called"
        return
    takes_any = {kind for _, kind, _ in new if kind in _VARIADIC}
    in_order = [name for name, kind, _ in old if kind in _POSITIONAL]
    now_in_order = [name for name, kind, _ in new if kind in _POSITIONAL]
    if now_in_order[: len(in_order)] != in_order and "VAR_POSITIONAL" not in takes_any:
        yield f"took {in_order}, and takes {now_in_order}"
    lost = {p[0] for p in old if p[1] not in _VARIADIC} - {p[0] for p in new}
    if lost and "VAR_KEYWORD" not in takes_any:
        yield f"no longer takes {sorted(lost)}"
    required = ({p[0] for p in some if p[2] and p[1] not in _VARIADIC} for some in (new, old))
    if more := next(required) - next(required):
        yield f"now requires {sorted(more)}"
