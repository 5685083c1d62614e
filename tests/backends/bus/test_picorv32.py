from runpy import run_path

from tools import ROOT, needs


@needs("iverilog", "riscv64-unknown-elf-gcc")
def test_picorv32_trains_iris_through_driver(tmp_path, capsys):
    main = run_path(ROOT / "examples/picorv32/run.py")["main"]
    main(["--epochs", "1", "--output", str(tmp_path)])
    *_, correct_line, _, verdict = capsys.readouterr().out.splitlines()
    assert "equals the integer model's" in verdict
    assert int(correct_line.removeprefix("right: ")) > 100
