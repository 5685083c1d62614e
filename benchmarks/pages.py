"""The size, load time and key latency of the pages of a million-cycle run.

Usage:
    python benchmarks/pages.py

Requires Chromium with chromedriver, and Firefox.
"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np

from perceptron_sim import train, view

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from browsers import launch_browser

BROWSERS = ("chromium", "firefox")
KEYS = ("Right", "m", "e", "End", "Left", "0", "Left", "+", "p", "Home")
VIEWER_KEYS = ("f", "End", "Shift+F", "b", "Home", "k", "k", "Down", "Shift+Down", "Up", "Up")
# The first lane is the clock, which has the most changes and no X, so a search scans all of it.
ABSENT_VALUE = "X"
# Measures from the keydown event until the next frame is drawn.
KEY_LATENCY_SCRIPT = """addEventListener("keydown", ({ key }) => {
    if (key === "Shift") return;
    const start = performance.now();
    window.latency = null;
    requestAnimationFrame(() => setTimeout(() => (window.latency = performance.now() - start)));
}, true)"""


def write_noise_report(input_count, path):
    """Train on random labels, so that nearly every sample updates every weight."""
    rng = np.random.default_rng(0)
    train(rng.normal(size=(1000, input_count)), rng.random(1000) > 0.5, epochs=1000, report=path)


def write_waveform_page(path):
    train("xor", epochs=250_000, vcd="xor.vcd")
    view("xor.vcd", output=path)


PAGES = {
    "Report on XOR": lambda path: train("xor", epochs=250_000, report=path),
    "Report on noise, 2 inputs": lambda path: write_noise_report(2, path),
    "Report on noise, 8 inputs": lambda path: write_noise_report(8, path),
    "`view -o` of XOR's VCD": write_waveform_page,
}


def measure_page(tab, path):
    """Return the page's load time in seconds, and its highest key latency in milliseconds."""
    start_time = perf_counter()
    tab.open(path)
    load_seconds, latencies_ms = perf_counter() - start_time, []
    if notes := tab.get_texts("#notes li"):
        sys.exit(f"{path.name} is incomplete: {notes}")
    tab.evaluate(KEY_LATENCY_SCRIPT)
    tab.evaluate(f"$('#search').value = {ABSENT_VALUE!r}")
    for selector, keys in (("h1", KEYS), ("#lanes details:last-child", KEYS + VIEWER_KEYS)):
        tab.evaluate(f"$('{selector}').scrollIntoView()")
        for key in keys:
            sleep(0.1)
            tab.press_keys(key)
            tab.wait_until("window.latency !== null")
            latencies_ms.append(tab.evaluate("window.latency"))
    return f"{load_seconds:.1f} s, {max(latencies_ms):.0f} ms"


if __name__ == "__main__":
    with TemporaryDirectory() as directory, chdir(directory):
        rows = {}
        for index, (name, write_page) in enumerate(PAGES.items()):
            write_page(path := Path(directory, f"{index}.html"))
            rows[path] = [name, f"{path.stat().st_size / 1e6:.2f} MB"]
        for browser in BROWSERS:
            (profile := Path(directory, browser)).mkdir()
            with launch_browser(browser, profile) as tab:
                for path, row in rows.items():
                    row.append(measure_page(tab, path))
    print("| a million cycles | size | Chromium: opening, slowest key | Firefox |")
    print("| --- | --- | --- | --- |")
    for row in rows.values():
        print(f"| {' | '.join(row)} |")
