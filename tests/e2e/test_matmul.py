import numpy as np
import pytest
from harness import on_gpu

DTYPES = ["f64", "f32", "tf32", "f16", "bf16", "fp8", "i8"]
BACKENDS = ["cpu", "cpu-blas", on_gpu("gpu-cublas")]
# Relative L2 errors that each dtype must stay below, as numpy sees them.
ERRORS = {"f64": 1e-14, "f32": 2e-6, "tf32": 1e-3, "f16": 5e-4, "bf16": 4e-3, "fp8": 4e-3, "i8": 0}
SHAPES = [
    {"size": 1},
    {"m": 13, "n": 31, "k": 7},
    {"m": 1, "n": 257, "k": 300},
    {"m": 64, "n": 48, "k": 32},
    {"m": 5, "n": 3, "k": 17, "batch": 3},
    {"m": 32, "n": 16, "k": 16, "batch": 2},
]


def matmul(backend, **rest):
    return {"plugin": "matmul", "backend": backend, **rest}


def product_of(params, tensors):
    a = np.swapaxes(tensors["a"], -1, -2) if params["trans_a"] else tensors["a"]
    b = np.swapaxes(tensors["b"], -1, -2) if params["trans_b"] else tensors["b"]
    c = a @ b + tensors.get("bias", 0)
    return np.maximum(c, 0) if params["epilogue"] == "bias_relu" else c


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_variant_agrees_with_numpy(bench, backend):
    params = {
        "dtype": DTYPES,
        "trans_a": [False, True],
        "trans_b": [False, True],
        "epilogue": ["none", "bias", "bias_relu"],
    }
    run = bench.run(matmul(backend, params=params, cases=SHAPES), "--verify-only", "--save-tensors")
    assert len(run.cases) == len(SHAPES) * len(DTYPES) * 12
    for row, case in enumerate(run.cases):
        tensors = run.tensors(row)
        expected = product_of(case["params"], tensors)
        error = np.linalg.norm(tensors["c"] - expected)
        # A lone sum can cancel, so its error is judged against a typical one.
        scale = max(np.linalg.norm(expected), 4)
        assert error <= ERRORS[case["params"]["dtype"]] * scale, case["params"]


@pytest.mark.gpu
def test_large_unaligned_products_verify_by_the_route_that_wins(bench):
    shapes = [{"m": 2001, "n": 2003, "k": 2005, "trans_a": True}, {"m": 2001, "n": 2000, "k": 2005}]
    params = {"dtype": ["tf32", "f16", "bf16"], "epilogue": "bias_relu"}
    run = bench.run(matmul("gpu-cublas", params=params, cases=shapes))
    assert all(case["verified"] for case in run.cases)


@pytest.mark.gpu
def test_cublas_kernels_that_round_before_the_bias_are_not_chosen(bench):
    params = {"dtype": ["f16", "bf16"], "epilogue": ["bias", "bias_relu"], "n": [1, 15], "k": 511}
    run = bench.run(matmul("gpu-cublas", params={**params, "m": [1, 25]}), distribution="positive")
    assert all(case["verified"] for case in run.cases)


@pytest.mark.parametrize("backend", BACKENDS)
def test_larger_odd_shapes_and_other_distributions_verify(bench, backend):
    shapes = [
        {"m": 401, "n": 263, "k": 521},
        {"m": 3, "n": 2, "k": 50021},
        {"m": 1100, "n": 1009, "k": 3},
        {"size": 8, "batch": 20000},
    ]
    benchmark = matmul(
        backend, params={"dtype": DTYPES}, cases=shapes, distribution=["normal", "positive", "wide"]
    )
    assert all(case["verified"] for case in bench.run(benchmark, "--verify-only").cases)


@pytest.mark.parametrize("threads", ["1", "5"])
def test_blocks_on_the_cpu_verify_in_every_order_of_storage(bench, threads):
    params = {"dtype": ["f64", "f32", "bf16", "i8"], "epilogue": "bias_relu"}
    shapes = [
        {"m": 386, "n": 50, "k": 35, "trans_a": True},
        {"m": 18, "n": 291, "k": 1030, "trans_b": True},
        {"m": 35, "n": 21, "k": 1027, "batch": 2, "trans_a": True, "trans_b": True},
    ]
    benchmark = matmul(["cpu", "cpu-blas"], params=params, cases=shapes)
    run = bench.run(benchmark, "--verify-only", env={"OMP_NUM_THREADS": threads})
    assert [case["verified"] for case in run.cases] == [True] * 24


@pytest.mark.parametrize(
    ("dtype", "k", "a", "b", "c"),
    [
        ("i8", 2**17 - 1, -128, -128, 2**31 - 2**14),
        ("i8", 2**17 - 1, -128, 127, -128 * 127 * (2**17 - 1)),
        ("i8", 2**17 + 1, 127, 127, 127 * 127 * (2**17 + 1)),
        ("bf16", 2, 2.0**-130, 2.0**100, 2.0**-29),
    ],
)
def test_extreme_values_are_exact_on_the_cpu(bench, dtype, k, a, b, c):
    params = {"m": 1, "n": 1, "k": k, "dtype": dtype}
    benchmark = matmul(["cpu", "cpu-blas"], params=params, inputs={"a": [a] * k, "b": [b] * k})
    run = bench.run(benchmark, "--verify-only", "--save-tensors")
    assert [run.tensors(row)["c"].item() for row in range(2)] == [c, c]


@pytest.mark.parametrize("k", [16, 4096])
def test_flawed_products_fail_in_every_dtype(bench, k):
    flaws = ["none", "zeros", "dropped_term", "wrong_element", "transposed", "low_precision"]
    benchmark = matmul(
        "flawed", params={"m": 12, "n": 12, "k": k, "dtype": DTYPES}, tuning={"flaw": flaws}
    )
    cases = bench.run(benchmark, "--verify-only", status=1).cases
    assert len(cases) == len(flaws) * len(DTYPES)
    for case in cases:
        assert case["status"] == ("ok" if case["tuning"]["flaw"] == "none" else "wrong"), case


@pytest.mark.parametrize("backend", BACKENDS)
def test_given_inputs_that_defeat_averaging_still_verify(bench, backend):
    k = 20000
    inputs = {"a": [0.1] * k, "b": [0.7] * (k // 2) + [-0.7] * (k // 2)}
    benchmark = matmul(
        backend, params={"m": 1, "n": 1, "k": k, "dtype": ["f32", "f16"]}, inputs=inputs
    )
    assert [case["status"] for case in bench.run(benchmark, "--verify-only").cases] == ["ok", "ok"]


@pytest.mark.gpu
def test_the_gpu_reference_agrees_with_the_cpu_reference(bench):
    shapes = [{"m": 131, "n": 67, "k": 333, "batch": 2}, {"m": 4100, "n": 4099, "k": 5}]
    params = {"dtype": DTYPES[1:], "trans_a": True, "epilogue": "bias_relu"}
    # One candidate, so that both check the same kernel's output.
    benchmark = matmul("gpu-cublas", params=params, cases=shapes, tuning={"candidates": 1})
    runs = [bench.run({**benchmark, "reference": at}, "--verify-only") for at in ("cpu", "gpu")]
    for on_cpu, on_device in zip(*(run.cases for run in runs), strict=True):
        assert (on_cpu["reference"], on_device["reference"]) == ("cpu", "gpu")
        assert on_cpu["checksum"] == on_device["checksum"]
        assert on_device["rel_l2_error"] == pytest.approx(on_cpu["rel_l2_error"], rel=1e-5)
