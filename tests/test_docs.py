"""Each page's Python blocks run, in order and in one fresh process, and its links lead somewhere."""

import re
import sys

import pytest

from tests.support.processes import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# These need a server of their own, and their tests start one.
RUN_ELSEWHERE = {"adopting.md", "handoff.md", "monitoring.md", "tutorial.md"}


def code_of(page):
    return "\n\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_of(page) and page.name not in RUN_ELSEWHERE], ids=lambda page: page.name
)
async def test_the_examples_run(page, processes, database_url):
    code = code_of(page)
    (processes.folder / "example.py").write_text(code)
    command = ["-m", "pytest", "-q", "--asyncio-mode=auto"] if "def test_" in code else []
    process = processes.start([sys.executable, *command, "example.py"], env={"DATABASE_URL": database_url})
    assert await process.exited(90) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "code", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
