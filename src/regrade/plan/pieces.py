"""Cutting evidence that is too long for one request, at its natural boundaries."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise
from posixpath import splitext
from typing import Any, NamedTuple

from regrade.core.canonical import to_bytes
from regrade.core.diff import HUNK_RANGES, FileDiff, files_in
from regrade.core.json_text import exact_json_inside

_ROLE = r"(?:user|human|assistant|ai|agent|system|developer|customer|tool|function)"
TURN = re.compile(rf"^(?=\[{_ROLE}\b[^\]\n]{{0,80}}\]|{_ROLE}:)", re.IGNORECASE | re.MULTILINE)
_BOUNDARIES = {
    "paragraph": re.compile(r"\n\s*\n"),
    "line": re.compile(r"\n"),
    "sentence": re.compile(r"[.!?][\"')]?\s+|[\u3002\uff01\uff1f]\s*"),
    "word": re.compile(r"[\s,]+"),
}
_LINE = re.compile(r".*\n(?:\\.*\n?)?|.+")  # "\ No newline at end of file" stays with its line.
_LONG_LINE_CHARS = 1000
_MOST_RUNS_IN_A_NAME = 3
_OVERLAP_CHARS = 1000
"""How far a piece reaches past each cut, so that what lies across the cut is read whole."""
_LOCK_FILE = re.compile(r"[.-]lock(?:file|\.\w+)?$|(?:go\.sum|shrinkwrap\.\w+|\.resolved)$")
_FILE_NAME = re.compile(rb'(?:\+\+\+ |"(?:filename|new_path|path)":")([^\s"\\]+)')

_LEAST_SHARE_TO_CUT = 0.1
"""Cutting a smaller field than this would multiply the requests and hardly shorten them."""


class Piece(NamedTuple):
    name: str
    value: Any


Fits = Callable[[Any], bool]
"""Whether one request can hold this piece."""


def cut(value: Any, count: int, fits: Fits = lambda _: False) -> list[Piece]:
    """Return about `count` pieces, which together hold everything in `value`.

    Only the coarsest boundary is used, so a piece may still be too long: cut it again. There are
    no pieces when there is no boundary. An object's other fields are repeated in each piece.
    A text that spells an object or a list, as a table's cell does, is cut as that.

    Text, lines and turns are cut into overlapping runs of similar size. Files and hunks can be read
    in any order, so the first piece takes the smallest of them, as many as `fits` allows. Small
    turns, and files of one type, that this separates are also given together in more pieces.
    """
    if isinstance(value := exact_json_inside(value), dict):
        return _cut_object(value, count, fits, _LEAST_SHARE_TO_CUT)
    return _cut_inner(value, count, fits)


def _cut_inner(value: Any, count: int, fits: Fits) -> list[Piece]:
    if isinstance(value := exact_json_inside(value), str):
        return _cut_text(value, count, fits)
    if isinstance(value, list):
        return _cut_list(value, count, fits)
    # Deeper down, an object that no one field dominates is a collection, such as files by name.
    return _cut_object(value, count, fits, 0.5) if isinstance(value, dict) else []


def _cut_object(fields: dict[str, Any], count: int, fits: Fits, least_share: float) -> list[Piece]:
    def fits_as(key: str, part: Any) -> bool:
        return fits({**fields, key: part})

    sizes = {key: len(key) + len(to_bytes(value)) for key, value in fields.items()}
    least = least_share * sum(sizes.values())
    large = [key for key, size in sizes.items() if size >= least]
    for key in sorted(large, key=sizes.__getitem__, reverse=True):
        if pieces := _cut_inner(fields[key], count, partial(fits_as, key)):
            return [Piece(f"{key}: {name}", {**fields, key: part}) for name, part in pieces]
    if large or not fields:
        return []
    entries = list(fields.items())
    groups = _packed_files(
        list(fields), list(sizes.values()), count, lambda g: fits(dict(entries[n] for n in g))
    )
    return [Piece(_named(list(fields), g), dict(entries[n] for n in g)) for g in groups]


def _cut_list(items: list[Any], count: int, fits: Fits) -> list[Piece]:
    if len(items) < 2:
        pieces = _cut_inner(items[0], count, lambda part: fits([part])) if items else []
        return [Piece(name, [part]) for name, part in pieces]
    unit = "turn" if isinstance(items[0], dict) and "role" in items[0] else "item"
    texts = [to_bytes(item) for item in items]
    sizes = [len(text) for text in texts]
    are_files = unit == "item" and 2 * sum(b"@@ -" in text for text in texts) > len(items)
    if are_files:
        paths = [name[1].decode() if (name := _FILE_NAME.search(text)) else "" for text in texts]
        groups = _packed_files(paths, sizes, count, lambda group: fits([items[n] for n in group]))
    else:
        groups = _in_order(sizes, count, lambda group: fits([items[n] for n in group]))
    return [Piece(_counted(unit, group), [items[n] for n in group]) for group in groups]


def _cut_text(text: str, count: int, fits: Fits) -> list[Piece]:
    lead, files = files_in(text)
    if files and not TURN.match(text):  # A trace may quote a diff.
        return _cut_diff(lead, files, count, fits)
    first, last = len(text) - len(text.lstrip()), len(text.rstrip())
    for unit, boundary in {"turn": TURN, **_BOUNDARIES}.items():
        inner = [mark.end() for mark in boundary.finditer(text) if first < mark.end() < last]
        if inner:
            edges = [0, *inner, len(text)]
            if unit == "turn":
                return _cut_turns([text[a:b] for a, b in pairwise(edges)], count, fits)
            return list(_cut_prose(text, edges, unit, count, fits))
    return []


def _cut_prose(text: str, edges: list[int], unit: str, count: int, fits: Fits) -> Iterator[Piece]:
    spans = _spans([stop - start for start, stop in pairwise(edges)], count)
    runs = ["", *(text[edges[start] : edges[stop]] for start, stop in spans), ""]
    for (start, stop), before, run, after in zip(spans, runs, runs[1:], runs[2:], strict=False):
        wider = _opening(before[::-1])[::-1] + run + _opening(after)
        # One unit that is too long is cut again, and that would only cut the overlap off it.
        # Whole paragraphs are cut as in version 0.1.0, so that their stored answers still count.
        is_kept = unit != "paragraph" and (stop - start > 1 or fits(wider))
        yield Piece(_numbered(unit, start + 1, stop), wider if is_kept else run)


def _opening(neighbour: str) -> str:
    """Return the start of a neighbouring run, without a last word that is not whole."""
    return re.sub(r"\b\w{1,40}\Z", "", neighbour[: _reach(len(neighbour))])


def _cut_turns(turns: list[str], count: int, fits: Fits) -> list[Piece]:
    groups = _in_order(list(map(len, turns)), count, lambda group: fits(_joined(turns, group)))
    return [Piece(_counted("turn", group), _joined(turns, group)) for group in groups]


def _cut_diff(lead: str, files: list[FileDiff], count: int, fits: Fits) -> list[Piece]:
    parts = [Piece(file.paths[-1] if file.paths else "file", file.text) for file in files]
    if len(lead) > sum(len(part.value) for part in parts) and lead.strip():
        return [Piece("text", lead), Piece("diff", "".join(part.value for part in parts))]
    if len(files) > 1:
        names, texts = zip(*parts, strict=True)
        sizes = [len(text) for text in texts]
        groups = _packed_files(names, sizes, count, lambda g: fits(lead + _joined(texts, g)))
        pieces = [Piece(_named(names, group), _joined(texts, group)) for group in groups]
    else:
        header, hunks = files[0].header, files[0].hunks
        pieces = [
            Piece(f"{parts[0].name}, {name}", header + text)
            for name, text in _cut_hunks(hunks, count, lambda text: fits(lead + header + text))
        ]
    return [Piece(name, text if n else lead + text) for n, (name, text) in enumerate(pieces)]


def _cut_hunks(hunks: tuple[str, ...], count: int, fits: Fits) -> list[Piece]:
    if len(hunks) < 2:
        return [piece for hunk in hunks for piece in _cut_hunk(hunk, count)]
    groups = _packed(list(map(len, hunks)), count, lambda group: fits(_joined(hunks, group)))
    return [Piece(_counted("hunk", group), _joined(hunks, group)) for group in groups]


def _cut_hunk(hunk: str, count: int) -> Iterator[Piece]:
    heading, *lines = _LINE.findall(hunk)
    if len(lines) == 1 and len(lines[0]) > _LONG_LINE_CHARS:  # Minified code, or data.
        sign, line = lines[0][0], lines[0][1:].removesuffix("\n")
        step = -(-len(line) // count)
        for edge in range(0, len(line), step):
            start = max(0, edge - _reach(step))
            part = line[start : edge + step]
            yield Piece(
                _numbered("character", start + 1, start + len(part)), f"{heading}{sign}{part}\n"
            )
    if len(lines) < 2:
        return
    ranges = HUNK_RANGES.match(heading)
    old_start, new_start = (int(ranges[1]), int(ranges[3])) if ranges else (1, 1)
    old_at = list(accumulate((line[0] != "+" for line in lines), initial=old_start))
    new_at = list(accumulate((line[0] != "-" for line in lines), initial=new_start))
    for start, stop in _overlapping_spans([len(line) for line in lines], count):
        old, new = old_at[start], new_at[start]
        olds, news = old_at[stop] - old, new_at[stop] - new
        own = heading
        if ranges:
            own = f"@@ -{old},{olds} +{new},{news} @@{heading[ranges.end() :]}"
        first, length = (new, news) if news else (old, olds)
        yield Piece(_numbered("line", first, first + length - 1), own + "".join(lines[start:stop]))


def _in_order(sizes: Sequence[int], count: int, fits: Fits) -> list[list[int]]:
    """Return runs of the items' indexes, and then all the small items if large ones part them.

    Otherwise a long tool result would keep an instruction from the turn that disobeys it.
    """
    runs = [list(range(start, stop)) for start, stop in _overlapping_spans(sizes, count)]
    half_a_run = sum(sizes) / count / 2
    small = [index for index, size in enumerate(sizes) if size < half_a_run]
    are_parted = bool(small) and not any(small[0] in run and small[-1] in run for run in runs)
    return [*runs, small] if are_parted and len(small) < len(sizes) and fits(small) else runs


def _packed(sizes: Sequence[int], count: int, fits: Fits) -> list[list[int]]:
    """Return groups of the items' indexes, in which large items never separate small ones.

    Otherwise a lock file between two related files would keep the judge from seeing both at once.
    """
    by_size = sorted(range(len(sizes)), key=sizes.__getitem__)
    totals = list(accumulate(sizes[index] for index in by_size))
    least = max(1, sum(total * count <= totals[-1] for total in totals))
    more = bisect_left(
        range(least + 1, len(sizes)), True, key=lambda number: not fits(sorted(by_size[:number]))
    )
    small, rest = sorted(by_size[: least + more]), sorted(by_size[least + more :])
    spans = _spans([sizes[index] for index in rest], count - 1) if rest else []
    return [small, *(rest[start:stop] for start, stop in spans)]


def _packed_files(
    paths: Sequence[str], sizes: Sequence[int], count: int, fits: Fits
) -> list[list[int]]:
    """Return the groups of `_packed`, and then the files of each type if those groups part them.

    Otherwise many small files of data would keep two larger files of code apart. Types share a
    group while they fit, so all but the lock files are read together if that is possible.
    """
    groups = _packed(sizes, count, fits)
    types: dict[str, list[int]] = {}
    for index, path in enumerate(paths):
        if not _LOCK_FILE.search(path):
            types.setdefault(splitext(path)[1], []).append(index)
    together: list[list[int]] = [[]]
    for files in sorted(types.values(), key=lambda files: sum(sizes[index] for index in files)):
        if fits(joined := sorted(together[-1] + files)):
            together[-1] = joined
        elif fits(files):
            together.append(files)
    parted = [files for files in together if not any(map(set(files).issubset, groups))]
    return groups + [files for files in parted if len(files) < len(sizes)]


def _joined(texts: Sequence[str], group: list[int]) -> str:
    return "".join(texts[index] for index in group)


def _spans(sizes: Sequence[int], count: int) -> list[tuple[int, int]]:
    """Return the start and stop of up to `count` runs of items, with similar total sizes.

    The total is divided into equal shares, and each item goes to the share that its middle is in.
    """
    total = sum(sizes)
    shares = [
        (2 * end - size) * count // (2 * total)
        for size, end in zip(sizes, accumulate(sizes), strict=True)
    ]
    starts = [index for index in range(1, len(sizes)) if shares[index] != shares[index - 1]]
    return list(pairwise([0, *starts, len(sizes)]))


def _overlapping_spans(sizes: Sequence[int], count: int) -> Iterator[tuple[int, int]]:
    """Yield each run of `_spans`, with the nearest items of the runs on both sides of it."""
    spans = _spans(sizes, count)
    runs = [[], *(sizes[start:stop] for start, stop in spans), []]
    for (start, stop), before, after in zip(spans, runs, runs[2:], strict=False):
        if stop - start == 1:  # It may be cut again, and that would only cut the overlap off it.
            yield start, stop
        else:
            yield start - _items_in_reach(before[::-1]), stop + _items_in_reach(after)


def _items_in_reach(sizes: Sequence[int]) -> int:
    return bisect_right(list(accumulate(sizes)), _reach(sum(sizes)))


def _reach(neighbour_size: int) -> int:
    """Return how much of its neighbour a piece repeats. A piece must be smaller than the whole."""
    return min(_OVERLAP_CHARS, neighbour_size // 4)


def _numbered(unit: str, first: int, last: int) -> str:
    return f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"


def _counted(unit: str, group: list[int]) -> str:
    numbers = [str(number + 1) for number in range(group[-1] + 1)]
    return f"{unit}{'s' if len(group) > 1 else ''} {_named(numbers, group, '-')}"


def _named(names: Sequence[str], group: list[int], between: str = " to ") -> str:
    """Return a name such as "a, c to f" for the items with these indexes."""
    runs = []
    for _, run in groupby(enumerate(group), lambda pair: pair[1] - pair[0]):
        first, *others = (names[index] for _, index in run)
        runs.append(between.join([first, *others[-1:]]))
    shown = ", ".join(runs[:_MOST_RUNS_IN_A_NAME])
    return f"{shown} and others" if len(runs) > _MOST_RUNS_IN_A_NAME else shown
