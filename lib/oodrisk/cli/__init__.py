"""The ``oodrisk`` command. Each module here adds one subcommand and imports lazily, so that help is quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from oodrisk import __version__
from oodrisk.batch.startup import skip_iri_grammar
from oodrisk.errors import ConvergenceError, MissingExtraError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status. A handler returns a status, or None for success."""
    parser = argparse.ArgumentParser(prog="oodrisk", description="Risk under distribution shift.")
    parser.add_argument("--version", action="version", version=f"oodrisk {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}").add_parser(subparsers)
    arguments = parser.parse_args(argv)
    skip_iri_grammar()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack a letter
    try:
        status = arguments.handler(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
        return 141
    except (ValueError, OSError, MissingExtraError, ConvergenceError) as error:
        print(f"oodrisk: error: {error}", file=sys.stderr)
        return 1
    except MemoryError as error:  # an estimate can fall short, and a table's size is not known in advance
        print(f"oodrisk: error: out of memory. {error}".rstrip(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("oodrisk: interrupted", file=sys.stderr)
        return 130
