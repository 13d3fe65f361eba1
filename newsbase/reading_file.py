"""The options of `Reading` as YAML, and other options laid over them."""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import yaml

from newsbase.errors import InputError
from newsbase.io.location import Place
from newsbase.reading import DEFAULT_READING, INPUTS, Reading, conditions
from newsbase.settings import read_yaml

OPTIONS = [field.name for field in fields(Reading)]
FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class _AllText(yaml.SafeLoader):
    """Leaves values as they are typed, so that Norway's `NO` is not false, nor `010` eight."""


_AllText.yaml_implicit_resolvers = {}
_AllText.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^~?$"), ["~", ""])


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in values.items() if value is not None}
    if isinstance(columns := given.get("columns"), Mapping):
        given["columns"] = {ours: str(theirs or "") for ours, theirs in columns.items()}
    for key, value in given.items():
        if isinstance(getattr(DEFAULT_READING, str(key), None), bool):
            if str(value).lower() not in FLAGS:
                raise InputError(f"{key} is true or false, not '{value}'.")
            given[key] = FLAGS[str(value).lower()]
    return given


def load_reading(source: Reading | Place | Mapping[str, Any]) -> Reading:
    """Return the options in a YAML file or a mapping. Each input's own are under its name."""
    if isinstance(source, Reading):
        return source
    values = _given(source if isinstance(source, Mapping) else read_yaml(source, _AllText))
    inputs = dict(values.pop("inputs", {}))
    for name in INPUTS:
        if isinstance(values.get(name), Mapping):
            inputs[name] = _given(values.pop(name))
        elif name in values:
            inputs[name] = {"path": values.pop(name)}
    for key in values:
        if key not in OPTIONS:
            known = ", ".join(dict.fromkeys([*OPTIONS[:-1], *INPUTS]))
            raise InputError(f"Unknown reading option '{key}'. They are: {known}.")
    return Reading(**values, inputs=inputs)


def _joined(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    joined = {**old, **new}
    if isinstance(new.get("columns"), Mapping):
        joined["columns"] = {**old.get("columns", {}), **new["columns"]}
    if "where" in new:
        joined["where"] = conditions(old.get("where", ())) | conditions(new["where"])
    return joined


def overridden(reading: Reading, given: Mapping[str, Any]) -> Reading:
    """Return `reading` with the given options, which also win over those of its inputs."""
    inputs = {}
    for name, own in reading.inputs.items():
        inputs[name] = {key: value for key, value in own.items() if key not in given}
        for key, parse in ("columns", dict), ("where", conditions):
            if key in own and key in given:
                named = parse(given[key])
                inputs[name][key] = {k: v for k, v in parse(own[key]).items() if k not in named}
    for name, own in given.get("inputs", {}).items():
        inputs[name] = _joined(inputs.get(name, {}), own)
    options = _joined(vars(reading), given)
    options["inputs"] = inputs
    return Reading(**options)


def as_yaml(options: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(options), sort_keys=False, allow_unicode=True)
