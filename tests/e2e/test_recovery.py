"""What survives a run that is cut off, and how it continues."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from harness import TEST_PLUGINS, compile_library

NAMED_BACKEND = """
#include <bench/plugin.h>
static bench_status run(bench_case *c, const bench_buffers *b) {
    for (int64_t i = 0; i < c->tensors[0]->count; i++)
        ((float *)b->data[1])[i] = ((float *)b->data[0])[i] / 3;
    return BENCH_OK;
}
static const bench_backend backends[] = {{"%s", "third", .run = run}, BENCH_END};
BENCH_PLUGIN(.backends = backends)
"""


def third(backend="right", **params):
    return {"plugin": "third", "backend": backend, "params": params}


SWEEP = {**third("slow", n={"from": 1, "to": 30}), "timing": {"rounds": 2}}


def start(bench, config, *options, **popen):
    return bench.start("run", config, "-o", "r.h5", *bench.more_plugins, *options, **popen)


def stored_cases(bench):
    return json.loads(bench("export", "r.h5", status=0).stdout)["cases"]


def check_resumes(bench, config, kept):
    bench("run", config, "-o", "r.h5", "--plugin-dir", TEST_PLUGINS, "--resume", status=0)
    cases = stored_cases(bench)
    assert [case["params"]["n"] for case in cases] == list(range(1, 31))
    assert all(case["rounds"] == 2 for case in cases)
    assert all(case in cases for case in kept if case["rounds"] == 2)
    assert not (bench.folder / "r.h5.partial").exists()


def workers_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize(
    ("sign", "status"),
    [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGHUP, 130)],
)
def test_a_run_that_is_cut_off_keeps_its_cases_and_resumes(bench, sign, status):
    config = bench.config(SWEEP)
    with start(bench, config) as process:
        reported = [process.stderr.readline() for _ in range(3)]
        process.send_signal(signal.SIGSTOP)
        assert len(stored_cases(bench)) == 30
        assert (
            "--resume"
            in bench("run", config, "-o", "r.h5", "--plugin-dir", TEST_PLUGINS, status=2).stderr
        )
        process.send_signal(sign)
        process.send_signal(signal.SIGCONT)
    assert process.returncode == status and reported[2].startswith("[3/30]")
    if sign != signal.SIGKILL:
        with h5py.File(bench.folder / "r.h5") as file:
            assert not file["runs"][0]["complete"]
    kept = stored_cases(bench)
    assert [case["rounds"] for case in kept[:3]] == [2, 2, 2]
    changed = bench(
        "run",
        config,
        "-o",
        "r.h5",
        "--plugin-dir",
        TEST_PLUGINS,
        "--resume",
        "--set",
        "seed=2",
        status=2,
    )
    assert "seed 2" in changed.stderr
    check_resumes(bench, config, kept)


def kill_after(bench, config, seconds):
    """The times that a run reported before it was killed, by n, and whether it ended by itself."""
    with start(bench, config, "--resume") as process:
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.kill()
        # This ends only when the workers, which share the pipe, are gone too.
        lines = process.stderr.read()
    assert process.returncode in (0, -9), lines
    found = re.findall(r"n=(\d+): ([\d.]+) ms", lines)
    return {int(n): float(shown) / 1e3 for n, shown in found}, process.returncode == 0


def test_200_kills_at_random_moments_lose_and_repeat_nothing(bench):
    config = bench.config({**third("slow", n={"from": 1, "to": 4}), "timing": {"rounds": 2}})
    began = time.monotonic()
    kill_after(bench, config, 600)
    whole_run_s, moments, kills, reported = time.monotonic() - began, random.Random(1), 0, {}
    (bench.folder / "r.h5").unlink()
    while kills < 200:
        fresh, ended = kill_after(bench, config, moments.uniform(0, 1.1 * whole_run_s))
        kills += not ended
        assert not fresh.keys() & reported.keys()
        reported |= fresh
        if reported or ended:
            assert bench("show", "r.h5", status=0).stdout.count(" ok") >= len(reported)
            stored = {case["params"]["n"]: case for case in stored_cases(bench)}
            for n, seconds in reported.items():
                assert stored[n]["median_s"] == pytest.approx(seconds, rel=1e-3)
        if ended:
            assert [(n, case["rounds"]) for n, case in stored.items()] == [
                (n, 2) for n in (1, 2, 3, 4)
            ]
            assert not (bench.folder / "r.h5.partial" / "journal").exists()
            (bench.folder / "r.h5").unlink()
            reported = {}


def interrupt(bench, config, **popen):
    with start(bench, config, **popen) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == 130


def test_an_interrupt_does_not_wait_for_a_hanging_kernel(bench):
    interrupt(bench, bench.config(third(["right", "hangs"])))
    assert [case["status"] for case in stored_cases(bench)] == ["ok"]


def test_two_plugin_files_of_one_name_do_not_prevent_resuming(bench):
    options = []
    for name in ("first", "second"):
        compile_library(bench.folder / name / "same.so", NAMED_BACKEND % name)
        options += ["--plugin-dir", name]
    config = bench.config(third(["first", "second"]))
    for _ in range(2):
        bench("run", config, "-o", "r.h5", "--resume", *bench.more_plugins, *options, status=0)


def test_resuming_names_what_changed(bench):
    both = third(["right", "hangs"], n=7)
    config = bench.config(both, comment="first")
    interrupt(bench, config)

    def refusal(config, *options, env=None):
        command = ("run", config, "-o", "r.h5", "--plugin-dir", TEST_PLUGINS, "--resume")
        return bench(*command, *options, status=2, env=env).stderr

    other = bench.config({**both, "params": {"n": 8}}, comment="second")
    assert "benchmarks[0].params.n was 7 and is now 8" in refusal(other)
    assert "seed was absent and is now 2" in refusal(bench.config(both, seed=2))
    assert "give other cases" in refusal(config, "--set", "rounds=2")
    assert "NVIDIA_TF32_OVERRIDE was not set" in refusal(config, env={"NVIDIA_TF32_OVERRIDE": "0"})
    assert len(stored_cases(bench)) == 1


def test_a_second_run_cannot_take_a_file_that_is_being_written(bench):
    config = bench.config(third(["right", "hangs"]))
    command = ("run", config, "-o", "r.h5", "--plugin-dir", TEST_PLUGINS)
    with start(bench, config) as process:
        process.stderr.readline()
        refusals = [bench(*command, *more).stderr for more in ([], ["--resume"])]
        process.terminate()
    assert "is going on" in refusals[0] and "another run is writing" in refusals[1]
    assert len(stored_cases(bench)) == 1


def test_no_worker_outlives_a_killed_supervisor(bench):
    with start(bench, bench.config(third(["right", "hangs"]))) as process:
        process.stderr.readline()
        workers = workers_of(process)
        process.kill()
        assert process.stderr.read() == ""
    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert workers and not any(map(is_running, workers))


def run_out_of_room(bench, config, size, *options):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    with start(bench, config, *options, preexec_fn=limit_files) as process:
        message = process.communicate()[1]
    assert process.returncode == 2 and "File too large" in message and "HDF5" not in message, (
        message
    )
    assert not (bench.folder / "r.h5").exists()
    return message


def test_a_full_disk_keeps_the_cases_so_far(bench):
    config = bench.config(SWEEP)
    assert "--resume" in run_out_of_room(bench, config, 20000)
    check_resumes(bench, config, stored_cases(bench))


@pytest.mark.parametrize("share", [0, 0.1, 0.7, 0.85, 0.98])
def test_a_disk_that_fills_at_the_start_or_the_end_damages_nothing(bench, share):
    size = bench.run(third(n=3)).file.stat().st_size
    config = bench.config(third(n=3))
    run_out_of_room(bench, config, int(share * size))
    bench("run", config, "-o", "r.h5", "--plugin-dir", TEST_PLUGINS, "--resume", status=0)
    assert [case["status"] for case in stored_cases(bench)] == ["ok"]


@pytest.mark.parametrize("streams", [(0,), (1,), (2,), (0, 1, 2)])
def test_closed_standard_streams_cost_no_result(bench, streams):
    def close():
        for stream in streams:
            os.close(stream)

    with start(bench, bench.config(third(["prints", "right"])), preexec_fn=close) as process:
        process.communicate()
    assert [case["status"] for case in stored_cases(bench)] == ["ok", "ok"]


def test_a_closed_pipe_costs_no_result(bench):
    with start(bench, bench.config(third())) as process:
        process.stdout.close()
        assert "cannot write to standard output" in process.stderr.read()
    assert stored_cases(bench)[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"driver": 13010}, "driver_version was '580.1' and is now '580.11'"),
        ({"gpus": [{"capability": "8.0"}]}, "was '9.0'"),
    ],
)
def test_resuming_on_another_gpu_or_driver_is_refused(fake, machine, cause):
    config = fake.config({"plugin": "elementwise", "params": {"n": 10}})
    fake("run", config, "-o", "r.h5", status=0)
    fake.have(**{"gpus": 1, **machine})
    assert cause in fake("run", config, "-o", "r.h5", "--resume", status=2).stderr
