"""How true and how soon bench's timings are. Needs a build with the tests, PyTorch and CuPy.

python tests/peers/timers.py accuracy|load|faults|repeat|sweep|scale ...
"""

import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import BUILD, PROGRAM, ROOT, print_repeatability, print_table, run_bench

WITH_TEST_PLUGINS = ("--plugin-dir", BUILD / "test-plugins")
SPINS_US = [2, 10, 100, 1000]


def run(benchmarks, *options):
    cases, seconds = run_bench({"benchmarks": benchmarks}, *options)
    failures = [case["message"] for case in cases if case["status"] != "ok"]
    if failures:
        raise SystemExit(failures[0])
    return cases, seconds


def accuracy():
    """Spin kernels against their duration by CUPTI, through PyTorch's profiler, and do_bench."""
    import cupy
    import torch
    from triton.testing import do_bench

    spins = {"plugin": "spin", "params": {"us": SPINS_US}, "timing": {"cache": ["cold", "hot"]}}
    # Other work comes first, since what a process has done can slow its launches.
    earlier = [
        {"plugin": "lstm", "backend": "gpu-cudnn", "params": {"seq_length": 4}},
        {"plugin": "elementwise", "backend": "gpu-cuda", "params": {"n": {"from": 1, "to": 10}}},
    ]
    cases = [
        case for case in run([*earlier, spins], *WITH_TEST_PLUGINS)[0] if "us" in case["params"]
    ]
    kernel = cupy.RawKernel((ROOT / "tests/plugins/spin_kernel.cuh").read_text(), "spin")
    done = cupy.zeros(1, "i4")
    rows = []
    for us in SPINS_US:

        def launch(us=us):
            kernel((1,), (1,), (cupy.uint64(1000 * us), done))

        theirs = 1e3 * do_bench(launch, return_mode="median")
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(50):
                launch()
            torch.cuda.synchronize()
        cupti = statistics.median(e.device_time for e in profile.events() if e.name == "spin")
        ours = [1e6 * case["median_s"] for case in cases if case["params"]["us"] == us]
        within = all(abs(value - cupti) <= max(0.15, cupti / 100) for value in ours)
        rows.append([us, *(f"{value:.2f}" for value in (cupti, *ours, theirs)), within])
    print_table(["spin µs", "CUPTI", "cold", "hot", "do_bench", "within 0.15 µs or 1%"], rows)


def load():
    """A large bf16 matmul in a burst, then sustained and in a burst after a minute of heavy work.

    The minute is the three calls of a kernel that keeps the tensor cores busy for 20 s.
    """
    large = {"plugin": "matmul", "backend": "gpu-cublas", "params": {"size": 8192, "dtype": "bf16"}}
    heavy = {"plugin": "spin", "params": {"us": 20e6, "busy": True}}
    sustained = {**large, "timing": {"load": "sustained", "rounds": 1}}
    cases = run([large])[0] + run([heavy, sustained, large], *WITH_TEST_PLUGINS)[0]
    names = ["burst, first", "20 s kernel", "sustained", "burst, after"]
    rows = [
        [
            name,
            f"{1e3 * case['median_s']:.3f}",
            f"{1e3 * case['samples_s'][0]:.3f}",
            f"{statistics.median(case['samples_clock_hz']) / 1e6:.0f}",
            f"{case['power_w']:.0f}",
            f"{case['temperature_c']:.0f}",
            case["energy_j"] and f"{case['energy_j']:.2f}",
            case["throttle_reasons"],
        ]
        for name, case in zip(names, cases, strict=True)
    ]
    print_table(["load", "ms", "first sample", "MHz", "W", "°C", "J", "throttled by"], rows)


def faults():
    """A spin of 2 µs before each kind of GPU fault, and after the last."""
    kinds = ["illegal_access", "asserts", "out_of_memory", "overruns"]
    spins = [{"plugin": "spin", "params": {"us": 2 + i / 1e6}} for i in range(len(kinds) + 1)]
    failing = [{"plugin": "third", "backend": f"gpu_{kind}"} for kind in kinds]
    benchmarks = [spins[0], *itertools.chain(*zip(failing, spins[1:], strict=True))]
    config = {"timing": {"rounds": 1, "timeout_s": 0.5}, "benchmarks": benchmarks}
    for case in run_bench(config, *WITH_TEST_PLUGINS)[0]:
        print(
            case["backend"], case["status"], case["message"] or f"{1e6 * case['median_s']:.3f} µs"
        )


def repeat():
    """Ten separate runs: how long each whole process takes, and how far the times differ."""
    adds = {"n": {"from": 2**10, "to": 2**26, "times": 16}}
    small = [
        {"plugin": "spin", "params": {"us": [0, *SPINS_US]}},
        {"plugin": "elementwise", "backend": "gpu-cuda", "params": adds},
    ]
    configs = {
        "ten small cases": ({"benchmarks": small}, *WITH_TEST_PLUGINS),
        "classic": ["classic"],
    }
    for name, arguments in configs.items():
        runs, seconds = zip(*(run_bench(*arguments) for _ in range(10)), strict=True)
        print(f"{name}, seconds:", *(f"{value:.2f}" for value in seconds))
        print_repeatability(runs)


def sweep():
    """Whole-process seconds for 200 cases, verification and the result file included."""
    ops = ["add", "sub", "mul", "div", "sin", "exp", "relu", "copy", "triad", "sum"]
    benchmarks = [
        {
            "plugin": "elementwise",
            "params": {"op": ops, "n": {"from": 2**10, "to": 2**24, "times": 2}},
        },
        {
            "plugin": "matmul",
            "backend": "gpu-cublas",
            "params": {"size": {"from": 80, "to": 2000, "step": 80}, "dtype": ["f32", "bf16"]},
        },
    ]
    cases, seconds = run(benchmarks)
    rounds = statistics.mean(case["rounds"] for case in cases)
    print(f"{len(cases)} cases in {seconds:.2f} s, with {rounds:.1f} rounds each")


def watch_supervisor(config):
    """The seconds of a run, and the peak MB of its own process, without the workers."""
    start, peak_kb = time.perf_counter(), 0
    command = [PROGRAM, "run", config, "-o", config.with_suffix(".h5"), *WITH_TEST_PLUGINS]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak_kb = int(peak[1]) if peak else peak_kb
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"bench ended with status {process.returncode}")
    return time.perf_counter() - start, peak_kb / 1024


def scale():
    """Tiny CPU cases: seconds for each, and the supervisor's peak memory. No GPU."""
    rows = []
    for count in (1000, 10000):
        # The weight changes nothing, so all cases cost the same.
        weights = {"weight": list(range(count))}
        tiny = {"plugin": "third", "backend": "right", "params": {"n": 100, **weights}}
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder) / "tiny.json"
            config.write_text(json.dumps({"benchmarks": [tiny]}))
            seconds, peak_mb = watch_supervisor(config)
        rows.append([count, f"{seconds:.1f}", f"{1e3 * seconds / count:.1f}", f"{peak_mb:.0f}"])
    print_table(["cases", "seconds", "ms each", "supervisor MB"], rows)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (accuracy, load, faults, repeat, sweep, scale)}
    if len(sys.argv) < 2 or not set(sys.argv[1:]) <= set(checks):
        raise SystemExit(__doc__)
    for name in sys.argv[1:]:
        checks[name]()
