"""Builds each click command from its options, calls the public function, and prints the result."""

import re
from collections.abc import Callable, Container
from importlib import import_module
from itertools import takewhile
from typing import Any

import click
from click.core import ParameterSource

import perceptron_sim

from ..options.declaration import Options, OptionSpec
from ..support.output_files import defer_output_commits
from ..support.text_formatting import replace_keywords_with_flags

type Decorator = Callable[[Any], Any]

NUMBER_PATTERN = re.compile(r",|,?[-+−]?\.?\d[-+\d.,/eE]*")
LEARNING_RATE_PATTERN = re.compile(r"--(learning[-_]?rate|lr|eta)(=|$)")


class Command(click.Command):
    """Diagnoses space-separated weights and synonyms of ``--rate``, which click misreports."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {flag for parameter in self.params for flag in parameter.opts}
        tokens = [part for argument in args for part in re.split(r"(?<=^--weights)=", argument)]
        if "--weights" in tokens and "--weights" in flags:
            following = tokens[tokens.index("--weights") + 1 :]
            numbers = list(takewhile(NUMBER_PATTERN.fullmatch, following))
            if len(numbers) > 1:
                joined = ",".join(filter(None, (number.strip(",") for number in numbers)))
                raise ValueError(f"separate the weights by commas alone: --weights={joined}")
        if synonym := next(filter(LEARNING_RATE_PATTERN.match, args), None):
            hint = "it is --rate here" if "--rate" in flags else f"{self.name} does not learn"
            raise ValueError(f"there is no option {synonym.partition('=')[0]}; {hint}")
        return super().parse_args(ctx, args)


class CommandGroup(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in registration order, not sorted


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="perceptron-sim")
def cli() -> None:
    """A perceptron as a real digital circuit. Start with `perceptron-sim demo`."""


def register_command(
    name: str,
    summary: str,
    options: type[Options],
    *arguments: Decorator,
    exclude: Container[str] = (),
    progress_label: str = "",
    epilog: str = "",
) -> None:
    """Add the command ``name``, which calls the public function of the same name.

    It has the positional ``arguments``, and a flag for each of the ``options`` not in ``exclude``.
    With a ``progress_label``, it shows a progress bar.
    """
    specs = options.get_specs()

    def run_command(as_json: bool, **values: Any) -> int:
        from ..views.progress_bar import show_progress_bar

        get_source = click.get_current_context().get_parameter_source
        keywords = {
            key: value
            for key, value in values.items()
            if get_source(key) != ParameterSource.DEFAULT
        }
        with defer_output_commits() as files:
            with show_progress_bar(progress_label) as progress:
                if progress_label:
                    keywords["progress"] = progress
                result = getattr(perceptron_sim, name)(**keywords)
            try:
                _print_result(result, name, as_json, stderr=files.uses_standard_output)
            except BrokenPipeError:
                pass  # a consumer such as `head` closed the pipe, which is not an error
            except OSError as error:
                raise ValueError(f"cannot print the result: {error.strerror}") from None
        return 1 if name == "verify" and result.result in ("refuted", "undecided") else 0

    flags = [
        _build_flag(option, spec, specs)
        for option, spec in specs.items()
        if not spec.python_only and option not in exclude
    ]
    json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
    for decorate in reversed((*arguments, *flags, json_flag)):
        run_command = decorate(run_command)
    cli.command(name, help=summary, short_help=summary, epilog=epilog)(run_command)


def _build_flag(name: str, spec: OptionSpec, option_names: Container[str]) -> Decorator:
    """Return the click option for ``spec``. A Boolean not false by default gets ``--no-NAME``."""
    flag, default = name.replace("_", "-"), spec.default_text or spec.default
    help_text = replace_keywords_with_flags(spec.help, option_names)
    if spec.value_type.from_text is bool:
        if default:
            help_text += f"  [default: {spec.default_text or flag}]"
            return click.option(f"--{flag}/--no-{flag}", default=spec.default, help=help_text)
        return click.option(f"--{flag}", is_flag=True, help=help_text)
    if isinstance(default, tuple):
        default = ",".join(map(str, default)) or None
    if default is not None:
        help_text += f"  [default: {default}]"
    return click.option(
        *filter(None, (spec.short_flag, f"--{flag}")),
        type=spec.value_type.from_text,
        metavar=spec.metavar,
        multiple=spec.value_type.repeatable,
        required=spec.required,
        help=help_text,
    )


def _print_result(result: object, name: str, as_json: bool, *, stderr: bool) -> None:
    if as_json:
        click.echo(
            import_module("..views.json_output", __package__).format_json(result), err=stderr
        )
    else:
        from ..views.result_console import ResultConsole

        ResultConsole(stderr=stderr).show_result(name, result)
