"""The manual holds together: its links and the code that it names exist, and each page can be found."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

from tests.support.installation import CHECKOUT

DOCS = CHECKOUT / "docs"
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
PARTS = sorted({page.parent for page in DOCS.glob("*/*.md")})
PATH = re.compile(r"(?:apps|notifyhub|tests|benchmarks|static|templates|deploy|examples)/[\w./-]*")
DOTTED_NAME = re.compile(r"(?:apps|notifyhub|tests)(?:\.\w+)+")
# These only look like code: an event's name, a socket's file and a key in an MCP request.
NOT_CODE = {"notifyhub.hourly_cap", "notifyhub.sock", "notifyhub/deliveryId"}


@cache
def tokens_of(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text())


def links_of(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor of each relative link and image. The anchor is empty if there is none."""
    for block in tokens_of(page):
        for token in block.children or ():
            if token.type not in ("link_open", "image"):
                continue
            url = urlsplit(str(token.attrGet("href") or token.attrGet("src")))
            if not url.scheme:
                target = (page.parent / unquote(url.path)).resolve() if url.path else page
                yield target, unquote(url.fragment)


def anchors_of(page: Path) -> set[str]:
    """The anchors as GitHub makes them: "Why not?" is `why-not`, and a second such heading is `why-not-1`."""
    anchors: set[str] = set()
    for opening, heading in pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            text = "".join(token.content for token in heading.children or ())
            anchor = first = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in anchors:
                repeats += 1
                anchor = f"{first}-{repeats}"
            anchors.add(anchor)
    return anchors


def code_spans_of(page: Path) -> Iterator[str]:
    for block in tokens_of(page):
        yield from (token.content for token in block.children or () if token.type == "code_inline")


def is_importable(name: str) -> bool:
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def name_of(path: Path) -> str:
    return str(path.relative_to(CHECKOUT))


def linked_from(page: Path) -> set[Path]:
    return {target for target, _ in links_of(page)}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_relative_link_leads_to_a_file_and_its_heading(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_path_and_module_in_backticks_exists(page):
    spans = set(code_spans_of(page)) - NOT_CODE
    paths = [span for span in spans if PATH.fullmatch(span) and not (CHECKOUT / span).exists()]
    names = [span for span in spans if DOTTED_NAME.fullmatch(span) and not is_importable(span)]
    assert paths + names == []


@pytest.mark.parametrize("part", PARTS, ids=name_of)
def test_a_parts_readme_lists_all_its_pages(part):
    readme = part / "README.md"
    assert set(part.rglob("*.md")) - {readme} - linked_from(readme) == set()


def test_the_readme_leads_to_every_part_and_to_the_pages_outside_them():
    expected = {*(part / "README.md" for part in PARTS), *DOCS.glob("*.md")}
    assert expected - linked_from(CHECKOUT / "README.md") == set()
