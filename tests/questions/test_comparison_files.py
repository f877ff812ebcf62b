"""The page and the workbook of a comparison, read back as a reader would see them."""

import json

import openpyxl
import pytest

import fleetplan
from fleetplan import InputError
from shown import Page
from small_fleets import CHAT, VALUES, small_scenario

HEAVY = {"peak_rps": 68}  # 16 bits need a node more than FP8 does
MARKUP = "=1+1 <script>alert(1)</script>"


@pytest.fixture(scope="module")
def precisions():
    return fleetplan.compare(small_scenario(HEAVY, precisions=["fp16", "fp8"]))


def test_the_page_and_the_workbook_have_the_comparisons_figures(precisions, tmp_path):
    html, xlsx = fleetplan.write_comparison(precisions, tmp_path)
    fp16, fp8 = (option.cost.total for option in precisions.options)
    page = Page(html.read_text())
    assert ["Cost (USD)", f"{fp16:,.0f}", f"{fp8:,.0f}"] in page.tables[0]
    assert f"USD {fp16 - fp8:,.0f} less" in page.text and "fp8 has no score" in page.text
    widths = [v for name, v in page.attributes if name == "style" and v.startswith("width:")]
    assert widths == ["width:100.0cqw", f"width:{round(100 * fp8 / fp16, 2)}cqw"]
    values, formulas = (
        openpyxl.load_workbook(xlsx, data_only=data_only)["Comparison"]
        for data_only in (True, False)
    )
    assert [values[cell].value for cell in ("A3", "E2", "E3", "F3")] == [
        "fp8",
        fp16,
        fp8,
        fp16 - fp8,
    ]
    assert formulas["F3"].value == "=E$2-E3"


def test_a_band_with_no_limit_on_streaming_shows_its_speed(tmp_path):
    result = fleetplan.compare(small_scenario({"slo": {"percentile": 90, "ttft_ms": 300}}))
    table = Page(fleetplan.write_comparison(result, tmp_path)[0].read_text()).tables[0]
    speed = result.options[0].checks[0].streaming.median_tokens_per_s
    assert float(dict(table)["chat: tokens a second"]) == pytest.approx(speed, rel=0.01)


@pytest.mark.parametrize(
    "question",
    [
        ["--by", "node-type"],
        ["--by", "offer"],
        ["--by", "risk"],
        ["--by", "bands.0.slo.tpot_ms=30,0.1"],
        ["--by", "bands.0.slo.tpot_ms=0.1,0.2"],
        ["--if", f"name={MARKUP}", "--if", "bands.0.slo.tpot_ms=0.1", "--if", "resilience=none"],
    ],
)
def test_any_comparison_is_written_with_users_text_as_text(cli, tmp_path, question):
    node_type = VALUES["node_types"][0] | {"name": MARKUP}
    values = VALUES | {"name": MARKUP, "node_types": [node_type]}
    values["bands"] = [CHAT | {"name": MARKUP, "peak_rps": 1}]
    (tmp_path / "job.json").write_text(json.dumps(values))
    code, out, err = cli("compare", "job.json", *question, "--json", "-o", "out")
    assert code in (0, 3) and "Wrote" in err
    page = Page((tmp_path / "out/comparison.html").read_text())
    assert MARKUP in page.text and page.tags.isdisjoint({"script", "link", "img"})
    book = openpyxl.load_workbook(tmp_path / "out/comparison.xlsx")
    names = [cell.value for cell in book["Comparison"]["A"][1:]]
    assert names == [option["name"] for option in json.loads(out)["options"]]
    cells = [cell for sheet in book for line in sheet for cell in line if MARKUP in str(cell.value)]
    assert {cell.data_type for cell in cells} == {"s"}


def test_only_its_own_unedited_files_are_replaced(precisions, tmp_path):
    other = fleetplan.compare(small_scenario(HEAVY), cases="demand_factor=0.5")
    fleetplan.write_comparison(other, tmp_path)
    (tmp_path / ".fleetplan-written").unlink()
    html, xlsx = fleetplan.write_comparison(precisions, tmp_path)
    html.write_text(edited := html.read_text() + "<p>My remark</p>")
    workbook = xlsx.read_bytes()
    with pytest.raises(InputError, match="has been edited"):
        fleetplan.write_comparison(other, tmp_path)
    assert (html.read_text(), xlsx.read_bytes()) == (edited, workbook)


def test_a_file_in_the_way_is_refused_before_anything_is_planned(cli, tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(VALUES | {"bands": [CHAT]}))
    (tmp_path / "comparison.xlsx").write_text("mine")
    code, out, err = cli("compare", "job.json", "-o", ".")
    assert (code, out) == (2, "") and "comparison.xlsx" in err
    assert (tmp_path / "comparison.xlsx").read_text() == "mine"
