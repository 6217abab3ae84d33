"""Write the API reference from the fronts: ``<!-- front PACKAGE -->`` becomes its names, by task."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import scipy.stats  # noqa: F401  (as it loads, it would trip over a mocked torch)
from docutils import nodes
from sphinx.addnodes import desc, pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.ext.autodoc.mock import mock
from sphinx.util.nodes import make_refnode

MARKER = re.compile(r"^<!-- front (\S+) -->$", re.MULTILINE)
# In a front's __all__: a comment that names a task, or a name with an optional comment for a constant.
LINE = re.compile(r'^    (?:# (?P<task>.+)|"(?P<name>\w+)",(?:  # (?P<note>.+))?)$', re.MULTILINE)


def tasks(front: str) -> dict[str, dict[str, str]]:
    """The names under each task, with their comments."""
    found: dict[str, dict[str, str]] = {}
    for line in LINE.finditer(inspect.getsource(import_module(front))):
        if line["task"]:
            names = found.setdefault(line["task"], {})
        else:
            names[line["name"]] = line["note"] or ""
    return found


def entry(name: str, value: object, note: str) -> str:
    if inspect.isclass(value):
        kind = "exception" if issubclass(value, Exception) else "class"
        # scikit-learn adds that method to an estimator, with links into its own manual.
        return f".. auto{kind}:: {name}\n   :members:\n   :exclude-members: set_score_request"
    return f".. autofunction:: {name}" if callable(value) else f".. py:data:: {name}\n\n   {note}"


def sections(front: str, others: list[str]) -> Iterator[str]:
    """A table and the entries for each task. A name that one of the `others` holds is documented there."""
    homes = {
        id(getattr(package, name)): other
        for other in others
        for package in [import_module(other)]
        for name in package.__all__
    }
    for task, names in tasks(front).items():
        values = {name: getattr(import_module(front), name) for name in names}
        paths = {name: f"{homes.get(id(value), front)}.{name}" for name, value in values.items()}
        table = "".join(f"   ~{paths[name]}\n" for name in names if callable(values[name]))
        entries = [entry(name, values[name], names[name]) for name in names if id(values[name]) not in homes]
        blocks = [f".. autosummary::\n   :nosignatures:\n\n{table}", f".. currentmodule:: {front}", *entries]
        body = "\n\n".join([".. currentmodule:: None", *blocks])
        yield f"## {task}\n\nImport these from `{front}`.\n\n```{{eval-rst}}\n{body}\n```\n"


def expand_fronts(app: Sphinx, page: str, source: list[str]) -> None:
    if MARKER.search(source[0]):
        pages = Path(app.env.doc2path(page)).parent.glob("*.md")
        fronts = [front for path in pages for front in MARKER.findall(path.read_text(encoding="utf-8"))]

        def expand(marker: re.Match[str]) -> str:
            others = [front for front in fronts if front != "oodrisk"] if marker[1] == "oodrisk" else []
            return "\n".join(sections(marker[1], others))

        with mock(app.config.autodoc_mock_imports):
            source[0] = MARKER.sub(expand, source[0])


def link_public_name(
    app: Sphinx, env: BuildEnvironment, reference: pending_xref, text: nodes.TextElement
) -> nodes.reference | None:
    """Link a name of ours to its entry, by whichever module's path a docstring calls it."""
    target = reference["reftarget"]
    # A bare word in plain backticks is most often a parameter.
    is_ours = target.startswith("oodrisk.") or ("." not in target and reference["reftype"] != "obj")
    if reference["refdomain"] != "py" or not is_ours:
        return None
    name = re.sub(r"^(?:[a-z_]+\.)+", "", target)  # less its modules
    entries = {
        path: entry
        for path, entry in env.domaindata["py"]["objects"].items()
        if not entry.aliased and re.fullmatch(rf"(?:[a-z_]+\.)+{re.escape(name)}", path)
    }
    if len(entries) != 1:
        return None
    ((path, entry),) = entries.items()
    text[:] = [nodes.Text(text.astext().replace(target, path if "." in target else name))]
    return make_refnode(app.builder, reference["refdoc"], entry.docname, entry.node_id, text, path)


def straighten_quotes(app: Sphinx, doctree: nodes.document) -> None:
    """What a docstring quotes is a Python string, which would not run in curly quotes."""
    for definition in doctree.findall(desc):
        for text in list(definition.findall(nodes.Text)):
            text.parent.replace(text, nodes.Text(re.sub("[“”]", '"', text)))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", expand_fronts)
    app.connect("doctree-read", straighten_quotes)
    app.connect("missing-reference", link_public_name)
    return {"parallel_read_safe": True}
