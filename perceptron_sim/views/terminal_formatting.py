"""Number formats, tables and headings that all terminal views share."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..simulation.divergence import Divergence
from ..support.text_formatting import escape_unprintable, format_count


def format_number(value: float | Fraction, digits: int = 6) -> str:
    """Format ``value`` with ``digits`` significant digits, without truncating its integer part."""
    magnitude = abs(int(value))
    is_integer_format = (
        value == int(value) or magnitude >= 10 ** (digits - 1)
    ) and magnitude < 10**20
    return str(round(value)) if is_integer_format else f"{float(value):.{digits}g}"


def format_percent(fraction: float) -> str:
    """Format ``fraction`` as a percentage. A value below 1 is never rounded up to 100%."""
    return "100%" if fraction == 1 else f"{min(fraction, 0.999):.1%}"


def format_excluded_rows(row_count: int, cause: str = "a missing value") -> str:
    """Return the clause that follows an accuracy which excludes ``row_count`` rows, if any."""
    return f", leaving out {format_count(row_count, 'row')} with {cause}" if row_count else ""


def format_divergence(divergence: Divergence) -> str:
    """Return a sentence with the step, the cause and the explanation of ``divergence``."""
    return (
        f"It diverges from the float reference at step {divergence.step:,} ({divergence.cause}): "
        f"{divergence.explanation}."
    )


def build_table(
    headers: Sequence[str], rows: Iterable[Sequence[str | Text]], label_column_count: int = 0
) -> Table:
    """Build a table whose first ``label_column_count`` columns are left-aligned."""
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim", show_header=any(headers))
    for index, header in enumerate(headers):
        justify = "left" if index < label_column_count else "right"
        table.add_column(Text(escape_unprintable(header)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(
            *(cell if isinstance(cell, Text) else Text(escape_unprintable(cell)) for cell in row)
        )
    return table


def select_visible_rows(row_count: int, max_rows: int) -> list[int | None]:
    """Return the indices of the first and last rows, ``max_rows`` in all, with None for the gap."""
    if row_count <= max_rows:
        return list(range(row_count))
    return [*range(max_rows * 2 // 3), None, *range(row_count - max_rows // 3, row_count)]


def show_heading(console: Console, title: str, suffix: str = "") -> None:
    console.print(Text.assemble((escape_unprintable(title), "bold"), escape_unprintable(suffix)))


def show_paragraph(console: Console, text: str, style: str = "") -> None:
    """Print ``text``, wrapped at 80 columns or fewer."""
    console.print(text, style=style, width=min(console.width, 80))


def show_files(console: Console, files: Sequence[str]) -> None:
    if files:
        console.print(f"Wrote {escape_unprintable(', '.join(files))}", soft_wrap=True)


def show_command(console: Console, command_line: str) -> None:
    """Print ``command_line`` unwrapped, so that it can be copied into a shell."""
    console.print(Text(f"  {escape_unprintable(command_line)}", "cyan"), soft_wrap=True)
