"""What a reader sees in a page or a sheet, read back without the code that wrote it."""

import re
from decimal import ROUND_HALF_UP, Decimal
from html.parser import HTMLParser

from markdown_it import MarkdownIt

RANGE = r"(?:'([^']+)'!)?([A-Z]+\d+(?::[A-Z]+\d+)?)"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.tables, self._is_in_cell = [], False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("th", "td"):
            self.tables[-1][-1].append("")
            self._is_in_cell = True

    def handle_endtag(self, tag):
        if tag in ("th", "td"):
            self._is_in_cell = False

    def handle_data(self, data):
        self.text += data
        if self._is_in_cell:
            self.tables[-1][-1][-1] += data


def as_html(markdown):
    return MarkdownIt().enable(["table", "strikethrough"]).render(markdown)


def in_one_line(text):
    return " ".join(text.split())


def calculated(sheet, content):
    """A cell's value, by a calculator that knows the few functions in use."""
    if not (isinstance(content, str) and content.startswith("=")):
        return content or 0

    def read(name, place):
        source = sheet.parent[name] if name else sheet
        if ":" not in place:
            return calculated(source, source[place].value)
        return [calculated(source, cell.value) for row in source[place] for cell in row]

    def sum_if(keys, key, values):
        return sum(value for name, value in zip(keys, values, strict=True) if name == key)

    def half_up(value, digits):
        return float(Decimal(f"{value:.15g}").quantize(Decimal(10) ** -digits, ROUND_HALF_UP))

    python = re.sub(RANGE, lambda m: f"read({m[1]!r}, {m[2]!r})", content[1:].replace("$", ""))
    return eval(python, {"read": read, "SUM": sum, "SUMIF": sum_if, "ROUND": half_up})
