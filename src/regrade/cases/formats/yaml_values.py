"""Rows from YAML. Only what JSON would read as a number, a truth or null is anything but text."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import yaml

from regrade.cases.python_values import row_of
from regrade.cases.rows import MAX_DEPTH, TOO_DEEP, BadRow, Row
from regrade.core.errors import RegradeError

MAX_YAML_BYTES = 256 * 2**20
_MAX_EXPANSION = 100
_ALWAYS_ALLOWED = 2**24
_HASH_IN_A_TEXT = re.compile(r" #\S")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_PLAIN_SCALARS = {
    "null": r"(?:~|null|Null|NULL|)\Z",
    "bool": r"(?:true|True|TRUE|false|False|FALSE)\Z",
    "int": r"-?(?:0|[1-9][0-9]*)\Z",
    "float": r"(?:-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?|\.(?:nan|NaN|NAN))\Z",
    "merge": r"<<\Z",
}


class _Loader(yaml.CSafeLoader):
    """YAML 1.1 would read the answer `no` as false, the id `010` as 8 and `1:30` as 90."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(p)) for tag, p in _PLAIN_SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            raise yaml.MarkedYAMLError(None, None, "a key is repeated", node.start_mark)
        if node.flow_style and any(map(_has_no_colon, node.value)):
            problem = "a comma has cut a text in two. Put it in quotes"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark)
        return super().construct_mapping(node, deep)


def _has_no_colon(pair: tuple[yaml.Node, yaml.Node]) -> bool:
    key, value = pair
    is_null = value.value == "" and value.tag.endswith(":null")
    return is_null and (" " in key.value or key.end_mark.index == value.start_mark.index)


def yaml_rows(name: str, file: BinaryIO) -> Iterator[Row | BadRow]:
    """Yield each item of each document that is a list, and each other document whole."""
    text = file.read(MAX_YAML_BYTES + 1)
    if len(text) > MAX_YAML_BYTES:
        raise RegradeError(
            f"{name}: over the limit of {MAX_YAML_BYTES // 2**20} MiB for YAML. Use JSON Lines."
        )
    loader = _Loader(text)
    try:
        _check_limits(name, text)
        _check_comments(text)
        while loader.check_node():
            document = loader.get_node()
            if document is None or document.tag.endswith(":null"):
                continue
            for node in document.value if isinstance(document, yaml.SequenceNode) else [document]:
                source = f"{name}:{node.start_mark.line + 1}"
                yield row_of(source, loader.construct_document(node))
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise RegradeError(f"{name}{line}: cannot be read as YAML ({error.problem}).") from None
    except (yaml.YAMLError, ValueError):
        raise RegradeError(f"{name}: cannot be read as YAML. Is it UTF-8 text?") from None


def _check_limits(name: str, text: bytes) -> None:
    """Deep nesting crashes the parser's C code, and aliases can expand without bound."""
    size, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(text, _Loader):
        problem = None
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
            problem = TOO_DEEP if len(opened) > MAX_DEPTH else None
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            if size > max(_ALWAYS_ALLOWED, _MAX_EXPANSION * len(text)):
                problem = f"its aliases expand to over {_MAX_EXPANSION} times its size"
        if problem:
            raise RegradeError(f"{name}: {problem}.")


def _check_comments(text: bytes) -> None:
    """In `reply: Your order #4411 is lost`, all that follows "order" is a comment."""
    if not _HASH_IN_A_TEXT.search(decoded := text.decode("utf-8-sig")):
        return
    lines = _LINE_BREAK.split(decoded)
    for event in yaml.parse(text, _Loader):
        is_plain = isinstance(event, yaml.ScalarEvent) and not event.style
        end: Any = event.end_mark
        if is_plain and _HASH_IN_A_TEXT.match(lines[end.line], end.column):
            problem = "a # cuts this text short. Quote the text, or put a space after the #"
            raise yaml.MarkedYAMLError(None, None, problem, end)
