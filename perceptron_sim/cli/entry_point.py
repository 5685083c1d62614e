"""The program entry point: standard streams, signals, notices and the exit status."""

import codecs
import logging
import signal
import sys
import warnings
from contextlib import suppress
from typing import NoReturn

import click

from ..support.errors import CheckFailed
from ..support.text_formatting import (
    escape_unprintable,
    replace_keywords_with_flags,
    replace_with_ascii,
)
from .command_definitions import cli


def run(arguments: list[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    try:
        return int(cli.main(arguments, "perceptron-sim", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError:
        return run(["--help"])
    except click.UsageError as error:
        command_path = error.ctx.command_path if error.ctx else "perceptron-sim"
        return _report_error(2, f"{error.format_message()} See `{command_path} --help`.")
    except click.Abort:
        return _report_error(130, "interrupted")
    except CheckFailed as error:
        return _report_error(1, str(error))
    except ValueError as error:
        return _report_error(2, str(error))
    except MemoryError:
        return _report_error(2, "there is not enough memory; use fewer rows or columns")
    except OSError as error:
        return _report_error(
            2, f"{error.filename}: {error.strerror}" if error.filename else str(error)
        )


def _report_error(status: int, message: str) -> int:
    with suppress(OSError):  # the exit status still reports the error if stderr is unwritable
        click.echo(f"error: {escape_unprintable(_convert_keywords_to_flags(message))}", err=True)
    return status


def _convert_keywords_to_flags(message: str) -> str:
    """Return ``message`` with the keywords in backticks spelled as command-line flags."""
    parameters = [parameter for command in cli.commands.values() for parameter in command.params]
    options = [parameter for parameter in parameters if isinstance(parameter, click.Option)]
    for option in options:
        for negation in option.secondary_opts:
            message = message.replace(f"`{option.name}=False`", negation)
    return replace_keywords_with_flags(message, [option.name for option in options])


class NoticeHandler(logging.StreamHandler):  # type: ignore[type-arg]
    """Prints log records to standard error, with option keywords spelled as flags."""

    def format(self, record: logging.LogRecord) -> str:
        return _convert_keywords_to_flags(record.getMessage())


def main() -> NoReturn:
    """Run the command line in ``sys.argv``, and exit with its status."""
    if sys.stdout is None:
        sys.exit(_report_error(2, "standard output is closed; to discard it, send it to /dev/null"))
    _configure_messages()
    # SystemExit unwinds the stack, which removes temporary files. An ignored signal stays ignored.
    for stop_signal in signal.Signals:
        if (
            stop_signal.name in ("SIGTERM", "SIGHUP")
            and signal.getsignal(stop_signal) == signal.SIG_DFL
        ):
            signal.signal(stop_signal, lambda number, _: sys.exit(128 + number))
    status = run()
    # The output files are committed or removed. Ctrl-C may now end the wait for other threads.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Closing discards unwritable output, which would otherwise change the exit status to 120.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
    sys.exit(status)


def _configure_messages() -> None:
    codecs.register_error("spell_in_ascii", replace_with_ascii)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(errors="spell_in_ascii")  # type: ignore[union-attr]
    # Amaranth warns about each unelaborated component, such as one built before an input error.
    warnings.filterwarnings("ignore", ".* created but never used")
    logger = logging.getLogger("perceptron_sim")
    logger.addHandler(NoticeHandler())
    logger.setLevel(logging.INFO)
