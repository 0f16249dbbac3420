import json
import re

import pytest

from notebooks.refresh import NOTEBOOKS, executed

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook["cells"] for output in cell.get("outputs", [])]


@each_notebook
def test_a_notebook_runs_without_a_warning(path):
    assert [output["text"] for output in outputs(executed(path)) if output.get("name") == "stderr"] == []


@each_notebook
def test_a_notebook_is_stored_with_clean_output(path):
    notebook = json.loads(path.read_text("utf-8"))
    counts = [cell["execution_count"] for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    pictures = [
        output["data"].pop("image/png") for output in outputs(notebook) if "image/png" in output.get("data", {})
    ]
    assert pictures
    assert not re.search(r"/(home|tmp|Users|work)/|site-packages|stderr\",|%\|", json.dumps(outputs(notebook)))
