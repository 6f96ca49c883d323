"""What every table of a suite has in common: strict keys, and errors that name the fix."""

from inspect import cleandoc
from textwrap import fill
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo

from regrade.core.changed_files import PICTURES_AND_FONTS
from regrade.core.errors import suggestion
from regrade.core.globs import is_in_another_syntax, matches
from regrade.suite.expressions import expression

_KEYS_HEADING = "\n\nKeys:\n"

Share = Annotated[float, Field(ge=0, le=1)]
"""A number from 0 to 1."""
Query = Annotated[str, AfterValidator(lambda text: expression(text).text)]
"""A JMESPath expression on a case."""
Names = Annotated[
    list[str],
    BeforeValidator(
        lambda v: [v] if isinstance(v, str) else v, json_schema_input_type=list[str] | str
    ),
]
"""A list of strings, or one by itself."""


ABOUT_TO_GRADE = object()
"""The validation context of a suite that a user gives. One in an audit log must always open."""


def _can_match(globs: list[str], info: ValidationInfo) -> list[str]:
    # The default list is sound, and checking it would load pathspec in every command.
    for glob in () if tuple(globs) == PICTURES_AND_FONTS else globs:
        if info.context is ABOUT_TO_GRADE and is_in_another_syntax(glob):
            raise ValueError(
                f'"{glob}" is not written as in .gitignore, which has no lists, braces or regular '
                'expressions. Give each path apart, and plainly: ["src/auth/", "*.sql"]'
            )
        try:
            matches("", (glob,))
            sound = glob.strip() and not glob.startswith(("#", "./", "../"))
        except ValueError:
            sound = False
        if not sound:
            raise ValueError(
                f'"{glob}" can match no path. Write it as in .gitignore: "src/auth/" or "*.sql"'
            )
    return globs


Globs = Annotated[Names, AfterValidator(_can_match)]


class KeyedError(ValueError):
    """A mistake at a key below the table that found it."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _describe_key(name: str, field: FieldInfo) -> str:
    """Return a key's entry in `help()`: its name, its default and its description."""
    if field.is_required():
        default = " (required)"
    elif field.default_factory:
        default = ""
    else:
        default = f" (default: {field.default!r})"
    entry = f"{field.alias or name}{default}: {field.description}"
    return fill(
        entry, 92, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False
    )


def _without_key_list(schema: dict[str, Any]) -> None:
    """Remove the list of keys from a JSON schema's description. The schema has them already."""
    schema["description"] = schema["description"].partition(_KEYS_HEADING)[0]


class SuiteTable(BaseModel):
    """A table of a suite. It cannot be changed, and it refuses a key that it does not know."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        defer_build=True,
        json_schema_extra=_without_key_list,
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """List the keys in the docstring, since `help()` would show only `**data`."""
        keys = [_describe_key(name, field) for name, field in cls.model_fields.items()]
        cls.__doc__ = cleandoc(cls.__doc__ or "") + _KEYS_HEADING + "\n".join(keys)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, cls):
            return table
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(table, dict):
            example = ", ".join(f"{key} = ..." for key in known[:2])
            raise ValueError(f"should be a table, as in {{ {example} }}")
        for key in table:
            if key not in known:
                hint = suggestion(str(key), known) or f" The keys here are {', '.join(known)}."
                raise KeyedError(key, f"no such key.{hint}")
        return table


def short_form(form: dict[str, Any]) -> ConfigDict:
    """Return settings that add a shorter way to write a table to its JSON schema."""

    def offer(schema: dict[str, Any]) -> None:
        _without_key_list(schema)
        table = schema.copy()
        schema.clear()
        schema.update(description=table.pop("description"), anyOf=[form, table])

    return ConfigDict(json_schema_extra=offer)


def mistakes(error: ValidationError, *within: str) -> list[str]:
    """Return each mistake as `key: what is wrong`."""
    found = []
    for detail in error.errors(include_input=False):
        cause = detail.get("ctx", {}).get("error")
        place = [*within, *detail["loc"], *([cause.key] if isinstance(cause, KeyedError) else [])]
        message = {
            "missing": "this key is required",
            "dict_type": "should be a table with an entry for each name, not a list or one value",
        }.get(detail["type"], str(cause or detail["msg"].removeprefix("Input ")))
        stop = "" if message.endswith((".", "?")) else "."
        found.append(f"{'.'.join(map(str, place))}: {message}{stop}")
    return found
