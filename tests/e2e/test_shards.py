"""--shard, bench merge, and results on a file system without locks."""

import json
import shutil

import h5py
import numpy as np
import pytest
from harness import compile_library

SWEEP = [
    {"plugin": "elementwise", "params": {"n": [10, 3000, 20, 500], "op": ["add", "sin"]}},
    {"plugin": "matmul", "params": {"size": [4, 32, 8]}},
]
IDENTITY = ("plugin", "backend", "params", "device", "position", "checksum", "tensors")


def listed(bench, config, *options):
    lines = bench("run", config, "--dry-run", *options, status=0).stdout.splitlines()
    return list(dict.fromkeys(line.split()[0] for line in lines))


def shards(bench, config, count, *options, name="s"):
    files = [f"{name}{i}.h5" for i in range(count)]
    for i, file in enumerate(files):
        bench("run", config, "-o", file, "--shard", f"{i}/{count}", *options, status=0)
    return files


def exported(bench, file):
    return json.loads(bench("export", file, status=0).stdout)


def identities(bench, file):
    return [[case.get(key) for key in IDENTITY] for case in exported(bench, file)["cases"]]


@pytest.mark.parametrize("count", [1, 2, 4, 13])
def test_shards_are_even_and_alike_on_every_machine(fake, count):
    config = fake.config(SWEEP)
    parts = [listed(fake, config, "--shard", f"{i}/{count}") for i in range(count)]
    assert sorted(sum(parts, [])) == sorted(listed(fake, config))
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    fake.have([{"mib": 4096, "capability": "8.0"}] * 3)
    assert listed(fake, config, "--shard", f"0/{count}", "--devices", "all") == parts[0]


def test_shards_are_even_in_cost_and_in_backends(fake):
    # Every fourth case is large, so that dealing in turn would give them all to one shard.
    sizes = [size for i in range(8) for size in (8192 + i, 10 + i, 30 + i, 50 + i)]
    config = fake.config({"plugin": "matmul", "params": {"size": sizes}})
    for i in range(4):
        assert sum("/m=81" in name for name in listed(fake, config, "--shard", f"{i}/4")) == 2
    both = {"plugin": "matmul", "backend": ["cpu", "cpu-blas"], "params": {"size": [1, 2, 3, 4]}}
    assert sum("blas" in name for name in listed(fake, fake.config(both), "--shard", "0/2")) == 2


def test_the_filter_comes_before_the_split(fake):
    config = fake.config(SWEEP)
    parts = [listed(fake, config, "--filter", "sin", "--shard", f"{i}/4") for i in range(4)]
    assert all(len(part) == 1 and "op=sin" in part[0] for part in parts)


@pytest.mark.parametrize(
    ("typed", "message"),
    [("4/4", "the last shard is 3/4"), ("0/0", "from 1 to"), ("0/10001", "from 1 to 10000")]
    + [(typed, "needs I/N") for typed in ("", "1", "/4", "-1/4", "1/4x", "1/99999999999")],
)
def test_bad_shards_are_refused(bench, typed, message):
    assert message in bench("run", "quick", f"--shard={typed}", status=2).stderr


@pytest.mark.parametrize("count", [3, 12])
def test_merged_shards_equal_the_whole_run(fake, count):
    fake.have(2)
    config, options = fake.config(SWEEP), ("--save-tensors", "--devices", "all")
    fake("run", config, "-o", "whole.h5", *options, status=0)
    files = shards(fake, config, count, *options)
    assert fake("merge", *reversed(files), "-o", "merged.h5", status=0).stderr == ""
    assert identities(fake, "merged.h5") == identities(fake, "whole.h5")
    merged = exported(fake, "merged.h5")
    assert [run["shard"] for run in merged["runs"]] == list(range(count))
    for number, file in enumerate(files):
        own = [{**case, "run": 0} for case in merged["cases"] if case["run"] == number]
        assert own == exported(fake, file)["cases"]
        run = exported(fake, file)["run"]
        devices = [{**device, "run": number} for device in run["devices"]]
        assert merged["runs"][number] == {**run, "devices": devices}


def test_a_shard_of_unsupported_cases_is_no_failure(fake):
    config = fake.config({"plugin": "elementwise", "params": {"n": [10, 10**9]}})
    statuses = [exported(fake, file)["cases"][0]["status"] for file in shards(fake, config, 2)]
    assert sorted(statuses) == ["ok", "unsupported"]


