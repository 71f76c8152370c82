"""What the peer comparisons share: running bench, and printing a table."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BENCH_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "bin" / "bench"


def exported_cases(file):
    exported = subprocess.run([PROGRAM, "export", file], capture_output=True, check=True)
    return json.loads(exported.stdout)["cases"]


def run_bench(config, *options):
    """The exported cases of a suite, a config file or a config as a dict, and the run's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.h5"
        if isinstance(config, dict):
            path = Path(folder) / "config.json"
            path.write_text(json.dumps(config))
            config = path
        start = time.perf_counter()
        run = subprocess.run(
            [PROGRAM, "run", config, "-o", result, *options], capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
        if run.returncode not in (0, 1):
            raise SystemExit(run.stderr)
        return exported_cases(result), seconds


def case_name(case):
    """The plugin and the parameters that differ from its defaults."""
    changed = {**case["params"], **case["tuning"]}.items()
    parts = [f"{key}={value}" for key, value in changed if case["defaults"].get(key) != value]
    return " ".join([case["plugin"], *parts, *(["hot"] if case["cache"] == "hot" else [])])


def print_table(headings, rows):
    rows = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in rows) for column in range(len(headings))]
    for first, *rest in rows:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print(first.ljust(widths[0]), *cells, sep="  ")


def print_repeatability(runs):
    """How far apart the times of each case from 10 µs lie in separate runs of one config."""
    spreads, covered = [], []
    for repeats in zip(*runs, strict=True):
        times = [case["median_s"] for case in repeats]
        overall = statistics.median(times)
        if overall < 10e-6:
            continue
        spreads.append((max(times) - min(times)) / overall)
        covered += [case["ci_low_s"] <= overall <= case["ci_high_s"] for case in repeats]
        if spreads[-1] > 0.01:
            clocks = [statistics.mean(case["samples_clock_hz"]) / 1e6 for case in repeats]
            name = f"{case_name(repeats[0])} {repeats[0]['backend']}"
            print(f"{name}: {spreads[-1]:.2%}, at {min(clocks):.0f} to {max(clocks):.0f} MHz")
    within = sum(spread <= 0.01 for spread in spreads)
    print(
        f"{within} of {len(spreads)} cases lie within 1%; the widest spread is {max(spreads):.2%}"
    )
    print(f"{statistics.mean(covered):.0%} of their 95% intervals cover the overall median")
