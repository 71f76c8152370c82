"""How well times repeat on a GPU, and how often `bench compare` is wrong.

    python3 tests/peers/verdicts.py FOLDER [RUNS]

It makes RUNS separate runs of verdicts.json, 21 by default, and two through
tests/plugins/delayed.cu, one of them slowed by 3%. Runs that FOLDER already holds are not repeated,
so judging needs no GPU.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import h5py
from common import BUILD, PROGRAM, exported_cases, print_repeatability, print_table

CONFIG = Path(__file__).with_suffix(".json")
WRAPPED = ":".join(
    str(next(BUILD.glob(f"lib*/bench/plugins/{name}.so")))
    for name in ("elementwise.gpu-cuda", "matmul.gpu-cublas")
)


def measure(file, percent=None):
    options, env = [], dict(os.environ)
    if percent is not None:
        options = ["--plugin-dir", BUILD / "test-plugins", "--set", "backend=gpu-delayed"]
        env.update(DELAYED_PLUGINS=WRAPPED, DELAYED_PERCENT=str(percent))
    if not file.exists():
        command = [PROGRAM, "run", CONFIG, "-o", file, *options]
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
    return file


def scaled(file, copy, rows=...):
    """The same run with the times of these cases 3% longer."""
    shutil.copyfile(file, copy)
    with h5py.File(copy, "r+") as result:
        cases = result["cases"][:]
        for column in ("median_s", "ci_low_s", "ci_high_s"):
            cases[column][rows] *= 1.03
        result["cases"][:] = cases
    return copy


def singly(runs, copy):
    """Pairs in which only one case, of 10 µs or more, is longer."""
    for base, new in itertools.pairwise(runs):
        with h5py.File(base) as file:
            (rows,) = (file["cases"]["median_s"] >= 10e-6).nonzero()
        yield from ((base, scaled(new, copy, row)) for row in rows)


def judge(title, pairs, least_s=0):
    failed, verdicts = [], Counter()
    for base, new in pairs:
        command = [PROGRAM, "compare", base, new, "--format", "json"]
        compared = subprocess.run(command, capture_output=True, check=False)
        failed.append(compared.returncode != 0)
        cases = json.loads(compared.stdout)["cases"]
        verdicts.update(case["verdict"] for case in cases if case["base"]["median_s"] >= least_s)
    shares = (verdicts[name] / verdicts.total() for name in ("same", "unclear", "faster", "slower"))
    return [title, len(failed), sum(failed), verdicts.total(), *(f"{x:.1%}" for x in shares)]


def main(folder, count):
    folder.mkdir(exist_ok=True)
    undelayed = measure(folder / "undelayed.h5", 0)
    delayed = measure(folder / "delayed.h5", 3)
    runs = [measure(folder / f"run{i:02}.h5") for i in range(count)]
    with tempfile.TemporaryDirectory() as copies:
        longer = [scaled(run, Path(copies) / run.name) for run in runs[1:]]
        rows = [
            judge("each run and the next", itertools.pairwise(runs)),
            judge("every ordered pair", itertools.permutations(runs, 2)),
            judge("next run's times × 1.03, ≥ 10 µs", zip(runs, longer, strict=False), 10e-6),
            judge("one case × 1.03 (see exit 1)", singly(runs, Path(copies) / "one.h5")),
            judge("delayed by 3%, ≥ 10 µs", [(undelayed, delayed)], 10e-6),
        ]
    print_table(["", "pairs", "exit 1", "cases", "same", "unclear", "faster", "slower"], rows)
    print_repeatability([exported_cases(run) for run in runs])


main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 21)
