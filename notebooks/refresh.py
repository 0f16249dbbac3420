"""Run the notebooks and store their output: `python notebooks/refresh.py [NOTEBOOK ...]`."""

import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))


def is_progress(output):
    text = output.get("text", "")
    bar = output.get("name") == "stderr" and not re.sub(r"\r[^\r\n]*|\x1b\[A|\n", "", text)
    return bar or "application/vnd.jupyter.widget-view+json" in output.get("data", {})


def executed(path):
    """Return a notebook, run in a scratch folder, without progress bars or anything about this machine."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(
            notebook, timeout=600, record_timing=False, store_widget_state=False, resources=resources
        ).execute()
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_progress(output)]
    return notebook


if __name__ == "__main__":
    for path in sys.argv[1:] or NOTEBOOKS:
        nbformat.write(executed(path), path)
