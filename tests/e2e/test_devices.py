"""Listing and choosing devices, and several GPUs at once: on the fake GPUs, unless marked."""

import json
import re
import resource
import signal
import time
from itertools import groupby
from pathlib import Path

import pytest
from fake import MIB
from harness import has_gpu

SIZES = [10, 11, 12, 13]
SWEEP = {"plugin": "elementwise", "params": {"n": SIZES}}


def listing(bench, *arguments):
    return json.loads(bench("devices", "--format", "json", *arguments, status=0).stdout)


def places(cases):
    return [(case["params"]["n"], case["device"]) for case in cases]


def on_each(*labels):
    return [(n, label) for n in SIZES for label in labels]


def test_devices_lists_gpus_links_the_cpu_versions_and_the_build(fake):
    fake.have([{}, {"mib": 2048}, {"capability": "8.0"}])
    found = listing(fake)
    assert [gpu["memory_bytes"] for gpu in found["gpus"]] == [1024 * MIB, 2048 * MIB, 1024 * MIB]
    last = found["gpus"][2]
    assert (last["label"], last["uuid"], last["compute_capability"]) == (
        "gpu2",
        "GPU-fake-2",
        "8.0",
    )
    assert (last["processors"], last["clock_hz"], last["peak_flops"]) == (7, 1.5e9, {"f32": 2e13})
    links = {(link["from"], link["to"]): link["kind"] for link in found["links"]}
    assert (len(links), links["gpu0", "gpu1"], links["gpu2", "gpu1"]) == (6, "NVLink", "PCIe")
    assert (found["driver_version"], found["runtime_version"]) == ("580.1", "13.0")
    assert found["libraries"]["cuDNN"] == "9.9.9" and found["cpu"]["processors"] >= 1
    assert "gpu-cudnn" in found["build"]["backends"]["conv"]
    text = fake("devices", status=0).stdout
    for line in (
        r"gpu1: Fake GPU\n +UUID +GPU-fake-1\n +compute capability +9.0\n +memory +2.00 GiB",
        r"SMs +7\n +SM clock +1500 MHz",
        r"peak bandwidth +1000 GB/s\n +peak TFLOP/s +f32 20.0",
        r"gpu2 +PCIe +PCIe +-\n",
        r"cuBLAS +13.9.9",
        r"GPU architectures +80-real 90-real",
    ):
        assert re.search(line, text)
    assert [gpu["label"] for gpu in listing(fake, "--devices", "2")["gpus"]] == ["gpu2"]


def test_devices_works_on_this_machine_with_or_without_a_gpu(bench):
    found = listing(bench)
    assert bool(found["gpus"]) == has_gpu() and "cpu" in found["build"]["backends"]["matmul"]
    assert all(gpu["uuid"].startswith("GPU-") and gpu["memory_bytes"] for gpu in found["gpus"])
    assert "text, json" in bench("devices", "--format", "xml", status=2).stderr


def test_a_broken_driver_is_an_error_only_beside_a_gpu(fake):
    fake.have(0, failure="unknown error")
    for result in (fake("devices", status=2), fake.run(SWEEP, status=2)):
        assert "does not work: unknown error; `bench doctor`" in result.stderr
    assert places(fake.run(SWEEP, "--devices", "cpu").cases) == on_each("cpu")
    fake.have(0, failure="unknown error", has_card=False)
    assert places(fake.run(SWEEP).cases) == on_each("cpu")


@pytest.mark.parametrize(
    ("options", "top", "labels"),
    [
        ([], {}, ["gpu0"]),
        (["--devices", "2, 0"], {}, ["gpu2", "gpu0"]),
        (["--devices", "ALL"], {}, ["gpu0", "gpu1", "gpu2"]),
        ([], {"devices": 1}, ["gpu1"]),
        ([], {"devices": [1, 2]}, ["gpu1", "gpu2"]),
        ([], {"devices": "cpu"}, ["cpu"]),
        (["--devices", "2"], {"devices": "all"}, ["gpu2"]),
    ],
)
def test_each_case_runs_on_each_chosen_device(fake, options, top, labels):
    fake.have(3)
    run = fake.run(SWEEP, *options, **top)
    assert places(run.cases) == on_each(*labels)
    opened = {f"gpu{event.gpu}" for event in fake.events("open")}
    assert opened == set(labels) - {"cpu"}


@pytest.mark.parametrize("gpus", [0, 2])
@pytest.mark.parametrize(
    ("devices", "message"),
    [
        ("0,abc", '"abc" cannot be parsed'),
        ("0,", '"" cannot be parsed'),
        ("-1", '"-1" cannot be parsed'),
        ("0,0", '"0" is a duplicate'),
        ("100", 'no such GPU "100": there are {}'),
    ],
)
def test_bad_choices_are_refused(fake, gpus, devices, message):
    fake.have(gpus)
    assert message.format(gpus) in fake.run(SWEEP, "--devices", devices, status=2).stderr
    assert message.format(gpus) in fake.run(SWEEP, devices=devices.split(","), status=2).stderr


