"""Run the benchmarks and rewrite their tables: ``python -m tests.benchmarks [AREA]...``

Each area runs in a process of its own, so that one's threads and memory do not touch the next.
"""

import argparse
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from oodrisk.stored import describe_hardware

HERE = Path(__file__).parent
TABLES = HERE.parents[1] / "book" / "_benchmarks"
AREAS = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def duration(seconds):
    return f"{float(f'{seconds:.3g}'):,g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def cost(seconds, peak_mb):
    return duration(seconds) + (f", {peak_mb:,.0f} MB" if peak_mb is not None else "")


def cells(row):
    ratio = row.peer_seconds and row.peer_seconds / row.seconds
    return {
        "Work": f"{row.work}; {row.size}" if row.size else row.work,
        "oodrisk": cost(row.seconds, row.peak_mb),
        "Peer": f"{row.peer}: {duration(row.peer_seconds)}" if ratio else "",
        "Ratio": f"{ratio:,.{1 if ratio < 100 else 0}f}×" if ratio else "",
        "Accuracy": row.accuracy,
    } | {size: cost(*measured) for size, measured in row.other_sizes.items()}


def markdown(cell):
    """A table cell that wraps neither between a number and its unit nor inside ``n = 10``."""
    return re.sub(r"(?<=\d) (?=(?:m?s|MB)\b)|(?<=\b\w) (?==)|(?<==) ", "&nbsp;", cell).replace("|", r"\|")


def measure(area):
    rows, benchmark = [], import_module(f"tests.benchmarks.bench_{area}")
    for row in benchmark.run():
        rows.append(cells(row))
        print(" | ".join(rows[-1].values()), flush=True)
    if not rows:  # it needs hardware that is not here, so its table stays
        return
    columns = dict.fromkeys(column for row in rows for column in row)
    header = [column for column in columns if any(row.get(column) for row in rows)]
    table = [header, ["---"] * len(header), *([row.get(column, "") for column in header] for row in rows)]
    lines = ["| " + " | ".join(map(markdown, line)) + " |" for line in table]
    TABLES.mkdir(exist_ok=True)
    hardware = getattr(benchmark, "hardware", describe_hardware)()
    method = f"Measured by `make benchmark AREAS={area}` on {hardware}."
    (TABLES / f"{area}.md").write_text("\n".join([*lines, "", method, ""]), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(AREAS)}; all by default")
    areas = parser.parse_args().areas or AREAS
    if unknown := set(areas) - set(AREAS):
        parser.error(f"unknown area {unknown.pop()!r}; choose from {', '.join(AREAS)}")
    if len(areas) == 1:
        measure(*areas)
    else:
        sys.exit(max(subprocess.call([sys.executable, "-m", "tests.benchmarks", area]) for area in areas))
