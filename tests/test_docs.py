"""The README's and the manual's examples run, and their links lead somewhere."""

import doctest
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import graphknn
from graphknn.cli.arguments import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    """Yield the number of lines before each fenced block, and its code."""
    text = page.read_text("utf-8")
    for match in re.finditer(rf"^```(?:{language})\n(.*?)^```", text, re.M | re.S):
        yield text.count("\n", 0, match.start(1)), match[1]


@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page, "python"))], ids=lambda page: page.name)
def test_python_examples_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "example"}
    for line, code in blocks(page, "python"):
        if ">>>" in code:
            test, report = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line), []
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
            assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
            names = test.globs
        else:
            exec(compile("\n" * line + code, str(page), "exec"), names)
        plt.close("all")


@each_page
def test_commands_are_understood(page):
    for _, code in blocks(page, "sh|bash|console"):
        for command in re.findall(r"^(?:\$ )?graphknn ([a-z][^|>#\n]*)", code.replace("\\\n", " "), re.M):
            assert build_parser().parse_args(shlex.split(command)).command


@each_page
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in graphknn.__all__ if not re.search(rf"`(gk\.)?{name}\b", text)] == []
