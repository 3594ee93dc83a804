"""The HTML report, as headless Chromium shows it."""
import html
import json
import os
import re
import shutil
import subprocess

import pytest

HOSTILE = "</pre></script><img src=x onerror=alert(1)><!-- &amp; \"' */ ??/"
# The example convolution, with faults added. Given $SAY, it prints that and fails with it.
PLUGIN = r"""
#include <stdlib.h>
#define FIXED
#define tilediff_run run_correctly
#include "../../docs/examples/tail_fault.c"
#undef tilediff_run
TD_EXPORT td_status tilediff_run(const td_call *call) {
    if (getenv("SAY")) {
        fprintf(stderr, "%s\n", getenv("SAY"));
        return td_reply(call, TD_FAILED, getenv("SAY"));
    }
    const DLTensor *y = td_tensor(call, "y");
    float *first = y->data, *last = first + y->shape[0] * y->strides[0] - 1, poison = *last;
    td_status status = run_correctly(call);
    first[0] = __builtin_inff();
    first[1] += 1000;
    *last = poison;
    return status;
}
"""
# Runs in a page that holds each report in a frame, and leaves what it saw in its own body.
PROBE = """
const look = frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const texts = selector => all(selector).map(element => element.textContent.trim());
  const style = element => frame.contentWindow.getComputedStyle(element);
  return {
    verdict: texts("h1")[0], text: page.body.textContent, never: texts(".never"),
    fields: Object.fromEntries(all("pre").map(pre => [pre.className, pre.textContent])),
    tags: all("*").map(element => element.localName), axes: texts(".axis"),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    colours: [style(page.body).color, style(page.body).backgroundColor],
    legend: all(".legend span").map(key => [style(key.firstChild).fill, key.textContent]),
    maps: all("svg").map(svg => ({
      width: svg.getBoundingClientRect().width,
      cells: [...svg.children].map(cell => [cell.getBBox().x, cell.getBBox().y, style(cell).fill])
    })),
    histogram: texts(".histograms td:last-child").map(Number)};
};
onload = () => document.body.textContent =
  JSON.stringify([...document.querySelectorAll("iframe")].map(look));
"""


@pytest.fixture(scope="module")
def campaigns(build_dir, compile_plugin, tmp_path_factory):
    """For each campaign's name, its JSON report."""
    folder = tmp_path_factory.mktemp("campaigns")
    spoilt = compile_plugin(PLUGIN)
    named = shutil.copy(spoilt, folder / "<b>'&lt;.so")

    def fuzz(out, *arguments, **variables):
        result = subprocess.run(
            [build_dir / "tilediff", "fuzz", "--json", "--out", folder / out, *arguments],
            capture_output=True, env={**os.environ, **variables}, timeout=300)
        return json.loads(result.stdout)

    shape = ["batch=1", "out_channels=3", "groups=1", "out.h=2", "out.w=100", "fill=exact"]
    return {
        "clean": fuzz("clean", "conv2d", "--cases", "60", "--only", "dtype=f32,bf16"),
        "spoilt": fuzz("spoilt", "--target", spoilt, "--fail-fast",
                       *(f"--assume={word}" for word in shape[:-1]), "--only", shape[-1]),
        "hostile": fuzz("<i>\"&", "--target", named, "--fail-fast", SAY=HOSTILE + "\x1b\udcff é")}


