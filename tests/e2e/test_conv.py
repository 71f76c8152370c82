import random

import numpy as np
import pytest
from harness import ROOT, on_gpu

PASSES = ["forward", "backward_data", "backward_weights"]
BACKENDS = ["cpu-blas", on_gpu("gpu-cudnn")]
# Relative L2 errors that each dtype must stay below, as numpy and PyTorch see them.
ERRORS = {"f32": 2e-6, "tf32": 1e-3, "f16": 6e-4, "bf16": 5e-3}
VARIANTS = {"pass": PASSES, "layout": ["nchw", "nhwc"], "dtype": list(ERRORS)}
KEYS = [
    *("batch", "channels", "out_channels", "height", "width"),
    *("kernel", "stride", "padding", "dilation", "groups", "bias"),
]


def layer(*values):
    return dict(zip(KEYS, values, strict=True))


SHAPES = [
    layer(1, 1, 1, 1, 1, 1, 1, 0, 1, 1, True),
    layer(2, 3, 11, 9, 7, 3, 1, 1, 1, 1, True),
    layer(3, 18, 6, 11, 12, 3, 2, 2, 2, 2, False),
    layer(2, 5, 10, 8, 9, 4, 3, 1, 1, 5, True),  # depthwise, two filters a channel
    layer(2, 16, 8, 5, 6, 1, 2, 2, 1, 1, True),  # windows wholly in the padding
    layer(2, 19, 19, 7, 6, 3, 2, 1, 2, 19, True),  # depthwise, one filter a channel
    layer(2, 18, 10, 5, 4, 1, 1, 0, 1, 2, True),  # pointwise
]


def random_shapes(count):
    draw = random.Random(2024)
    for _ in range(count):
        groups, kernel, dilation = draw.choice([1, 1, 2, 8]), draw.randint(1, 5), draw.randint(1, 2)
        channels = [groups * draw.choice([1, 3, 8, 13, 16]) for _ in range(2)]
        sides = [dilation * kernel + draw.randint(0, 12) for _ in range(2)]
        window = kernel, draw.randint(1, 3), draw.randint(0, kernel), dilation
        yield layer(draw.randint(1, 4), *channels, *sides, *window, groups, draw.random() < 0.7)


def conv(backend, **rest):
    # Two engines a case, neither compiled, keep the tests short.
    tuning = {"tuning": {"candidates": 2, "compile": False}} if backend == "gpu-cudnn" else {}
    return {"plugin": "conv", "backend": backend, **tuning, **rest}


