"""Measures the agreement and the area of a raw-input circuit for six 12-bit sensors.

Run: python benchmarks/raw_inputs.py (needs the ``fpga`` extra).
"""

from pathlib import Path

import numpy as np

from perceptron_sim import predict, synth, train

TABLE = Path(__file__).parents[1] / "tests/cases/tables/adc.csv"
ROW_COUNT = 20_000


def main() -> None:
    result, rng = train(TABLE), np.random.default_rng(0)
    inputs = result.classifier.encoding.inputs
    centres, scales = np.array([(column.centre, column.scale) for column in inputs]).T
    table_rows = np.loadtxt(TABLE, delimiter=",", skiprows=1, usecols=range(6))
    faulty_rows = rng.choice(table_rows, ROW_COUNT)
    faulty_columns = rng.integers(0, 6, ROW_COUNT)
    faulty_rows[np.arange(ROW_COUNT), faulty_columns] = rng.integers(0, 4096, ROW_COUNT)
    row_sets = {
        "the table's rows": table_rows,
        "rows with one sensor anywhere in its range": faulty_rows,
        "rows with every sensor anywhere in its range": rng.integers(0, 4096, (ROW_COUNT, 6)),
    }
    for label, rows in row_sets.items():
        expected = (rows - centres) / scales @ result.model.weights + result.model.bias > 0
        agreement = np.mean(predict(result, rows, input_format="u12").outputs == expected)
        print(f"Agreement with the float model on {label}: {agreement:.2%}")
    size = synth(result, input_format="u12", target="ice40-hx8k")
    print(f"iCE40 HX8K: {size.luts} LUTs, {size.logic_cells} cells, {size.fmax_mhz:.0f} MHz")


if __name__ == "__main__":
    main()