@pytest.fixture(scope="module")
def seen(campaigns, tmp_path_factory):
    """For each campaign's name and for light and dark, its page in a window of 360 pixels."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    assert browser, "chromium is not on PATH; see ci/setup"
    folder = tmp_path_factory.mktemp("browser")
    views = [(name, scheme) for name in campaigns for scheme in ("light", "dark")]
    for name, report in campaigns.items():
        shutil.copy(report["report"], folder / f"{name}.html")
    (folder / "probe.html").write_text(f"<!doctype html><script>{PROBE}</script>" + "".join(
        f'<iframe src={name}.html width=360 style="color-scheme:{scheme}"></iframe>'
        for name, scheme in views))
    result = subprocess.run(
        [browser, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--allow-file-access-from-files", f"--user-data-dir={folder / 'profile'}",
         *(["--no-sandbox"] if os.geteuid() == 0 else []),
         "--dump-dom", (folder / "probe.html").as_uri()],
        capture_output=True, encoding="utf-8", timeout=300)
    body = re.search(r"<body>(\[.*)</body>", result.stdout, re.DOTALL)
    assert body, result.stdout + result.stderr
    return dict(zip(views, json.loads(html.unescape(body[1]))))


def test_a_clean_campaign_shows_what_it_exercised(seen, campaigns):
    page = seen["clean", "light"]
    assert page["verdict"] == "No findings"
    assert {"f16 never", "conv3d never"} <= set(page["never"]) and "f32 never" not in page["never"]
    bins = campaigns["clean"]["coverage"]["conv2d"]["error_histogram"]
    assert page["histogram"] == bins["f32"] + bins["bf16"]
    assert sum(page["histogram"]) == campaigns["clean"]["cases"] and any(bins["bf16"][1:])


def test_a_finding_shows_its_words_and_where_it_fails(seen, campaigns):
    page, [finding] = seen["spoilt", "light"], campaigns["spoilt"]["findings"]
    assert page["verdict"] == "1 finding"
    for label, key in [("message", "message"), ("case", "words"), ("reproduce", "reproduce"),
                       ("pattern", "pattern"), ("matters", "matters")]:
        assert page["fields"].get(label, "") == finding[key]
    assert page["axes"][:2] == ["↓ image, output channel", "→ row, column (worst of 3 in a cell)"]
    meaning = dict(page["legend"])
    assert len(meaning) == 8
    cells = [[(x, y, meaning[fill]) for x, y, fill in each["cells"]] for each in page["maps"]]
    # The wrong second element shares its cell with the infinite first one.
    assert cells == 2 * [[(0, 0, "non-finite"), (66, 2, "unwritten")],
                         [(0, 0, "non-finite"), (49, 1, "unwritten")]]
    assert all(each["width"] > 200 for each in page["maps"])


def test_hostile_text_stays_text(seen, campaigns):
    page, report = seen["hostile", "light"], campaigns["hostile"]
    assert HOSTILE in page["fields"]["message"] and HOSTILE + r"\x1b" in page["fields"]["printed"]
    assert "é" in page["fields"]["printed"] and report["target"] in page["text"]
    assert page["fields"]["reproduce"] == report["findings"][0]["reproduce"]
    assert not {"img", "script", "link", "a"} & set(page["tags"])


def test_every_page_fits_a_narrow_window_in_light_and_dark(seen):
    for (name, scheme), page in seen.items():
        ink, paper = (sum(map(int, re.findall(r"\d+", colour))) for colour in page["colours"])
        assert (paper - ink if scheme == "light" else ink - paper) > 500, (name, scheme)
        assert not page["overflows"], name


def test_merged_findings_get_a_page(report, campaigns, tmp_path):
    case = campaigns["hostile"]["findings"][0]["case"]
    page = (tmp_path / report(0, "corpus", "merge", case, "--out", "all")["report"]).read_text()
    assert "1 finding" in page and "<img" not in page and HOSTILE in html.unescape(page)


def test_known_failures_stand_on_a_page_without_findings(report, faulty, tmp_path):
    (tmp_path / "known").write_text("op=conv2d out_channels=5..:8 # <b>the tail</b>")
    result = report(0, "fuzz", "--target", faulty("SKIP"), "--cases", 20, "--known", "known")
    page = (tmp_path / result["report"]).read_text()
    assert "<b>the tail" not in page and "<b>the tail</b>" in html.unescape(page)


def test_the_summary_comes_even_if_the_page_cannot(tilediff, tmp_path):
    (tmp_path / "out/report.html").mkdir(parents=True)
    result = tilediff("fuzz", "conv2d", "--cases", 1, "--out", "out")
    assert result.returncode == 2 and "report.html" in result.stderr
    assert "no findings" in result.stdout
