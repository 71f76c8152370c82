"""What the timing modes do. How true the figures are is for tests/peers/timers.py."""

import statistics

import pytest
from harness import on_gpu
from invented import timing as derived

BACKENDS = ["right", on_gpu("gpu_right")]


def third(backend, n=1000, **timing):
    return {"plugin": "third", "backend": backend, "params": {"n": n}, "timing": timing}


@pytest.mark.parametrize("backend", BACKENDS)
def test_by_default_a_case_gets_several_rounds_and_an_interval(bench, backend):
    (case,) = bench.run(third(backend), timing={}).cases
    assert 3 <= case["rounds"] <= 9 and set(case["samples_round"]) == set(range(case["rounds"]))
    pairs = list(zip(case["samples_round"], case["samples_s"], strict=True))
    medians = [
        statistics.median(s for r, s in pairs if r == wanted) for wanted in range(case["rounds"])
    ]
    assert case["median_s"] == pytest.approx(derived(medians)["median_s"])
    assert 0 <= case["ci_low_s"] <= case["median_s"] <= case["ci_high_s"]
    assert case["call_s"] > 0 and case["setup_s"] > 0 and case["cache"] == "cold"


@pytest.mark.parametrize("backend", BACKENDS)
def test_cold_uses_each_small_set_once_and_hot_reuses_one(bench, backend):
    cold, hot = bench.run(third(backend, cache=["cold", "hot"])).cases
    assert cold["buffer_sets"] == cold["calls_per_sample"] <= 64
    assert hot["buffer_sets"] == 1


def test_a_sample_is_never_shorter_than_its_call(bench):
    (case,) = bench.run(third("slow")).cases
    assert min(case["samples_s"]) >= 0.002 and case["method"] == "clock"


def test_iterations_are_counted_exactly(bench):
    few, many = bench.run(third("counts", iterations=[1000, 101003], cache="hot")).cases
    assert (few["calls_per_sample"], len(few["samples_s"])) == (1000, 1)
    assert few["total_s"] == pytest.approx(1000 * few["median_s"])
    # Beside the timed calls there are two to warm up and up to 31 plain ones.
    for case in (few, many):
        assert 3 <= case["figures"]["calls"]["value"] - case["iterations"] <= 33


@pytest.mark.gpu
def test_gpu_iterations_and_transfers(bench):
    spins = {"plugin": "spin", "params": {"us": 20}, "timing": {"iterations": [1, 1000]}}
    once, many, plain, moved = bench.run(
        [spins, third("gpu_right", 2**22, transfers=[False, True])]
    ).cases
    assert once["total_s"] >= 20e-6 and many["total_s"] >= 20e-3 and many["method"] == "graph"
    # No link carries these 32 MiB in less than 30 µs.
    assert moved["transfers"] and moved["median_s"] > max(plain["median_s"], 30e-6)


@pytest.mark.gpu
def test_gpu_state_is_stored(bench):
    run = bench.run(third("gpu_right", 2**24, load="sustained"))
    (case,) = run.cases
    assert all(1e8 < clock < 5e9 for clock in case["samples_clock_hz"])
    assert 0 < case["temperature_c"] < 120 and case["power_w"] > 0 and case["energy_j"] > 0
    (device,) = run.exported["run"]["devices"]
    assert device["driver_version"][0].isdigit() and device["uuid"].startswith("GPU-")
    assert device["vbios"] and device["pci_address"] and device["power_limit_w"] > 0


def test_the_table_gives_speed_ups_between_backends(bench):
    run = bench.run({"plugin": "third", "backend": ["right", "slow"]})
    fast, slow = run.cases
    rows = {line.split()[0]: line for line in run.stdout.splitlines() if "GB/s" in line}
    shown = float(rows["right"].split("×")[0].split()[-1])
    assert shown == pytest.approx(slow["median_s"] / fast["median_s"], rel=0.01)
    assert "1.00×" in rows["slow"]
    assert bench("show", run.file, status=0).stdout == run.stdout


def test_a_very_slow_first_call_is_not_taken_for_the_kernel(bench):
    (case,) = bench.run(third("starts_slowly")).cases
    assert case["calls_per_sample"] > 1 and len(case["samples_s"]) > 1
    assert case["call_s"] < 5


@pytest.mark.parametrize(
    ("setting", "spins"),
    [({}, 3000), ({"GOMP_SPINCOUNT": "77"}, 77), ({"OMP_WAIT_POLICY": "passive"}, 0)],
)
def test_idle_threads_of_workers_spin_briefly_unless_the_user_chooses(bench, setting, spins):
    benchmark = {"plugin": "third", "backend": "right"}
    shown = bench.run(benchmark, env={"OMP_DISPLAY_ENV": "verbose", **setting}).stderr
    assert shown.rsplit("GOMP_SPINCOUNT = ", 1)[1].startswith(f"'{spins}'")


def test_scattered_cpu_samples_do_not_pile_up(bench):
    timing = {"rounds": 2, "precision": 1e-12, "max_time_s": 0.04}
    (case,) = bench.run({"plugin": "third", "backend": "right"}, timing=timing).cases
    assert 0 < case["samples_round"].count(0) <= 20
    assert 0 < case["samples_round"].count(1) <= 20


@pytest.mark.gpu
def test_a_long_call_takes_several_samples_only_in_a_lone_round(bench):
    spin = {"plugin": "spin", "params": {"us": 40000}}
    for rounds, samples in [(1, [0, 0, 0]), (3, [0, 1, 2])]:
        (case,) = bench.run(spin, timing={"rounds": rounds, "max_time_s": 0}).cases
        assert case["samples_round"] == samples and case["call_s"] >= 0.04
