"""Keep a slow and needless import out of the processes that we start."""

import sys


def skip_iri_grammar() -> None:
    """Make jsonschema, which nbformat imports, do without its optional check of IRIs.

    JupyterLab installs that check's library, which spends seconds compiling a grammar whenever it is
    imported. No notebook schema has an IRI. Call this only in a process of our own.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
