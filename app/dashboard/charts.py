"""Charts, drawn by pygal as bare SVG. The style sheet colours them, so they follow the theme."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

#: An SVG's text shrinks with it, so each chart is drawn for a wide and for a narrow box: width, height, labels.
_SIZES = {"wide": (1000, 250, 9), "narrow": (440, 230, 4)}
_MOST_POINTS = 100
_SHAPES = ("g", "rect", "path", "circle", "text")

#: A name, and a value for each label.
Series = tuple[str, Sequence[float]]


@dataclass(frozen=True)
class Chart:
    labels: Sequence[str]
    series: Sequence[Series]
    #: By size.
    drawings: dict[str, Markup]


def bars(labels: Sequence[str], series: Sequence[Series]) -> Chart:
    """Counts, stacked."""
    return _chart("StackedBar", labels, series, "{:,.0f}", order_min=0)


def curve(name: str, values: Sequence[float]) -> Chart:
    """By iteration."""
    places = range(len(values) - 1, -1, -(len(values) // _MOST_POINTS + 1))[::-1]
    series = [(name, [values[place] for place in places])]
    return _chart("Line", [str(place + 1) for place in places], series, "{:.4g}", dots_size=3)


def _chart(kind: str, labels: Sequence[str], series: Sequence[Series], pattern: str, **options: Any) -> Chart:
    import pygal

    drawings = {}
    for size, (width, height, most_labels) in _SIZES.items():
        drawing = getattr(pygal, kind)(
            width=width,
            height=height,
            margin=4,
            margin_left=10,
            margin_right=16,
            x_labels=labels,
            x_labels_major=labels[:: len(labels) // most_labels + 1],
            show_minor_x_labels=False,
            truncate_label=-1,
            min_scale=3,
            max_scale=6,
            value_formatter=pattern.format,
            style=pygal.style.Style(label_font_size=12, major_label_font_size=12),
            show_legend=False,
            disable_xml_declaration=True,
            js=[],
            css=[],
            **options,
        )
        for name, values in series:
            drawing.add("", [{"value": value, "label": name} for value in values])
        drawings[size] = Markup(drawing.add_xml_filter(_bare).render())
    return Chart(labels, series, drawings)


def _bare(root: Any) -> Any:
    """Without inline styles and scripts, which the pages forbid. What fed those becomes native tooltips."""
    for parent in list(root.iter()):
        notes = {child.get("class"): child.text for child in parent if child.tag == "desc"}
        for child in list(parent):
            if child.tag not in _SHAPES or "style" in child.attrib:
                parent.remove(child)
        if "value" in notes:
            parent.append(tooltip := parent.makeelement("title", {}))
            tooltip.text = f"{notes['x_label']} · {notes['label']}: {notes['value']}"
    return root
