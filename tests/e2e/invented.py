"""Result files with chosen contents, written from docs/format.md alone."""

import json

import h5py
import numpy as np

STUDENT_95 = [np.nan, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306]

RUN = {"name": "invented", "host": "node", "seed": 1, "complete": 1}
DEVICE = {"run": 0, "label": "gpu0", "name": "Some GPU", "uuid": "GPU-0", "driver_version": "1.0"}
CASE = {
    "run": 0,
    "device": 0,
    "plugin": "matmul",
    "revision": 1,
    "backend": "gpu-cuda",
    "params": {},
    "tuning": {},
    "defaults": {},
    "inputs": "normal",
    "cache": "cold",
    "load": "burst",
    "status": "ok",
    "message": "",
    "verified": 1,
    "rel_l2_error": 1e-7,
    "checksum": "0",
    "transfers": 0,
    "iterations": 0,
    "method": "graph",
}


def timing(rounds):
    """The columns that `bench run` derives from the medians of a case's rounds."""
    count, middle = len(rounds), np.median(rounds)
    median = float(np.minimum(np.maximum(rounds, 0.99 * middle), 1.01 * middle).mean())
    half = 0.0
    if count > 1:
        deviation = np.std(rounds, ddof=1)
        widening = 1.16 if count > 2 and deviation > 0.02 * median else 1
        half = STUDENT_95[count - 1] * deviation * widening / count**0.5
    return {
        "rounds": count,
        "round_ratios": " ".join(f"{x / median:.5g}" for x in rounds),
        "median_s": median,
        "ci_low_s": max(median - half, 0.0),
        "ci_high_s": median + half,
    }


def case(n, seconds=1e-3, spread=1e-3, **columns):
    rounds = [seconds * (1 - spread), seconds, seconds * (1 + spread)]
    if columns.get("status", "ok") != "ok":
        rounds, columns = [np.nan], {"verified": 0, **columns}
    return {"params": {"n": n}, **timing(rounds), **columns}


def stored(value):
    if isinstance(value, dict):
        value = json.dumps(value, separators=(",", ":"))
    return value.encode() if isinstance(value, str) else value


def table(rows, usual):
    rows = [{**usual, **row} for row in rows]
    names = list(rows[0] if rows else usual)
    columns = [np.array([stored(row[name]) for row in rows or [usual]]) for name in names]
    types = [
        h5py.string_dtype("utf-8", column.itemsize) if column.dtype.kind == "S" else column.dtype
        for column in columns
    ]
    return np.rec.fromarrays(columns, dtype=list(zip(names, types, strict=True)))[: len(rows)]


def write(path, cases, runs=({},), devices=({},), properties=(), samples=(), figures=()):
    with h5py.File(path, "w") as file:
        file.attrs["format_version"] = 1
        file["runs"] = table(runs, RUN)
        file["devices"] = table(devices, DEVICE)
        file["cases"] = table(cases, CASE)
        file["properties"] = table(properties, {"run": 0, "kind": "", "name": "", "value": ""})
        file["samples"] = table(samples, {"case_row": 0, "round": 0, "time_s": 0.0})
        file["figures"] = table(figures, {"case_row": 0, "name": "", "text": ""})
        file["tensors"] = table([], {"case_row": 0})
    return path
