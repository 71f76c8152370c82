"""A .cu, .ptx or .cubin file as a backend. Without a GPU, files are still compiled and checked."""

import json
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT

EXAMPLES = ROOT / "docs" / "examples"

pytestmark = pytest.mark.skipif(
    not list(BUILD.glob("lib*/**/cuda-kernels.so")), reason="built without NVRTC"
)

KERNELS = """
#include <cstdint>
#include <cuda_fp16.h>
#include <math.h>

template <typename T> __global__ void triple(const T *x, const T *y, T *z, int n, T factor) {
    int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n)
        z[i] = x[i] + factor * y[i];
}

extern "C" __global__ void total(const float *x, float *z, float *parts, uint64_t n) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = 0;
    for (uint64_t i = threadIdx.x; i < n; i += blockDim.x)
        staged[threadIdx.x] += x[i];
    parts[threadIdx.x] = staged[threadIdx.x];
    atomicAdd(z, parts[threadIdx.x]);
}
"""


def cube(n=1000, **changes):
    kernel = {
        "file": str(EXAMPLES / "cube.cu"),
        "entry": "cube",
        "arguments": ["x", "z", "n"],
        "grid": "ceil_div(n, 64 * ITEMS)",
        "block": 64,
        "tuning": {"ITEMS": 2},
        **changes,
    }
    kernel = {key: value for key, value in kernel.items() if value is not None}
    return {"plugin": "elementwise", "params": {"op": "cube", "n": n}, "backend": kernel}


def ptx(**changes):
    plain = {"file": str(EXAMPLES / "cube.ptx"), "grid": "ceil_div(n, 64)", "tuning": None}
    return cube(**{**plain, **changes})


def check(bench, benchmark, *options, status):
    return bench("run", bench.config(benchmark), "--dry-run", *options, status=status)


def test_the_manual_shows_the_example_and_it_compiles(bench):
    assert (EXAMPLES / "cube.json").read_text() in (ROOT / "docs" / "kernel-files.md").read_text()
    listed = bench("run", EXAMPLES / "cube.json", "--dry-run", status=0).stdout
    assert listed.count("cube.cu:cube") == 4 and listed.count("cube.ptx:cube") == 1


def test_tuning_sweeps_and_can_be_set(bench):
    swept = cube(tuning={"ITEMS": {"from": 1, "to": 8, "times": 2}, "T": ["float", "double"]})
    assert check(bench, swept, status=0).stdout.count("\n") == 8
    assert check(bench, swept, "--set", "items=3", status=0).stdout.count("ITEMS=3") == 2


def test_kernels_that_share_a_name_but_differ_both_run(bench, tmp_path):
    shutil.copy(EXAMPLES / "cube.ptx", tmp_path)
    kernels = [ptx(), ptx(), ptx(file="cube.ptx"), ptx(workspace_bytes=8)]
    assert check(bench, kernels, status=0).stdout.count("cube.ptx:cube") == 3


def test_a_later_setting_that_does_not_compile_stops_no_shard(bench, tmp_path):
    source = (EXAMPLES / "cube.cu").read_text()
    (tmp_path / "picky.cu").write_text(f"static_assert(ITEMS == 2);\n{source}")
    for shard in ("0/2", "1/2"):
        check(bench, cube(file="picky.cu", tuning={"ITEMS": [2, 3]}), "--shard", shard, status=0)


def test_compiler_errors_are_shown_whole(bench, tmp_path):
    lines = [f"__device__ int f{i}() {{ return missing_{i}; }}" for i in range(90)]
    (tmp_path / "bad.cu").write_text("\n".join([*lines, "__global__ void cube() {}"]))
    printed = check(bench, cube(file="bad.cu"), status=2).stderr
    assert all(f'"missing_{i}" is undefined' in printed for i in range(90))
    assert "bad.cu(1): error" in printed.splitlines()[-1]


