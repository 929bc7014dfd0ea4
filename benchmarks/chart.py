"""Draws docs/benchmarks.svg from the table beside it: python -m benchmarks.chart"""

import re
from pathlib import Path

import pygal

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
CHART = PAGE.with_suffix(".svg")
_CSS = "text.value { text-anchor: start; translate: -3px } .axis .guides path { display: none }"


def ratios() -> dict[str, float]:
    """By work, from the rows whose ratio is in bold."""
    rows = re.findall(r"^\| (.*?) \|.*\*\*([\d.]+)×\*\*", PAGE.read_text(), re.MULTILINE)
    return {work.replace("`", ""): float(ratio) for work, ratio in rows}


def main() -> None:
    works, values = zip(*reversed(ratios().items()), strict=True)
    sizes = dict.fromkeys(("label_font_size", "major_label_font_size", "value_font_size"), 14)
    style = pygal.style.Style(
        background="white", plot_background="white", colors=["#7aa7e6"], font_family="sans-serif", **sizes
    )
    chart = pygal.HorizontalBar(
        title="Times as fast as the peer", width=900, height=440, style=style, js=[], show_legend=False,
        x_labels=works, print_values=True, print_values_position="top", formatter="{:g}×".format,
        range=(0, 1.1 * max(values)), no_prefix=True,
        css=["file://style.css", "file://graph.css", f"inline:{_CSS}"],
    )  # fmt: skip
    chart.add("", values)
    chart.render_to_file(CHART)


if __name__ == "__main__":
    main()
