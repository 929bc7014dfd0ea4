"""The retrain form's fields, made from an algorithm's typed parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from app.domain.errors import InvalidError, describe
from app.domain.training import Configuration, Retrain
from app.engine.fitting import Algorithm, Form

_GROUPS = ("params", "rating_params")


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    description: str
    #: What happens if it is left empty.
    hint: str
    #: Empty where any text may be typed.
    choices: list[str]


def inputs(algorithm: Algorithm) -> dict[str, list[Input]]:
    groups: dict[str, list[Input]] = {}
    forms: list[Form[Any]] = [algorithm.ranking, algorithm.rating]
    for group, form in zip(_GROUPS, forms, strict=True):
        groups[group] = [
            Input(
                f"{group}.{name}",
                name,
                field.get("description", "").replace("`", "").replace("Null", "Empty"),
                "automatic" if form.tune or field.get("default") is None else _text(field["default"]),
                ["true", "false"] if field.get("type") == "boolean" else _choices(field),
            )
            for name, field in form.params.model_json_schema()["properties"].items()
        ]
    return groups


def _choices(field: Mapping[str, Any]) -> list[str]:
    return [_text(value) for option in field.get("anyOf", [field]) for value in option.get("enum", ())]


def filled(asked: Configuration) -> dict[str, str]:
    """The form's values that ask for the same again."""
    return {
        f"{group}.{name}": _text(value) for group in _GROUPS for name, value in getattr(asked, group).items()
    }


def _text(value: Any) -> str:
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def retrain_of(form: Mapping[str, str]) -> Retrain:
    """Values stay text, which the parameters' own types then read."""
    fields: dict[str, Any] = {group: {} for group in _GROUPS}
    for name, text in form.items():
        group, _, parameter = name.partition(".")
        if not (value := text.strip()):
            continue
        if group in _GROUPS:
            fields[group][parameter] = None if value == "null" else value
        elif name != "form_token":
            fields[name] = value
    try:
        return Retrain.model_validate(fields)
    except ValidationError as error:
        raise InvalidError(describe(error.errors())) from None