def test_a_file_saved_on_windows_with_usual_includes_compiles(bench, tmp_path):
    (tmp_path / "my kernels").mkdir()
    (tmp_path / "my kernels" / "own.h").write_text(KERNELS)
    includes = "".join(f"#include <{name}>\r\n" for name in ("cuda_runtime.h", "cfloat", "stdio.h"))
    text = f'\ufeff{includes}#include "own.h"\r\n__device__ float low = -FLT_MAX, high = 0;\r\n'
    (tmp_path / "my kernels" / "É.CU").write_bytes(text.encode())
    kernel = cube(file="my kernels/É.CU", entry="total", arguments=["x", "z", "z", "n"])
    assert "É.CU:total" in check(bench, kernel, status=0).stdout


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"file": "absent.cu"}, "absent.cu: No such file"),
        ({"file": "cube.txt"}, "ends in .cu, .ptx or .cubin"),
        ({"entry": None}, 'needs an "entry"'),
        ({"entry": "cub"}, '"cub" is undefined'),
        ({"grid": None}, 'needs "grid"'),
        ({"grids": 1}, "did you mean 'grid'"),
        ({"block": [1, 1, 1, 1]}, "at most 3"),
        ({"grid": "n / 2000"}, "gives 0, below 1"),
        ({"grid": "n / (ITEMS - 2)"}, "divides by zero"),
        ({"grid": "ceil(n, 2)"}, "did you mean 'ceil_div'"),
        ({"grid": "(n + 1"}, "expected ')' at the end"),
        ({"grid": "n 2"}, "expected an operator"),
        ({"grid": "n * 0.5"}, "0.5 is not an integer"),
        ({"grid": "op"}, "'op' is not an integer"),
        ({"grid": "n*n*n*n*n*n"}, "exceeds 2^53"),
        ({"grid": "(" * 500}, "nested"),
        ({"arguments": ["x", "out", "n"]}, "the tensors are x z"),
        ({"zero": "x"}, "unknown output to zero 'x'"),
        ({"tuning": {"N": 1}}, "no other parameter has"),
        ({"tuning": {"ITEMS": []}}, "the list is empty"),
        ({"name": "cpu"}, "another backend's name"),
        ({"options": "--no-such"}, "--no-such"),
    ],
)
def test_mistakes_are_named_before_anything_runs(bench, changes, cause):
    printed = check(bench, cube(**changes), status=2).stderr
    assert cause in printed and "benchmarks[0].backend" in printed


@pytest.mark.gpu
def test_every_kind_of_file_verifies(bench, tmp_path):
    (tmp_path / "own.cu").write_text(KERNELS)
    triad = {
        "file": "own.cu",
        "arguments": ["x", "y", "z", "n", 3.0],
        "grid": [2, "ceil_div(n, 2 * 96)"],
        "block": 96,
    }
    total = {
        "file": "own.cu",
        "entry": "total",
        "arguments": ["x", "z", "workspace", "n"],
        "grid": "min(sm_count, 1)",
        "block": 32,
        "shared_bytes": 65536,
        "workspace_bytes": "4 * 32",
        "zero": "z",
    }
    benchmarks = [cube(tuning={"ITEMS": [1, 3]}), ptx()]
    benchmarks += [
        {"plugin": "elementwise", "params": {"n": 1001, **params}, "backend": kernel}
        for params, kernel in [
            ({"op": "triad"}, {**triad, "entry": "triple<float>"}),
            ({"op": "triad", "dtype": "f64"}, {**triad, "entry": "triple<double>"}),
            ({"op": "sum"}, total),
        ]
    ]
    if shutil.which("nvcc"):
        to_cubin = ["nvcc", "-cubin", "-arch=native", EXAMPLES / "cube.ptx", "-o", "cube.cubin"]
        subprocess.run(to_cubin, cwd=tmp_path, check=True)
        benchmarks.append(ptx(file="cube.cubin"))
    run = bench.run(benchmarks)
    assert all(case["verified"] and case["method"] == "graph" for case in run.cases)
    assert run.stdout.count("(best)") == 1 and "cube.ptx" in json.dumps(run.exported["run"])
    assert run.cases[1]["figures"]["launch"]["value"] == "6×1×1 blocks of 64×1×1"


@pytest.mark.gpu
def test_a_bad_setting_costs_only_its_case(bench):
    sweep = cube(grid="ceil_div(n, B * 2)", block="B", tuning={"ITEMS": [2, 1, 0], "B": [64, 2048]})
    statuses = [case["status"] for case in bench.run(sweep, status=1).cases]
    assert statuses == ["ok", "unsupported", "wrong", "unsupported", "error", "error"]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"entry": "cub"}, "it has: cube"),
        ({"arguments": ["x", "z"]}, "takes 3 arguments"),
        ({"file": "bad.ptx"}, "line 28"),
    ],
)
def test_the_driver_checks_ptx(bench, tmp_path, changes, cause):
    lines = (EXAMPLES / "cube.ptx").read_text().splitlines()
    (tmp_path / "bad.ptx").write_text("\n".join([*lines[:27], "frobnicate;", *lines[27:]]))
    assert cause in check(bench, ptx(**changes), status=2).stderr
