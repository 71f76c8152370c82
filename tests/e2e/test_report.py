"""bench report: the command, and its page in a browser."""

import html.parser
import json

import invented
import pytest
from browser import Browser

SIZES = [256, 512, 1024, 2048]
LATER = "2030-02-01T10:00:00Z"


def case(seconds=1e-3, params=None, **columns):
    work = {"backend": "gpu-cublas", "flops": 1e9, "bytes": 1e6, "peak_flops": 1e14}
    return {**invented.case(1, seconds, **{**work, **columns}), "params": params or {}}


def matmul(size, dtype="f32", slowdown=1, **columns):
    flops, params = 2.0 * size**3, {"m": size, "n": size, "k": size, "dtype": dtype}
    seconds = slowdown * (4e-6 + flops / 5e13)
    return case(seconds, params, flops=flops, bytes=12.0 * size**2, **columns)


def run(cases, device=None, tags=None, **columns):
    """One run on one device."""
    device = {"peak_bytes_per_s": 2e12, **(device or {})}
    return cases, {"started": "2030-01-01T10:00:00Z", **columns}, device, tags or {}


def write(path, *runs, samples=3):
    """A file of these runs; each timed case has `samples`, in three rounds."""
    listed, rows, devices, tags = zip(*runs, strict=True)
    cases = [{**row, "run": i, "device": i} for i, some in enumerate(listed) for row in some]
    properties = [
        {"run": i, "kind": "tag", "name": name, "value": value}
        for i, pairs in enumerate(tags)
        for name, value in pairs.items()
    ]
    times = [
        {"case_row": i, "round": 3 * at // samples, "time_s": row["median_s"]}
        for i, row in enumerate(cases)
        for at in range(samples if row["median_s"] > 0 else 0)
    ]
    devices = [{"run": i, **device} for i, device in enumerate(devices)]
    return invented.write(path, cases, rows, devices, properties, times)


@pytest.fixture(scope="module")
def browser():
    started = Browser()
    yield started
    started.driver.quit()


@pytest.fixture
def report(bench, browser):
    """Opens the report of files a.h5, b.h5 ..., each given as a run or a list of runs."""

    def opened(*files, **view):
        names = [f"{chr(ord('a') + index)}.h5" for index in range(len(files))]
        for name, runs in zip(names, files, strict=True):
            write(bench.folder / name, *(runs if isinstance(runs, list) else [runs]))
        bench("report", *names, "-o", "page.html", status=0)
        return browser.open(bench.folder / "page.html", **view)

    yield opened
    browser.check()


def sweep(**fields):
    return [matmul(size, **fields) for size in SIZES]


def upgrade():
    """Two runs between which one case slowed down, one sped up and one broke."""
    changed = [
        matmul(256, slowdown=1.25),
        matmul(512, slowdown=0.5),
        matmul(1024, status="wrong", message="c[0, 0] is 1, not 2"),
        matmul(2048),
    ]
    return run(sweep()), run(changed, device={"driver_version": "2.0"}, started=LATER)


def history(days=30):
    return [
        run(
            sweep(slowdown=1.2 if day > 20 else 1),
            device={"driver_version": "2.0" if day > 20 else "1.0"},
            started=f"2030-01-{day:02}T03:00:00Z",
        )
        for day in range(1, days + 1)
    ]


def sections(page):
    return page.each("section", "node.id")


def tiles(page):
    return dict(page.each(".tile", "[node.lastChild.textContent, node.firstChild.textContent]"))


def titles_of_axes(page, section):
    return page.texts(f"#{section} .axis-title")


# ---- The command ----


def test_a_real_run_gives_a_page(bench, browser):
    benchmark = {"plugin": "matmul", "backend": "cpu", "params": {"size": [8, 16, 32]}}
    result = bench.run(benchmark, "--devices", "cpu")
    bench("report", result.file, "-o", "page.html", status=0)
    page = browser.open(bench.folder / "page.html")
    assert tiles(page) == {"cases": "3", "ok": "3"}
    assert titles_of_axes(page, "rates")[0] == "m = n = k (count)"
    assert page.texts("#samples figcaption")[0].startswith(f"{len(result.cases[0]['samples_s'])} ")
    assert str(bench.folder) not in (bench.folder / "page.html").read_text()


@pytest.mark.parametrize("name", ["a.h5", "other.h5", "renamed.html", "link.html", "damaged.h5"])
def test_a_result_is_never_overwritten(bench, name):
    original = write(bench.folder / "a.h5", run(sweep())).read_bytes()
    for copy in ("other.h5", "renamed.html"):
        (bench.folder / copy).write_bytes(original)
    (bench.folder / "damaged.h5").write_bytes(original[8:])
    (bench.folder / "link.html").symlink_to("a.h5")
    before = (bench.folder / name).read_bytes()
    assert "never overwritten" in bench("report", "a.h5", "-o", name, status=2).stderr
    assert (bench.folder / name).read_bytes() == before


def test_a_page_is_replaced_or_printed(bench):
    write(bench.folder / "a.h5", run(sweep()))
    page = bench.folder / "page.html"
    page.write_text("an earlier page" * 50000)
    bench("report", "a.h5", "-o", page, status=0)
    assert page.read_text() == bench("report", "a.h5", status=0).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.h5", "absent.h5", "-o", "page.html"], "absent.h5: No such file"),
        (["a.h5", "-o", "absent/page.html"], "cannot write absent/page.html"),
        (["a.h5", "-o", "/dev/full"], "No space left"),
        (["-o", "page.html"], "usage"),
    ],
)
def test_refusals_name_their_cause(bench, arguments, cause):
    write(bench.folder / "a.h5", run(sweep()))
    assert cause in bench("report", *arguments, status=2).stderr
    assert not (bench.folder / "page.html").exists()


