"""The report as headless Chromium lays it out, at desktop and phone widths and on paper."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from fleetplan.reports.first_page import first_page
from fleetplan.reports.pages import html_report
from made_plans import hardest, with_every_finding, with_futures

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
WIDTHS = (1200, 700, 360)
# Frames, because a headless window cannot be as narrow as a phone.
MEASURE = """<script>onload = () => {
  const measure = frame => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const box = element => element.getBoundingClientRect();
    const overlap = (a, b) =>
      a.left < b.right && b.left < a.right && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    const labels = all('.column b, .column span, .label, .grid span').filter(e => box(e).width);
    return {
      title: page.title,
      outside: all("main *").filter(e => box(e).right > frame.clientWidth).map(e => e.innerText),
      width: page.documentElement.scrollWidth,
      labels: labels.length,
      overlapping: labels.filter(a => labels.some(b => a != b && overlap(box(a), box(b))))
        .map(e => e.innerText),
      smallest: Math.min(...all('main *').map(e => parseFloat(getComputedStyle(e).fontSize))),
      columns: all('#orders .column').map(c => [...c.querySelectorAll('i')]
        .reduce((sum, piece) => sum + box(piece).height, 0)),
    };
  };
  document.body.textContent = JSON.stringify([...document.querySelectorAll('iframe')].map(measure));
}</script>"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


def chromium(folder, page, *flags):
    (folder / "page.html").write_text(page, encoding="utf-8")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}", *flags]
    address = (folder / "page.html").as_uri()
    return subprocess.run([*command, address], capture_output=True, check=True, timeout=120).stdout


@pytest.fixture(scope="module")
def layouts(plan, hostile_plan, infeasible_plan, tmp_path_factory):
    quarters = [f"{2027 + n // 4}Q{n % 4 + 1}" for n in range(20)]
    periods = [
        plan.periods[n // 5].model_copy(update={"period": q}) for n, q in enumerate(quarters)
    ]
    long = plan.model_copy(update={"periods": tuple(periods), "orders": ()})
    plans = {"plan": plan, "hostile": hostile_plan, "infeasible": infeasible_plan, "long": long}
    plans["findings"] = with_every_finding(with_futures(plan))
    keys = [(name, width) for name in plans for width in WIDTHS]
    pages = {name: html.escape(html_report(made)) for name, made in plans.items()}
    frames = "".join(f'<iframe width={w} srcdoc="{pages[name]}"></iframe>' for name, w in keys)
    page = f"<meta charset=utf-8>{MEASURE}{frames}"
    dom = chromium(tmp_path_factory.mktemp("browser"), page, "--dump-dom", "--hide-scrollbars")
    found = html.unescape(re.search("<body>(.*)</body>", dom.decode(), re.DOTALL)[1])
    return dict(zip(keys, json.loads(found), strict=True))


def test_nothing_is_out_of_sight_too_small_or_on_top_of_another_label(layouts):
    for (name, width), layout in layouts.items():
        assert layout["width"] <= width and layout["outside"] == [], (name, width)
        assert layout["overlapping"] == [], (name, width)
        assert layout["smallest"] >= 11, (name, width)
        assert layout["labels"] > 20 or name == "infeasible"


def test_columns_are_drawn_in_proportion(layouts, plan):
    nodes = [period.nodes["hgx"] for period in plan.periods]
    for width in WIDTHS:
        heights = layouts["plan", width]["columns"]
        assert heights[-1] > 80
        assert heights == pytest.approx([heights[-1] * n / nodes[-1] for n in nodes], abs=1)


def test_a_name_that_is_a_script_stays_a_name(layouts):
    assert layouts["hostile", 1200]["title"].startswith("</title><script>document.title='ran'")


def printed(folder, page):
    """The sheets of the PDF, and the sheet of each place that a link leads to."""
    chromium(folder, page, f"--print-to-pdf={folder / 'report.pdf'}")
    pdf = (folder / "report.pdf").read_bytes().decode("latin-1")
    sheets = sorted(map(int, re.findall(r"(\d+) 0 obj\s*<</Type /Page\b", pdf)))
    places = re.findall(r"/(\w+) \[(\d+) 0 R /XYZ", pdf)
    size_pt = re.search(r"/MediaBox \[0 0 ([\d.]+) ([\d.]+)", pdf).groups()
    return len(sheets), {name: sheets.index(int(n)) + 1 for name, n in places}, size_pt


def test_it_prints_on_a_few_pages(plan, tmp_path):
    assert 4 <= printed(tmp_path, html_report(plan))[0] <= 8


def opening(plan, name):
    """The first page and the appendix's heading, with links to where each starts and ends."""
    page = html_report(plan).partition("<h2>")[0]
    marks = {"top": "<h1", "end": '<div class="signatures"', "appendix": '<p class="kicker">App'}
    for place, tag in marks.items():
        start, space, rest = tag.partition(" ")
        page = page.replace(tag, f"{start} id={name}_{place}{space}{rest}")
    links = "".join(f'<a href="#{name}_{place}">{place}</a>' for place in marks)
    return f'{page}{links}</section></main><div style="break-after: page"></div>'


@pytest.mark.parametrize(("paper", "height_pt"), [("A4", 842), ("Letter", 792)])
def test_the_first_page_is_one_sheet_and_the_appendix_starts_the_next(
    plan, hostile_plan, paper, height_pt, tmp_path
):
    plans = {
        "ordinary": plan,
        "hostile": hostile_plan,
        "findings": with_every_finding(plan),
        "futures": with_every_finding(with_futures(plan)),
        "crowded": hardest(plan, "hgx-h100"),
        "long": hardest(plan, "Dell PowerEdge XE9680, 8 x H100, Frankfurt, quote of 12 March"),
        "capitals": hardest(plan, "WWW-MEGACOMPUTE-HGX-H200-NVL-" * 2),
        "longest": hardest(plan, "a long name " * 16 + "that end"),
    }
    page = "".join(opening(made, name) for name, made in plans.items())
    _, places, size_pt = printed(tmp_path, f"{page}<style>@page {{ size: {paper} }}</style>")
    assert float(size_pt[1]) == pytest.approx(height_pt, abs=1)
    for number, name in enumerate(plans):
        found = [places[f"{name}_{place}"] - 2 * number for place in ("top", "end", "appendix")]
        assert found == [1, 1, 2], name


@pytest.mark.parametrize("name", ["hgx-h100", "Dell PowerEdge XE9680, 8 x H100, Frankfurt"])
def test_a_crowded_page_keeps_legible_type_and_prints_its_last_findings_overleaf(plan, name):
    crowded = hardest(plan, name)
    sheet, _, overleaf = html_report(crowded).partition('<div id="continued"')
    assert float(re.search(r"--printed:([\d.]+)pt", sheet)[1]) >= 8
    on_the_sheet, moved = (
        re.findall("<div><dt>(.*?)</dt>", part.partition("</dl>")[0]) for part in (sheet, overleaf)
    )
    assert moved and on_the_sheet + moved == [point.title for point in first_page(crowded).findings]
