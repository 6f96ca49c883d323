"""Matplotlib figures as inline SVG that takes its font and colours from the stylesheet.

No text of the user's is ever drawn: names and titles are HTML beside the chart.
"""

import io
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from markupsafe import Markup, escape
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_P = ParamSpec("_P")
_VARIABLES = ("ink", "muted", "rule", "card", "accent", "pass", "review", "fail", "ungraded")
COLOURS = {name: f"#0a0b{n:02x}" for n, name in enumerate(_VARIABLES)}
"""Stand-ins, which become CSS variables."""

_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "regrade",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.edgecolor": COLOURS["muted"],
    "axes.labelcolor": COLOURS["muted"],
    "grid.color": COLOURS["rule"],
    "hatch.color": COLOURS["card"],
    "hatch.linewidth": 0.5,
    "lines.linewidth": 2,
    "patch.linewidth": 0,
    "text.color": COLOURS["muted"],
    "xtick.color": COLOURS["muted"],
    "xtick.major.pad": 5,
    "ytick.color": COLOURS["muted"],
    "ytick.left": False,
} | {f"axes.spines.{side}": False for side in ("left", "top", "right")}

SIZES = {
    "wide": ((500, 220), (44, 28, 14, 22)),
    "small": ((310, 130), (36, 22, 10, 16)),
    "square": ((310, 220), (40, 36, 10, 10)),
    "strip": ((1100, 24), (0, 0, 0, 0)),
}
"""Width and height, then the left, bottom, right and top margins, in CSS pixels."""

# A hatch is drawn in attributes, and every other colour in a style. Only a style takes a variable.
_PAINT = re.compile(r'\bfill="(#0a0b\w\w)"')
_SURPLUS = re.compile(
    r"^.*?<svg[^>]*>|<style.*?</style>|(?<=<g) id=\"[^\"]*\"|font(?:-size|-family)?: [^;\"]*;? ?"
    r"|(?<=\.\d\d)\d{4}\b",
    re.DOTALL,
)


def chart(
    size: str, about: str
) -> Callable[[Callable[Concatenate[Axes, _P], None]], Callable[_P, Markup]]:
    """Turns a function that draws on axes into one that returns SVG. `about` is its alt text."""
    (width, height), (left, bottom, right, top) = SIZES[size]
    inner = width - left - right, height - bottom - top
    box = left / width, bottom / height, inner[0] / width, inner[1] / height
    opening = (
        f'<svg class="{size}" viewBox="0 0 {width} {height}" preserveAspectRatio="none"'
        f' role="img" aria-label="{escape(about)}">'
    )

    def decorate(draw: Callable[Concatenate[Axes, _P], None]) -> Callable[_P, Markup]:
        @wraps(draw)
        def drawn(*args: _P.args, **kwargs: _P.kwargs) -> Markup:
            out = io.StringIO()
            with style.context(["default", _STYLE]):
                figure = Figure(figsize=(width / 72, height / 72))
                draw(figure.add_axes(box), *args, **kwargs)
                unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
                figure.savefig(out, format="svg", transparent=True, metadata=unsigned)
            svg = _PAINT.sub(r'style="fill: \1"', _SURPLUS.sub("", out.getvalue()))
            for name, colour in COLOURS.items():
                svg = svg.replace(colour, f"var(--{name})")
            return Markup(opening + " ".join(svg.split()))

        return drawn

    return decorate
