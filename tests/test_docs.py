"""The manual's links, and its account of the commands and the formulation."""

import re
from pathlib import Path

import pytest
import typer

from fleetplan.cli import app
from fleetplan_solvers.formulation import Formulation

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_heading_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [
        page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme
    ] == []


def test_every_file_that_the_architecture_names_exists():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`([\w/]+(?:\.pyi?|/))`", page)
    paths = [
        f"/{path.relative_to(ROOT).as_posix()}{'/' if path.is_dir() else ''}"
        for top in ("planner", "solvers", "tests")
        for path in (ROOT / top, *(ROOT / top).rglob("*"))
    ]
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_every_command_is_in_the_table():
    listed = re.findall(r"^\| `(\w+)", (ROOT / "docs/commands.md").read_text("utf-8"), re.MULTILINE)
    assert set(typer.main.get_command(app).commands) <= set(listed)


def test_every_family_of_constraints_is_described():
    page = (ROOT / "docs/method.md").read_text(encoding="utf-8")
    families = [name for name in vars(Formulation) if not name.startswith("_")]
    assert [name for name in families if f"`{name}`" not in page] == []
