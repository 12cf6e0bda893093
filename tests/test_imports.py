"""No module imports one that imports it, even inside a function, and no two classes share a name."""

import re
from collections import Counter
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support.processes import REPOSITORY

GRAPH = grimp.build_graph("elements_cron", cache_dir=None)


# The layers of `make lint` rule out circles between these.
@pytest.mark.parametrize("package", sorted(GRAPH.find_children("elements_cron")))
def test_there_is_no_import_circle(package):
    modules = {package, *GRAPH.find_descendants(package)}
    imports = {module: GRAPH.find_modules_directly_imported_by(module) & modules for module in modules}
    assert set(TopologicalSorter(imports).static_order()) == modules


def test_each_class_has_a_name_of_its_own():
    source = "".join(file.read_text() for file in (REPOSITORY / "elements_cron").rglob("*.py"))
    names = Counter(re.findall(r"^class _?(\w+)", source, re.MULTILINE))
    assert "Job" in names
    assert [name for name, count in names.items() if count > 1] == []
