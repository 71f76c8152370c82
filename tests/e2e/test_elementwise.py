import h5py
import numpy as np
import pytest
from harness import on_gpu

BACKENDS = ["cpu", on_gpu("gpu-cuda")]
DTYPES = ["f64", "f32", "f16", "bf16"]
ERRORS = {"f64": 1e-13, "f32": 1e-6, "f16": 1e-3, "bf16": 8e-3}
UNARY = {
    "sin": np.sin,
    "exp": np.exp,
    "square": np.square,
    "cube": lambda x: x**3,
    "relu": lambda x: np.maximum(x, 0),
    "copy": np.copy,
    "sum": np.sum,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "triad": lambda x, y: x + 3 * y,
    "add_mul_sin_exp": lambda x, y: {
        "sum": x + y,
        "product": x * y,
        "sin_x": np.sin(x),
        "exp_y": np.exp(y),
    },
}
ALL_OPS = [{"op": list(UNARY)}, {"op": list(BINARY), "broadcast": ["none", "x", "y"]}]


def elementwise(backend, **rest):
    return {"plugin": "elementwise", "backend": backend, **rest}


def forward(params, operands):
    spread = [np.broadcast_to(operands[name], params["n"]) for name in "xy" if name in operands]
    results = {**UNARY, **BINARY}[params["op"]](*spread)
    return results if isinstance(results, dict) else {"z": results}