def test_one_process_cannot_serve_two_gpus(fake):
    fake.have(2)
    assert "one GPU" in fake.run(SWEEP, "--devices", "all", "--in-process", status=2).stderr


def test_gpus_run_at_the_same_time_with_a_worker_and_a_share_of_the_cpu_each(fake):
    fake.have(3, meeting=3)
    run = fake.run(SWEEP, "--devices", "all", "--set", "rounds=2", env={"OMP_NUM_THREADS": "6"})
    assert places(run.cases) == on_each("gpu0", "gpu1", "gpu2")
    assert all(case["verified"] and case["rounds"] == 2 for case in run.cases)
    rounds = fake.events("round")
    assert len({event.pid for event in rounds}) == 6 and {event.number for event in rounds} == {2}
    assert re.findall(r"^\[(\d+)/12\] \S+ on gpu\d: ", run.stderr, re.M) == [
        str(count) for count in range(1, 13)
    ]


def test_an_idle_process_keeps_the_driver_up_only_where_workers_are_replaced(fake):
    for rounds, expected in [(1, 0), (3, 1)]:
        fake.have(1)
        fake.run(SWEEP, "--set", f"rounds={rounds}")
        workers = {event.pid for event in fake.events("open")}
        idle = {event.pid for event in fake.events("count")} - workers
        assert (len(workers), len(idle)) == (rounds, expected)
        assert not any(Path(f"/proc/{pid}").exists() for pid in workers | idle)


def test_in_turn_one_gpu_works_at_a_time_with_the_same_results(fake):
    fake.have(3)
    in_turn = fake.run(SWEEP, "--devices", "all", "--in-turn").cases
    assert [gpu for gpu, _ in groupby(event.gpu for event in fake.events("round"))] == [0, 1, 2]
    together = fake.run(SWEEP, "--devices", "all").cases
    assert places(in_turn) == places(together)
    assert [case["checksum"] for case in in_turn] == [case["checksum"] for case in together]


def test_cpu_cases_and_transfers_wait_until_they_are_alone(fake):
    fake.have(2, meeting=2)
    sweeps = [{**SWEEP, "timing": {"transfers": True}}, {**SWEEP, "backend": "all"}]
    run = fake.run(sweeps, "--devices", "all")
    alone = ["/cpu/" in line or "transfers" in line for line in re.findall(r"\] (.*)", run.stderr)]
    assert alone == [False] * 8 + [True] * 12


@pytest.mark.parametrize(
    ("fault", "status"), [("crash", "crashed"), ("hang", "timeout"), ("fell off the bus", "error")]
)
def test_a_fault_on_one_gpu_costs_one_case(fake, fault, status):
    fake.have([{}, {"fault": fault, "fault_at": 11}])
    limit = "timeout_s=2" if fault == "hang" else "timeout_s=120"
    cases = fake.run(SWEEP, "--devices", "all", "--set", limit, status=1).cases
    failed = [case for case in cases if case["status"] != "ok"]
    assert len(cases) == 8 and places(failed) == [(11, "gpu1")] and failed[0]["status"] == status


def stored(fake):
    return json.loads(fake("export", "r.h5", status=0).stdout)["cases"]


@pytest.mark.parametrize(("sign", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_several_workers_stop_together_and_resume(fake, sign, status):
    fake.have([{"fault": "hang", "fault_at": 11}, {"fault": "hang", "fault_at": 13}])
    command = ["run", fake.config(SWEEP), "-o", "r.h5", "--devices", "all"]
    with fake.start(*command) as process:
        while len(fake.events("fault")) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(sign)
        # The workers hold this pipe too, so it ends only when they have.
        process.communicate(timeout=60)
    kept = stored(fake)
    assert process.returncode == status
    assert places(kept) == [(10, "gpu0"), (10, "gpu1"), (11, "gpu1"), (12, "gpu1")]
    fake.have(2)
    fake(*command, "--resume", status=0)
    cases = stored(fake)
    assert places(cases) == on_each("gpu0", "gpu1") and all(case in cases for case in kept)
    assert len(fake.events("round")) == 4


def test_a_full_disk_stops_every_gpu_and_leaves_a_journal_that_resumes(fake):
    fake.have(3)
    config = fake.config({"plugin": "elementwise", "params": {"n": {"from": 1, "to": 20}}})
    command = ["run", config, "-o", "r.h5", "--devices", "all"]

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    with fake.start(*command, preexec_fn=limit_files) as process:
        message = process.communicate()[1]
    assert process.returncode == 2 and "File too large" in message
    assert len(stored(fake)) == len(re.findall(r"^\[\d+/60\]", message, re.M)) > 0
    fake(*command, "--resume", status=0)
    assert len(stored(fake)) == 60
