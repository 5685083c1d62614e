"""The whole ``train`` command on a large CSV file, beside a pandas and scikit-learn script.

Each reads the file, shuffles the rows once, standardises them, learns for ten epochs and scores the
result, in a process of its own. The command also runs both references. The script has its fastest
settings: Arrow's parser, scaling in place, and no new shuffle in each epoch. Both load compiled
bytecode, as after ``pip install``. The fastest of a few runs is shown.

Run: python benchmarks/train_command.py (needs the ``bench`` extra, Linux, and 400 MB of disk).
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS = (100_000, 1_000_000)
COLUMNS = 32
EPOCHS = 10
RUNS = 5
BLOCK_ROWS = 10_000

PEER = f"""
import json, sys
import numpy, pandas
from sklearn.linear_model import Perceptron
from sklearn.preprocessing import StandardScaler

table = pandas.read_csv(sys.argv[1], engine="pyarrow")
order = numpy.random.default_rng(0).permutation(len(table))
y = table.pop("fault").to_numpy()[order]
X = numpy.ascontiguousarray(table).take(order, axis=0)
del table
X = StandardScaler(copy=False).fit_transform(X)
model = Perceptron(max_iter={EPOCHS}, tol=None, shuffle=False).fit(X, y)
print(json.dumps({{"accuracy": model.score(X, y)}}))
"""
PROGRAMS = {
    "perceptron-sim train": ["-m", "perceptron_sim", "train", f"--epochs={EPOCHS}", "--json"],
    "pandas and scikit-learn": ["-c", PEER],
}


def write_table(path: Path, rows: int) -> None:
    """Noisy labels, so that every epoch is run."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=COLUMNS)
    with path.open("w") as file:
        print(*(f"sensor{index}" for index in range(COLUMNS)), "fault", sep=",", file=file)
        for _ in range(rows // BLOCK_ROWS):
            X = rng.normal(size=(BLOCK_ROWS, COLUMNS))
            y = X @ weights + rng.normal(size=BLOCK_ROWS) > 0
            np.savetxt(file, np.c_[X, y], ["%.6f"] * COLUMNS + ["%d"], ",")


def measure_process(arguments: list[str]) -> tuple[float, float, float, float]:
    """Wall and processor seconds, peak memory in MiB, and the accuracy that was printed."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        output_text = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall_seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"the run failed with status {os.waitstatus_to_exitcode(status)}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return wall_seconds, cpu_seconds, usage.ru_maxrss / 1024, json.loads(output_text)["accuracy"]


def main() -> None:
    print("| rows | program | wall, s | processor, s | peak memory, MiB | accuracy |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as directory:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = (
            directory  # the first run of each program fills the cache
        )
        path = Path(directory, "sensors.csv")
        for rows in ROWS:
            write_table(path, rows)
            # Interleaving exposes both programs to the same background load.
            rounds = [
                [measure_process([*arguments, str(path)]) for arguments in PROGRAMS.values()]
                for _ in range(RUNS)
            ]
            for name, runs in zip(PROGRAMS, zip(*rounds, strict=True), strict=True):
                wall_seconds, cpu_seconds, memory, accuracy = min(runs)
                figures = f"{wall_seconds:.2f} | {cpu_seconds:.2f} | {memory:,.0f} | {accuracy:.1%}"
                print(f"| {rows:,} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
