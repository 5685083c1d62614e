"""Output files under shell redirection, broken pipes, full disks and signals."""

import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from perceptron_sim.support.output_files import OutputTransaction, defer_output_commits
from perceptron_sim.support.text_formatting import replace_with_ascii

PROGRAM = f"exec {sys.executable} -m perceptron_sim"


def run_in_shell(line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
    return subprocess.run(f"{PROGRAM} {line}", shell=True, encoding="cp1252", **options)


def list_temporary_files(directory):
    return list(directory.glob(".*.part"))


def test_output_to_stdout_appends_only_the_file_contents(work_directory):
    (work_directory / "rows.csv").write_text("x1,x2\n1,1\n0,1\n")
    (work_directory / "all.csv").write_text("earlier\n")
    run = run_in_shell("predict and rows.csv -o /dev/stdout >> all.csv")
    earlier, _, *rows = (work_directory / "all.csv").read_text().splitlines()
    assert (run.returncode, earlier, rows) == (0, "earlier", ["1,1,1", "0,1,0"])
    assert "2 rows" in run.stderr


def test_file_descriptor_target_is_appended_to_only_on_success(work_directory):
    with (work_directory / "log").open("a") as log:
        (work_directory / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        for word in ("one ", "two"):
            with OutputTransaction() as files:
                files.write_text("link", word)
        with pytest.raises(KeyError), OutputTransaction() as files:
            files.write_text("link", "three")
            raise KeyError
    assert (work_directory / "log").read_text() == "one two"


def test_print_failure_rolls_back_output_files(work_directory):
    (work_directory / "m.json").write_text("old")
    run = run_in_shell("gate and -o m.json > /dev/full")
    assert run.stderr == "error: cannot print the result: No space left on device\n"
    assert (
        run.returncode,
        (work_directory / "m.json").read_text(),
        list_temporary_files(work_directory),
    ) == (
        2,
        "old",
        [],
    )


@pytest.mark.parametrize("line", ["> /dev/full", "gate missing.net 2> /dev/full"])
def test_unwritable_message_exits_with_status_2(line):
    run = run_in_shell(line)
    assert (run.returncode, "Traceback" in run.stderr) == (2, False)


def test_exit_handlers_of_libraries_run():
    script = (
        "import multiprocessing; lock = multiprocessing.get_context('spawn').Lock(); "
        "from perceptron_sim.cli import main; main()"
    )
    run = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, timeout=120)
    assert (run.returncode, run.stderr) == (0, b"")  # a leaked semaphore would print a warning


def test_broken_pipe_still_commits_output_files(work_directory):
    reader, writer = os.pipe()
    os.close(reader)
    run = run_in_shell("gate and -o m.json", stdout=writer)
    os.close(writer)
    assert (run.returncode, run.stderr, (work_directory / "m.json").exists()) == (0, "", True)


def test_only_the_outermost_transaction_is_deferred(work_directory):
    with defer_output_commits():
        with OutputTransaction() as files:
            with OutputTransaction() as scratch:
                scratch.write_text("inner", "text")
            files.write_text("outer", (work_directory / "inner").read_text())
        assert not (work_directory / "outer").exists()
    assert (work_directory / "outer").read_text() == "text"


def test_closed_stdout_is_rejected(work_directory):
    run = run_in_shell("gate and -o m.json >&-")
    assert (run.returncode, run.stderr.count("\n"), (work_directory / "m.json").exists()) == (
        2,
        1,
        False,
    )
    assert "standard output is closed" in run.stderr


@pytest.mark.parametrize("target", ["loop", "loop/m.json"])
def test_symlink_loop_is_reported(shell, work_directory, target):
    (work_directory / "loop").symlink_to("loop")
    run = shell(f"gate and -o {target}")
    assert run.err == f"error: cannot write {target}: Too many levels of symbolic links\n"
    assert (run.status, (work_directory / "loop").is_symlink()) == (2, True)


@pytest.mark.parametrize(("trap", "status"), [("", 128 + signal.SIGHUP), ("trap '' HUP;", 143)])
def test_sighup_removes_temporary_files_unless_ignored(work_directory, trap, status):
    os.mkfifo("unread.vcd")  # opening it blocks, as there is no reader
    line = f"{trap} {PROGRAM} demo -o . --report unread.vcd"
    restore_default_handler = partial(
        signal.signal, signal.SIGHUP, signal.SIG_DFL
    )  # the tests may run under nohup
    with subprocess.Popen(line, shell=True, preexec_fn=restore_default_handler) as process:
        try:
            deadline = time.monotonic() + 120
            while not list_temporary_files(work_directory) and time.monotonic() < deadline:
                time.sleep(0.02)
            assert list_temporary_files(work_directory)
            process.send_signal(signal.SIGHUP)
            if trap:
                process.terminate()
            assert process.wait(120) == status
        finally:
            process.kill()
    assert list_temporary_files(work_directory) == []


def test_unencodable_symbols_are_replaced_with_ascii():
    run = run_in_shell("gate xor", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "2b + w1 + w2 <= 0" in run.stdout
    assert "?" not in run.stdout
    error = UnicodeEncodeError("cp1252", "a−犬b", 1, 3, "")
    assert replace_with_ascii(error) == ("-\\u72ac", 3)
