"""What programs can depend on, as a set of lines. Run it to add the new ones to surface.json."""

import dataclasses
import inspect
import json
import typing
from pathlib import Path

import typer
from pydantic import BaseModel

import fleetplan
from fleetplan.cli import app

SNAPSHOT = Path(__file__).with_name("surface.json")


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        needed = [
            p.name if p.opts[0][0] != "-" else p.opts[0] for p in command.params if p.required
        ]
        yield f"fleetplan {name} needs {' '.join(needed) or 'nothing'}"
        yield from (f"fleetplan {name} {flag}" for p in command.params for flag in p.opts)


def arguments(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{position}: "
        default = "" if parameter.default is parameter.empty else "=..."
        yield f"{name}({place}{parameter.name}{default})"


def fields(path, annotation, above=()):
    """By the path that a program would follow, so that the classes on the way may be renamed."""
    for argument in typing.get_args(annotation):
        yield from fields(path, argument, above)
    if not inspect.isclass(annotation) or annotation in above:
        return
    if issubclass(annotation, BaseModel):
        own = {name: field.annotation for name, field in annotation.model_fields.items()}
    elif dataclasses.is_dataclass(annotation):
        own = {field.name: field.type for field in dataclasses.fields(annotation)}
    else:
        return
    for name, inner in own.items():
        if not name.startswith("_"):
            yield f"{path}.{name}"
            if getattr(inner, "__name__", None) not in fleetplan.__all__:
                yield from fields(f"{path}.{name}", inner, (*above, annotation))


def surface():
    lines = set(commands())
    for name in fleetplan.__all__:
        public = getattr(fleetplan, name)
        lines |= {name, *(arguments if inspect.isfunction(public) else fields)(name, public)}
    return lines


if __name__ == "__main__":
    known = json.loads(SNAPSHOT.read_text()) if SNAPSHOT.exists() else []
    SNAPSHOT.write_text(json.dumps(sorted({*known, *surface()}), indent=0) + "\n")
