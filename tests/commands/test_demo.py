from tools import ROOT


def test_demo_prints_summary_and_reproduces_committed_files(shell, work_directory):
    words = shell("demo").words
    for passage in (
        "1 1 0.4 0.375 1",
        "AND converges in 6 epochs",
        "At step 14 the sum is exactly 0",
        "XOR never converges",
        "perceptron-sim view demo/learn_nand.vcd",
    ):
        assert passage in words

    generated = {path.name: path.read_bytes() for path in (work_directory / "demo").iterdir()}
    committed = [*(ROOT / "sim_traces").iterdir(), *(ROOT / "hdl/verilog").iterdir()]
    stale = sorted(path.name for path in committed if generated.get(path.name) != path.read_bytes())
    assert not stale, "run: python scripts/rebuild_demo_files.py"
    assert len(committed) == len(generated)


def test_user_saved_gtkwave_file_is_not_overwritten(shell, work_directory):
    layout = work_directory / "demo/learn_and.gtkw"
    layout.parent.mkdir()
    layout.write_text("[*] mine")
    assert shell("demo").status == 0
    assert layout.read_text() == "[*] mine"