def by_numpy(params, given):
    """Each tap of the kernel is a matrix product on a strided view of the padded image."""
    batch, channels, filters, height, width, kernel, stride, pad, dilation, groups, bias = (
        params[key] for key in KEYS
    )
    x = np.zeros((batch, groups, channels // groups, height + 2 * pad, width + 2 * pad))
    image = x[..., pad : pad + height, pad : pad + width]
    w = np.zeros((groups, filters // groups, channels // groups, kernel, kernel))
    rows, columns = ((side - dilation * (kernel - 1) - 1) // stride + 1 for side in x.shape[-2:])
    y = np.zeros((batch, groups, filters // groups, rows, columns))
    for name, array in {"x": image, "w": w, "grad_y": y}.items():
        if name in given:
            array[...] = given[name].reshape(array.shape)
    for i, j in np.ndindex(kernel, kernel):
        window = x[..., i * dilation :: stride, j * dilation :: stride][..., :rows, :columns]
        if params["pass"] == "forward":
            y += np.einsum("ngcpq,gkc->ngkpq", window, w[..., i, j])
        elif params["pass"] == "backward_data":
            window += np.einsum("ngkpq,gkc->ngcpq", y, w[..., i, j])
        else:
            w[..., i, j] = np.einsum("ngcpq,ngkpq->gkc", window, y)
    y = y.reshape(batch, filters, rows, columns)
    if params["pass"] == "forward":
        return {"y": y + (given["bias"][:, None, None] if bias else 0)}
    if params["pass"] == "backward_data":
        return {"grad_x": image.reshape(batch, channels, height, width)}
    grad_bias = {"grad_bias": y.sum(axis=(0, 2, 3))} if bias else {}
    return {"grad_w": w.reshape(filters, -1, kernel, kernel), **grad_bias}


def check_saved_tensors(bench, backend, shapes, reference):
    benchmark = conv(backend, params=VARIANTS, cases=shapes)
    run = bench.run(benchmark, "--verify-only", "--save-tensors")
    assert len(run.cases) == len(shapes) * 24
    for row, case in enumerate(run.cases):
        params, tensors = case["params"], run.tensors(row)
        for name, expected in reference(params, tensors).items():
            assert tensors[name].shape == expected.shape, params
            # A lone sum can cancel, so its error is judged against a typical one.
            allowed = ERRORS[params["dtype"]] * max(np.linalg.norm(expected), 4)
            assert np.linalg.norm(tensors[name] - expected) <= allowed, (name, params)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_variant_agrees_with_numpy(bench, backend):
    check_saved_tensors(bench, backend, SHAPES, by_numpy)


@pytest.mark.gpu
def test_random_shapes_agree_with_pytorch_in_float64(bench, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(ROOT / "tests" / "peers")
    peer = pytest.importorskip("torch_conv")

    def by_pytorch(params, tensors):
        call = peer.prepare(params, {name: torch.from_numpy(t) for name, t in tensors.items()})
        return {name: value.numpy() for name, value in call().items()}

    check_saved_tensors(bench, "gpu-cudnn", list(random_shapes(8)), by_pytorch)


@pytest.mark.parametrize("backend", BACKENDS)
def test_larger_shapes_and_other_distributions_verify(bench, backend):
    shapes = [
        layer(1, 2, 9, 301, 299, 5, 1, 2, 1, 1, True),  # several strips, and several chunks
        layer(5, 40, 24, 13, 14, 3, 1, 1, 1, 1, True),
    ]
    params = {**VARIANTS, "dtype": ["f32", "bf16"]}
    benchmark = conv(backend, params=params, cases=shapes, distribution=["positive", "wide"])
    assert all(case["verified"] for case in bench.run(benchmark, "--verify-only").cases)


def test_strips_shared_among_threads_verify(bench):
    shapes = [
        layer(1, 40, 40, 45, 41, 3, 1, 1, 2, 40, True),
        layer(1, 18, 20, 61, 49, 3, 2, 1, 1, 2, True),
        layer(1, 33, 35, 30, 29, 1, 1, 0, 1, 1, True),
    ]
    benchmark = conv("cpu-blas", params={**VARIANTS, "dtype": ["f32", "f16"]}, cases=shapes)
    run = bench.run(benchmark, "--verify-only", env={"OMP_NUM_THREADS": "5"})
    assert [case["verified"] for case in run.cases] == [True] * 36


@pytest.mark.parametrize("channels", [4, 64])
def test_flawed_convolutions_fail_in_every_dtype_and_pass(bench, channels):
    flaws = ["none", "zeros", "dropped_term", "wrong_element", "transposed", "low_precision"]
    shape = {"batch": channels // 16 + 1, "channels": channels, "out_channels": channels, "size": 6}
    params = {**VARIANTS, **shape, "layout": "nchw", "bias": [False, True]}
    benchmark = conv("flawed", params=params, tuning={"flaw": flaws})
    cases = bench.run(benchmark, "--verify-only", status=1).cases
    assert len(cases) == len(flaws) * 24
    for case in cases:
        assert case["status"] == ("ok" if case["tuning"]["flaw"] == "none" else "wrong"), case


@pytest.mark.parametrize("backend", BACKENDS)
def test_given_values_are_in_pytorchs_order_in_either_layout(bench, backend):
    params = {**VARIANTS, **layer(1, 2, 1, 2, 3, 2, 1, 0, 1, 1, True), "pass": "forward"}
    inputs = {"x": list(range(12)), "w": [1, 2, 0, 0, 0, 0, -1, 3], "bias": [0.5]}
    benchmark = conv(backend, params=params, inputs=inputs, expected={"y": [23.5, 28.5]})
    assert [case["status"] for case in bench.run(benchmark, "--verify-only").cases] == ["ok"] * 8


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_infinity_may_meet_the_padding_or_skip_it(bench, backend):
    shape = layer(1, 8, 8, 3, 3, 3, 1, 1, 1, 1, False)
    w, grad_y = ["inf", *[1] * 575], ["inf", *[1] * 71]
    given = zip(PASSES, [{"w": w}, {"w": w}, {"grad_y": grad_y}], strict=True)
    benchmarks = [
        {"params": {**shape, "pass": name, "layout": ["nchw", "nhwc"]}, "inputs": inputs}
        for name, inputs in given
    ]
    honest = bench.run([conv(backend, **each) for each in benchmarks], "--verify-only")
    assert [case["status"] for case in honest.cases] == ["ok"] * 6
    zeros = [conv("flawed", tuning={"flaw": "zeros"}, **each) for each in benchmarks]
    flawed = bench.run(zeros, "--verify-only", "--set", "layout=nchw", status=1)
    assert [case["status"] for case in flawed.cases] == ["wrong"] * 3


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"groups": 3}, "groups (3) must divide channels (32) and out_channels (32)"),
        ({"size": 4, "dilation": 2}, "spans 5 pixels, more than the padded image's 4 x 4"),
        ({"size": 2e9, "channels": 2e9, "layout": "nhwc"}, "larger than the limit"),
    ],
)
def test_impossible_layers_are_refused(bench, params, reason):
    assert reason in bench.run(conv("cpu-blas", params=params), status=2).stderr


@pytest.mark.gpu
def test_the_gpu_reference_agrees_with_the_cpu_reference(bench):
    # bf16's error is nearly all the rounding of the result, whichever engine runs.
    params = {"pass": PASSES, "dtype": "bf16", "bias": False}
    shapes = [{"channels": 22, "out_channels": 26, "groups": 2, "size": 33, "stride": 2}]
    on_cpu, on_device = (
        bench.run(conv("gpu-cudnn", params=params, cases=shapes, reference=where), "--verify-only")
        for where in ("cpu", "gpu")
    )
    for first, second in zip(on_cpu.cases, on_device.cases, strict=True):
        assert (first["reference"], second["reference"]) == ("cpu", "gpu")
        assert second["rel_l2_error"] == pytest.approx(first["rel_l2_error"], rel=1e-3)


@pytest.mark.gpu
def test_later_rounds_rebuild_the_chosen_engine(bench):
    benchmarks = [
        conv("gpu-cudnn", params={"pass": PASSES, "dtype": "f16", "layout": "nhwc"}),
        conv("gpu-cudnn", params={"groups": 32, "padding": 1, "dtype": "f16"}, tuning={}),
    ]
    for case in bench.run(benchmarks, timing={"rounds": 2, "max_time_s": 0}).cases:
        assert case["status"] == "ok"
        assert {"engine", "workspace"} <= set(case["figures"])


@pytest.mark.gpu
def test_engines_that_round_partial_sums_are_not_chosen(bench):
    # For ResNet's first layer cuDNN offers such an engine first, and it is the fastest.
    params = {"pass": PASSES, "dtype": ["f16", "bf16"], "layout": "nhwc"}
    shapes = [layer(32, 3, 64, 224, 224, 7, 2, 3, 1, 1, False)]
    for case in bench.run(conv("gpu-cudnn", params=params, cases=shapes), "--verify-only").cases:
        assert case["rel_l2_error"] < ERRORS[case["params"]["dtype"]]
