"""A bar chart as SVG, which reads on a light page or a dark one."""

from html import escape

_WIDTH, _LABELS, _ROW = 640, 80, 22
_GREY, _ACCENT = "#848d97", "#2f81f7"


def bars(panels, highlight):
    """`panels` is {title: {label: value}}. Each panel has a scale of its own, from zero."""
    parts, y = [], 0
    for title, values in panels.items():
        y += _ROW
        parts.append(f'<text y="{y - 6}" font-weight="600">{escape(title[0].upper() + title[1:])}</text>')
        for label, value in values.items():
            length = (_WIDTH - _LABELS - 60) * value / max(values.values())
            colour = _ACCENT if label == highlight else _GREY
            parts.append(f'<text y="{y + 15}">{escape(label)}</text>')
            parts.append(
                f'<rect x="{_LABELS}" y="{y + 3}" width="{length:.1f}" height="15" rx="2" fill="{colour}"/>'
            )
            parts.append(f'<text x="{_LABELS + length + 6:.1f}" y="{y + 15}">{value:,}</text>')
            y += _ROW
        y += _ROW // 2
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" fill="{_GREY}"'
    return "\n".join([f'{opening} font-family="sans-serif" font-size="14">', *parts, "</svg>\n"])