def test_merge_names_what_is_wrong(fake):
    def faults(*files):
        lines = fake("merge", *files, "-o", "merged.h5", status=2).stderr.splitlines()
        assert "--force" in lines.pop() and not (fake.folder / "merged.h5").exists()
        return [line.removeprefix("bench: ") for line in lines]

    config = fake.config(SWEEP)
    files = shards(fake, config, 6)
    assert faults(*files[:5]) == ["missing: shard 5/6"]
    assert faults("s1.h5", "s5.h5") == ["missing: shards 0,2-4 of 6"]
    for name, *options in [["again"], ["seed", "--set", "seed=2"], ["few", "--filter", "add"]]:
        fake("run", config, "-o", name, "--shard", "5/6", *options, status=0)
    assert faults(*files, "again") == ["duplicate: shard 5/6 is in s5.h5 and in again"]
    assert faults("seed", *files[:5]) == [
        "foreign: shard 5/6 in seed is of a sweep with another seed",
        "missing: shard 5/6",
    ]
    assert "in few is of a sweep with other cases" in faults(*files, "few")[0]
    fake("merge", *files, "-o", "all.h5", status=0)
    assert faults("all.h5", "s2.h5") == ["duplicate: shard 2/6 is in all.h5 and in s2.h5"]
    assert "never overwritten" in fake("merge", *files, "-o", "all.h5", status=2).stderr

    assert "0,2-4" in fake("merge", "s1.h5", "s5.h5", "-o", "part.h5", "--force", status=0).stderr
    fake("merge", "part.h5", "s0.h5", *files[2:5], "-o", "completed.h5", status=0)
    assert identities(fake, "completed.h5") == identities(fake, "all.h5")


def test_whole_sweeps_merge_into_a_history(fake):
    config = fake.config(SWEEP)
    for name in "ab":
        fake("merge", *shards(fake, config, 2, name=name), "-o", name, status=0)
    fake("merge", "a", "b", "-o", "both", status=0)
    assert identities(fake, "both") == 2 * identities(fake, "a")


def cut_off(bench, file):
    """Leaves the journal of a run that was killed before its first case ended."""
    run = exported(bench, file)["run"]
    (bench.folder / file).unlink()
    (bench.folder / f"{file}.partial").mkdir()
    variables = [{"kind": "variable", "name": x, "value": y} for x, y in run["variables"].items()]
    header = json.dumps({"run": run, "devices": run["devices"], "properties": variables})
    (bench.folder / f"{file}.partial/journal").write_text(header + "\n")


def test_an_unfinished_shard_is_named_and_resumes(fake):
    config = fake.config(SWEEP)
    files = shards(fake, config, 2)
    before = identities(fake, "s1.h5")
    cut_off(fake, "s1.h5")
    refused = fake("merge", "s0.h5", "s1.h5.partial", "-o", "merged.h5", status=2)
    assert "unfinished: shard 1/2 in s1.h5;" in refused.stderr
    resume = ("run", config, "-o", "s1.h5", "--resume", "--shard")
    assert "give other cases" in fake(*resume, "0/2", status=2).stderr
    fake(*resume, "1/2", status=0)
    assert identities(fake, "s1.h5") == before
    fake("merge", *files, "-o", "merged.h5", status=0)


WITHOUT_LOCKS = """
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>
static int refuse(int code) { errno = code; return -1; }
int flock(int file, int operation) { return refuse(CODE); }
int lockf(int file, int command, off_t length) { return refuse(CODE); }
int fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    if (command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK)
        return refuse(CODE);
    return syscall(SYS_fcntl, file, command, va_arg(rest, long));
}
int fcntl64(int, int, ...) __attribute__((alias("fcntl")));
int renameat2(int a, const char *from, int b, const char *to, unsigned flags) {
    return flags ? refuse(EINVAL) : syscall(SYS_renameat2, a, from, b, to, 0);
}
#if !LINKS
int link(const char *from, const char *to) { return refuse(EPERM); }
#endif
"""


@pytest.mark.parametrize(("code", "links"), [("ENOLCK", 1), ("ENOSYS", 0)])
def test_a_file_system_without_locks(fake, code, links):
    shim = fake.folder / "shim/no-locks.so"
    compile_library(shim, WITHOUT_LOCKS, "-D_GNU_SOURCE", f"-DCODE={code}", f"-DLINKS={links}")
    fake.environment["LD_PRELOAD"] = str(shim)
    # A sanitizer's runtime would otherwise insist on being loaded first.
    fake.environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    config = fake.config(SWEEP)
    files = shards(fake, config, 2, "--save-tensors")
    cut_off(fake, "s1.h5")
    again = ("run", config, "-o", "s1.h5", "--shard", "1/2", "--save-tensors")
    assert "--resume" in fake(*again, status=2).stderr
    assert "has no locks" in fake(*again, "--resume", status=0).stderr
    fake("merge", *files, "-o", "merged.h5", status=0)
    fake("compare", "merged.h5", "merged.h5", status=0)
    fake("report", "merged.h5", "-o", "page.html", status=0)
    shutil.rmtree(shim.parent)
    left = {path.name for path in fake.folder.iterdir()}
    assert left == {config.name, *files, "merged.h5", "page.html"}
    with h5py.File(fake.folder / "merged.h5") as file:
        assert np.array_equal(file["cases"]["position"], range(11))


def test_shards_that_check_other_expectations_are_foreign(bench):
    plain = {"plugin": "third", "backend": "right", "params": {"n": 1}, "inputs": {"x": [3]}}
    for index, benchmark in enumerate([plain, {**plain, "expected": {"y": [1]}}]):
        options = ("-o", f"{index}.h5", "--shard", f"{index}/2", *bench.more_plugins)
        bench("run", bench.config(benchmark), *options, status=0)
    assert "foreign" in bench("merge", "0.h5", "1.h5", "-o", "all.h5").stderr