@pytest.mark.parametrize("backend", BACKENDS)
def test_forward_agrees_with_numpy(bench, backend):
    benchmark = elementwise(backend, params={"n": [1, 7, 4099], "dtype": DTYPES}, cases=ALL_OPS)
    run = bench.run(benchmark, "--verify-only", "--save-tensors")
    assert len(run.cases) == 3 * 4 * 28
    for row, case in enumerate(run.cases):
        tensors = run.tensors(row)
        for name, expected in forward(case["params"], tensors).items():
            scale = max(np.linalg.norm(expected), np.linalg.norm(tensors["x"]), 1)
            assert (
                np.linalg.norm(tensors[name] - expected) <= ERRORS[case["params"]["dtype"]] * scale
            ), case["params"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_gradients_agree_with_finite_differences(bench, backend):
    benchmark = elementwise(
        backend, params={"n": 9, "dtype": "f64", "pass": "backward"}, cases=ALL_OPS
    )
    run = bench.run(benchmark, "--verify-only", "--save-tensors")
    assert len(run.cases) == 28
    for row, case in enumerate(run.cases):
        tensors = run.tensors(row)

        def loss(name, change, case=case, tensors=tensors):
            results = forward(case["params"], {**tensors, name: tensors[name] + change})
            return sum(
                np.sum(value * tensors[f"grad_{result}"]) for result, value in results.items()
            )

        for name in {"x", "y"} & set(tensors):
            steps = 1e-6 * np.eye(tensors[name].size).reshape(-1, *tensors[name].shape)
            slopes = [(loss(name, step) - loss(name, -step)) / 2e-6 for step in steps]
            np.testing.assert_allclose(
                np.ravel(tensors[f"grad_{name}"]),
                slopes,
                rtol=1e-6,
                atol=1e-7,
                err_msg=str(case["params"]),
            )


@pytest.mark.parametrize("backend", BACKENDS)
def test_larger_cases_verify_in_both_passes(bench, backend):
    params = {"n": 150001, "dtype": DTYPES, "pass": ["forward", "backward"]}
    cases = bench.run(elementwise(backend, params=params, cases=ALL_OPS), "--verify-only").cases
    assert len(cases) == 4 * 2 * 28 and all(case["verified"] for case in cases)


@pytest.mark.parametrize("backend", BACKENDS)
def test_cubing_small_integers_is_exact_and_leaves_x_alone(bench, backend):
    x = list(range(32))
    benchmark = elementwise(backend, params={"op": "cube", "n": 32}, inputs={"x": x})
    (case,) = bench.run(benchmark, "--save-tensors").cases
    assert case["tensors"] == {"x": x, "z": [value**3 for value in x]}
    assert case["max_abs_error"] == 0


@pytest.mark.parametrize("backend", BACKENDS)
def test_gradients_verify_where_only_the_power_in_them_leaves_f32(bench, backend):
    params = {"n": 4, "dtype": ["f32", "bf16"], "pass": "backward"}
    gradient = [1e-3, -1e-3, 1e6, -1e6]
    exp = {"x": [90, 90, -100, -110], "grad_z": gradient}
    power = {"x": [2] * 4, "y": [130, 130, -145, -155], "grad_z": gradient}
    benchmarks = [
        elementwise(backend, params=params | {"op": "exp"}, inputs=exp),
        elementwise(backend, params=params | {"op": "pow"}, inputs=power),
        elementwise(
            backend, params=params | {"op": "pow", "broadcast": "x"}, inputs=power | {"x": 2}
        ),
    ]
    run = bench.run(benchmarks, "--verify-only", "--save-tensors")
    assert run.cases[0]["tensors"]["grad_x"][:2] == ["inf", "-inf"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_sums_verify_at_the_ends_of_the_range(bench, backend):
    params = {"op": "add_mul_sin_exp", "n": [50, 3000], "broadcast": "y", "pass": "backward"}
    benchmarks = [
        elementwise(backend, params=params | {"dtype": DTYPES}, inputs={"y": y})
        for y in (88, 100, 400, 709)
    ]
    assert all(case["verified"] for case in bench.run(benchmarks, "--verify-only").cases)


@pytest.mark.parametrize("backend", BACKENDS)
def test_special_values_come_out_as_in_the_reference(bench, backend):
    x = [0, -0.0, 1, -2, "inf", "-inf", "nan", 60000, 1e-4, 0]
    y = [0, 2, "inf", 3, -1, 0.5, 1, 2, -3, 1]
    params = {"op": list(BINARY), "n": len(x), "dtype": DTYPES}
    run = bench.run(
        elementwise(backend, params=params, inputs={"x": x, "y": y}),
        "--verify-only",
        "--save-tensors",
    )
    assert run.cases[0]["tensors"]["z"][4:7] == ["inf", "-inf", "nan"]


def test_flawed_results_fail_in_every_dtype(bench):
    flaws = ["none", "zeros", "dropped_term", "wrong_element", "low_precision"]
    benchmarks = [
        elementwise(
            "flawed",
            params={"op": ["triad", "sin"], "n": 1000, "dtype": DTYPES},
            tuning={"flaw": [*flaws, "transposed"]},
        ),
        elementwise(
            "flawed", params={"op": "sum", "n": 1000, "dtype": DTYPES}, tuning={"flaw": flaws}
        ),
    ]
    for case in bench.run(benchmarks, "--verify-only", status=1).cases:
        assert case["status"] == ("ok" if case["tuning"]["flaw"] == "none" else "wrong"), case


@pytest.mark.gpu
def test_both_references_and_both_devices_agree(bench):
    params = {
        "op": ["mul", "sum", "add_mul_sin_exp"],
        "n": 100003,
        "dtype": ["f32", "f16"],
        "pass": ["forward", "backward"],
    }
    on_cpu, on_device, by_cpu = (
        bench.run(elementwise(backend, params=params, reference=where), "--verify-only").cases
        for backend, where in [("gpu-cuda", "cpu"), ("gpu-cuda", "gpu"), ("cpu", "cpu")]
    )
    for first, second, third in zip(on_cpu, on_device, by_cpu, strict=True):
        assert (first["reference"], second["reference"]) == ("cpu", "gpu")
        assert second["rel_l2_error"] == pytest.approx(first["rel_l2_error"], rel=1e-4)
        # A product is exact, so equal bits show that both devices drew the same inputs.
        assert first["params"]["op"] != "mul" or first["checksum"] == third["checksum"]


@pytest.mark.gpu
def test_more_than_two_billion_elements(bench):
    params = {"op": ["add", "sum"], "n": 2**31 + 1001, "dtype": "bf16"}
    assert all(
        case["verified"]
        for case in bench.run(elementwise("gpu-cuda", params=params), "--verify-only").cases
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sum_over_many_blocks_passes_on_any_nan(bench, backend):
    x = np.ones(100000)
    # The GPU's blocks post their parts inverted, and these bits would then read as no part yet.
    x.view("u8")[0] = 2**64 - 1
    with h5py.File(bench.folder / "x.h5", "w") as file:
        file["x"] = x
    params = {"op": "sum", "n": len(x), "dtype": "f64"}
    run = bench.run(elementwise(backend, params=params, inputs={"x": "x.h5:/x"}), "--save-tensors")
    assert np.isnan(run.tensors(0)["z"]).all()