def test_the_page_refers_to_nothing_outside_it(bench):
    write(bench.folder / "a.h5", run(sweep()))
    attributes, parser = [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, pairs: attributes.extend(pairs)
    parser.feed(bench("report", "a.h5", status=0).stdout)
    assert not {"src", "href"} & {name for name, _ in attributes}
    assert any(value.startswith("default-src 'none'") for _, value in attributes if value)


# ---- What the page says ----


def test_one_case(report):
    page = report(run([matmul(1000)]))
    assert sections(page) == [
        "summary",
        "environment",
        "rates",
        "roofline",
        "accuracy",
        "table",
        "samples",
    ]
    [row] = page.rows("#table")
    assert (row["Time"], row["Rate"], row["Of peak"]) == ("44.00 µs", "45.5 TFLOP/s", "45%")


def test_failures_and_regressions_come_first(report):
    page = report(*upgrade())
    assert sections(page)[:3] == ["summary", "failures", "environment"]
    assert tiles(page).items() >= {"wrong": "1", "broken": "1", "slower": "1", "same": "1"}.items()
    failed, broken, slower = page.rows("#failures")
    assert (failed["Run"], failed["Why"]) == ("b.h5", "c[0, 0] is 1, not 2")
    assert (broken["Verdict"], slower["Verdict"], slower["Ratio"]) == ("broken", "slower", "1.250×")
    assert page.rows("#environment")[0] == {"What differs": "driver", "a.h5": "1.0", "b.h5": "2.0"}
    assert page.texts("#rates .legend span") == ["gpu-cublas · a.h5", "gpu-cublas · b.h5"]


def test_verdicts_are_those_of_compare(bench, browser):
    for name, each in zip(("a.h5", "b.h5"), upgrade(), strict=True):
        write(bench.folder / name, each)
    options = ("a.h5", "b.h5", "--threshold", "30")
    compared = json.loads(bench("compare", *options, "--format", "json").stdout)["cases"]
    bench("report", *options, "-o", "page.html", status=0)
    rows = browser.open(bench.folder / "page.html").rows("#ratios details:last-of-type")
    verdicts = [row["Verdict"] for row in rows]
    assert verdicts == [row["verdict"] for row in compared] == ["broken", "faster", "same", "same"]


def test_an_unbounded_interval_is_drawn_to_the_edge(report):
    noisy = {"ci_low_s": 0.0, "ci_high_s": 1.0, "rounds": 2}
    page = report(run(sweep(**noisy)), run(sweep(slowdown=2, **noisy)))
    assert {row["Verdict"] for row in page.rows("#ratios")} == {"unclear"}
    assert len(page.texts("#rates .interval")) == 2 and len(page.texts("#ratios .interval")) == 1


def test_a_file_without_cases(report):
    assert tiles(report(run([]))) == {"cases": "0"}


def test_nothing_but_failures(report):
    page = report(run(sweep(status="crashed"), complete=0))
    assert (
        "4 cases failed" in page.texts("#summary")[0]
        and "Not finished" in page.texts("#summary")[0]
    )
    assert page.texts("figure") == []


def test_files_with_nothing_in_common(report):
    page = report(run([matmul(256)]), run([matmul(512)]))
    assert tiles(page).items() >= {"missing": "1", "added": "1"}.items()
    assert "no case in common" in page.texts("#summary")[0]


def test_unverified_results_are_marked_everywhere(report):
    page = report(run([matmul(256, verified=0), *sweep()[1:]]))
    assert tiles(page) == {"cases": "4", "UNVERIFIED": "1", "ok": "3"}
    assert [row["Status"] for row in page.rows("#table")] == ["UNVERIFIED", "ok", "ok", "ok"]
    for section in ("rates", "roofline", "accuracy"):
        assert page.each(
            f"#{section} .plot .unverified", "node.getAttribute('d').split('M').length - 1"
        ) == [1]


def test_backends_of_one_file_are_compared(report):
    page = report(run(sweep() + sweep(backend="gpu-cuda", slowdown=0.5)))
    assert page.texts("#ratios h3") == ["gpu-cuda against gpu-cublas"]
    assert {(row["Verdict"], row["Ratio"]) for row in page.rows("#ratios")} == {
        ("faster", "0.500×")
    }
    assert "failures" not in sections(page)


@pytest.mark.parametrize("merged", [False, True])
def test_many_runs_give_a_trend(report, merged):
    page = report(history(25)[::-1]) if merged else report(*history(25))
    assert page.each("#trend .wide .plot .line", "node.getAttribute('d').split('L').length") == [25]
    assert page.texts("#trend .wide .guide-label") == ["driver"]
    [change] = [row for row in page.rows("#environment") if "Was" in row]
    assert (change["Started"], change["Was"], change["Is"]) == (
        "2030-01-21 03:00 UTC",
        "1.0",
        "2.0",
    )
    assert tiles(page)["slower"] == "4" and len(page.texts("#rates .plot .line")) == 2
    page.find("header summary").click()
    page.find("header input:not([checked])").click()
    assert len(page.texts("#rates .plot .line")) == 3


def test_the_fleet_section_names_slow_gpus(report):
    def node(host, slowdown=1, day=1):
        cases = [matmul(size, slowdown=slowdown) for size in SIZES]
        return run(
            cases, {"uuid": f"GPU-{host}"}, {"job": "fleet"}, host=host, started=f"2030-01-0{day}"
        )

    page = report([node("x"), node("<y>", 1.2), node("z", day=2)])
    assert "Behind the others of their model: <y> gpu0" in page.texts("#summary .warn")
    (slow,) = page.rows("#fleet > div")
    assert list(slow.values()) == ["<y>", "gpu0", "Some GPU", "GPU-<y>", "1.200×", "4 slower"]
    assert page.texts("#fleet .legend span") == ["behind", "in line"]
    page.point_at("#fleet .plot .marks")
    assert page.texts("#tooltip:not([hidden]) div")[0] == "<y> gpu0"
    assert not report(node("x")).texts("#fleet")
    lost = report([node("x"), node("y")], [node("x"), node("spare")])
    assert {row["Note"] for row in lost.rows("#failures")} == {"GPU-y has vanished"}


def test_shards_and_fleets_are_no_history(report):
    shards = report([run(sweep()[:2]), run(sweep()[2:])])
    assert "ratios" not in sections(shards) and len(shards.texts("#rates .plot .line")) == 1
    fleet = report([run(sweep(), host=host) for host in "xy"])
    assert fleet.texts("#rates .legend span") == ["gpu-cublas · x gpu0", "gpu-cublas · y gpu0"]
    anonymous = report([run(sweep(), {"uuid": ""}, host="") for _ in range(2)])
    assert anonymous.texts("#fleet") and anonymous.texts("#rates .legend span") == [
        f"gpu-cublas · run {number} gpu0" for number in range(2)
    ]


def shapes(*triples):
    return [case(params=dict(zip("mnk", triple, strict=True))) for triple in triples]


@pytest.mark.parametrize(
    ("cases", "axes"),
    [
        (sweep() + sweep(dtype="f16"), ["m = n = k (count, log scale)"]),
        (shapes(*[(m, n, 8) for m in (1, 2) for n in (10, 20, 30)]), ["n (count)"]),
        (shapes(*[(m, 3 * m, 8) for m in (10, 20, 30)]), ["m (count)"]),
        (
            shapes((1, 9, 9), (2, 9, 9), (3, 9, 9), (7, 7, 10), (7, 7, 20), (7, 7, 30)),
            ["m (count)", "k (count)"],
        ),
        ([case(tuning={"tile": tile}) for tile in (16, 32, 64)], ["tile (count)"]),
        (shapes((1, 2, 3), (1, 2, 4), (5, 6, 3), (7, 6, 9)), []),
    ],
)
def test_swept_parameters_are_found(report, cases, axes):
    page = report(run(cases))
    assert [title for title in titles_of_axes(page, "rates") if "count" in title] == axes
    marks = page.each("#rates .plot .marks", "node.getAttribute('d').split('M').length - 1")
    assert sum(marks) == len(cases)


def test_a_parameter_that_an_older_file_lacks_has_its_default(report):
    older = [case(params={"n": n}) for n in (1, 2, 3)]
    newer = [case(params={"n": n, "batch": 1}, defaults={"batch": 1}) for n in (1, 2, 3)]
    page = report(run(older), run(newer))
    assert page.each("#rates .plot", "node.querySelectorAll('.line').length") == [2]


def test_a_parameter_may_be_named_like_a_timing_mode(report):
    page = report(run([case(params={"iterations": count}) for count in (1, 2, 3)]))
    assert titles_of_axes(page, "rates")[0] == "iterations (count)"


def test_every_axis_has_a_unit(report):
    page = report(history(4) + [run(sweep(backend="cpu", rel_l2_error=0.0), started=LATER)])
    assert all(
        titles_of_axes(page, name) for name in ["rates", "roofline", "accuracy", "trend", "samples"]
    )
    assert all(title.endswith(")") for title in page.texts(".axis-title"))


@pytest.mark.parametrize(
    "text",
    [
        "</script><script>window.ran = 1</script>",
        "<!--<script>",
        "<img src=x onerror=window.ran=1>&amp; \"é'",
        "__proto__",
    ],
)
def test_users_text_stays_text(report, text):
    named = {"plugin": text, "backend": text, "tuning": {text: text}}
    cases = [
        case(params={text: 1}, **named),
        case(params={text: 2}, status="error", message=text, **named),
    ]
    files = [run(cases, device={"name": text}, tags={text: tag}, name=text) for tag in ("", text)]
    page = report(*files)
    failed = page.rows("#failures")[0]
    assert (failed["Plugin"], failed["Case"], failed["Why"]) == (text, f"{text}=2", text)
    assert page.texts("h1") == [f"{text} on {text}"]
    assert page.value("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        2,
        0,
    ]


def test_a_large_report_draws_little_at_first(report):
    cases = shapes(*[(m, n, k) for m in range(1, 26) for n in range(1, 21) for k in range(1, 21)])
    page = report(run(cases))
    assert tiles(page)["cases"] == "10,000"
    assert page.value("document.querySelectorAll('*').length") < 2000


def test_many_samples_are_thinned_and_the_page_says_so(bench, browser):
    write(bench.folder / "a.h5", run([case()]), samples=3000)
    bench("report", "a.h5", "-o", "page.html", status=0)
    page = browser.open(bench.folder / "page.html")
    assert page.texts("#samples figcaption")[0].startswith("2,000 of 3,000 samples")
    assert page.texts("#samples .legend span") == ["round 1", "round 2", "round 3"]


# ---- Using the page ----


def test_the_table_sorts_and_filters(report):
    page = report(run(sweep() + sweep(dtype="f16", slowdown=0.1) + [matmul(25, status="timeout")]))
    page.find("#table th button", "Time").click()
    assert [row["Time"] for row in page.rows("#table")][::4] == ["467.1 ns", "9.369 µs", ""]
    page.find("#table th button", "Time").click()
    page.find("#table input").send_keys("F16 matmul")
    assert [row["Case"].split()[0] for row in page.rows("#table")] == [
        f"m={size}" for size in SIZES[::-1]
    ]
    page.find("#table input").clear()
    page.find("#table input").send_keys("m=25")
    assert [row["Status"] for row in page.rows("#table")] == ["timeout"]


def test_a_point_has_a_tooltip_and_leads_to_its_samples(report):
    page = report(run(sweep() + sweep(backend="gpu-cuda", slowdown=0.2)))
    marks = "#rates .plot g:nth-of-type(2) .marks"
    page.point_at(marks)
    name = "matmul gpu-cuda m=256 n=256 k=256"
    assert page.texts("#tooltip:not([hidden]) div")[0] == name
    page.point_at(marks, click=True)
    assert page.texts("#samples h3") == [name] and page.value("location.hash") == "#case-4"


def test_an_address_names_a_case(report):
    assert report(run(sweep()), fragment="#case-2").texts("#samples h3")[0].endswith("k=1024")


def test_menus_change_the_charts(report):
    page = report(run(sweep()))
    page.find("#rates option", "time per call").click()
    assert titles_of_axes(page, "rates")[1] == "Time per call (s, log scale)"
    page.find("#rates option", "linear").click()
    assert titles_of_axes(page, "rates")[1] == "Time per call (µs)"


def test_series_differ_in_more_than_colour(report):
    page = report(run([row for name in "wxyz" for row in sweep(backend=name)]))
    for part, attribute in (("line", "stroke-dasharray"), ("marks", "d")):
        assert (
            len(set(page.each(f"#rates .legend .{part}", f"node.getAttribute('{attribute}')"))) == 4
        )


def test_themes_follow_the_system_and_paper_is_light(report):
    ink = "getComputedStyle(document.body).color"
    light = report(run(sweep())).value(ink)
    assert report(run(sweep()), theme="dark", media="print").value(ink) == light
    page = report(run(sweep()), theme="dark")
    assert page.value(ink) != light
    page.find("nav button").click()
    assert page.value(ink) == light


def test_a_narrow_page_keeps_its_text_within_it(report):
    page = report(*upgrade(), width=360)
    assert page.value("document.documentElement.scrollWidth") <= 360
    edges = "(box => [box.left, box.right])(node.getBoundingClientRect())"
    assert all(left >= 0 and right <= 360 for left, right in page.each(".plot text", edges))


def test_charts_are_redrawn_for_paper(report):
    page = report(run(sweep()))
    widths = ("#rates .plot", "node.viewBox.baseVal.width")
    on_screen = page.each(*widths)
    page.value("dispatchEvent(new Event('beforeprint'))")
    assert page.each(*widths)[0] <= 700 < on_screen[0]
    page.value("dispatchEvent(new Event('afterprint'))")
    assert page.each(*widths) == on_screen
