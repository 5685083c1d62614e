"""Random access to a VCD of any size, through a block index that is built in one pass."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from mmap import ACCESS_READ, mmap
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from ...support.text_formatting import escape_unprintable
from .trace_variables import PERIOD_NS, find_change_indices
from .vcd_blocks import BITS, REAL, TEXT, Block, IdentifierTable, parse_block
from .vcd_header import Declaration, VcdHeader, VcdParseError, read_header
from .waveform import find_entry_slice

BLOCK_BYTES = 1 << 19
_MAX_CACHED_BLOCKS = 256  # later blocks are parsed again on each read
_VCD_SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?\s*\$")
_ERROR_BY_SIGNATURE = {
    rb"\x00{7}\x01\x49|\xfe\x00\x00": "is an FST file; convert it with GTKWave's fst2vcd",
    rb"GHDLwave": "is a GHW file; run GHDL with --vcd=OUT.vcd",
    rb"\x1f\x8b": "is compressed; decompress it with gunzip",
    rb"\xff\xfe|\xfe\xff": "is UTF-16 text; save it as UTF-8",
    rb"": "is not a VCD file; write one with train --vcd or gate --vcd",
}


@dataclass(frozen=True)
class SignalHistory:
    """The times at which a signal changes, and its new values.

    Bit vectors are unsigned integers, or strings if they contain X or Z. ``is_bits`` is False for
    reals and strings, which some simulators assign to variables that they declare as bits.
    """

    times: np.ndarray
    values: np.ndarray
    is_bits: bool


@dataclass(frozen=True)
class _IndexEntry:
    """A block's byte range and time range, and the change count of each signal in it."""

    offset: int
    size: int
    start_time: float
    end_time: float
    signals: np.ndarray
    change_counts: np.ndarray


@contextmanager
def open_vcd(path: Path) -> Iterator[VcdFile]:
    """Open and index the VCD at ``path``, which may be a pipe.

    Values are parsed lazily, so the body of the ``with`` statement can raise a parse error too. It
    becomes a ValueError with the line number.
    """
    file_name = escape_unprintable(str(path))
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        if not _VCD_SIGNATURE.match(prefix := file.read(4096)):
            problem = next(
                text
                for signature, text in _ERROR_BY_SIGNATURE.items()
                if re.match(signature, prefix)
            )
            raise ValueError(f"{file_name} {problem}")
        if not file.seekable():
            seekable_copy = stack.enter_context(TemporaryFile())
            seekable_copy.write(prefix)
            shutil.copyfileobj(file, seekable_copy)
            seekable_copy.flush()
        source = file if file.seekable() else seekable_copy
        text = stack.enter_context(mmap(source.fileno(), 0, access=ACCESS_READ))
        try:
            yield VcdFile(text, read_header(text))
        except VcdParseError as error:
            block_offsets = range(0, error.offset, BLOCK_BYTES)
            newline_counts = (
                text[offset : min(offset + BLOCK_BYTES, error.offset)].count(b"\n")
                for offset in block_offsets
            )
            cause = escape_unprintable(str(error))
            raise ValueError(
                f"{file_name} cannot be read at line {1 + sum(newline_counts):,}: {cause}"
            ) from None


class VcdFile:
    """An indexed VCD.

    Attributes
    ----------
    first_time
        The time of the first value, or None if the file has no value.
    last_time
        The last timestamp.
    dump_gaps
        The start and stop time of each interval from ``$dumpoff`` to ``$dumpon``. The stop is
        infinite if dumping never resumes.
    truncated
        Whether the file ends prematurely, so that changes at ``last_time`` may be missing.
    """

    def __init__(self, text: mmap, header: VcdHeader) -> None:
        self.header, self._text, self._identifiers = header, text, IdentifierTable(header.signals)
        self.first_time: float | None = None
        self.last_time = 0.0
        self.dump_gaps: list[tuple[float, float]] = []
        self._index: list[_IndexEntry] = []
        self._block_cache: dict[int, Block] = {}
        self._ends_with_timestamp = False

        offset, size = header.size, BLOCK_BYTES
        while True:
            block = self._parse_range(offset, size, self.last_time)
            self._index_block(block)
            if offset + size >= len(text):
                break
            offset, size = offset + block.size, BLOCK_BYTES if block.size else 2 * size
        is_complete = self._index_trailing_tokens(offset + block.size)
        # VcdWriter ends a file with the timestamp of a cycle boundary. In other files, only an
        # incomplete last token indicates truncation.
        ends_on_cycle = self._ends_with_timestamp and self.last_time % PERIOD_NS == 0
        self.truncated = not is_complete or (header.is_own_trace and not ends_on_cycle)

    def _parse_range(self, offset: int, size: int, start_time: float, suffix: bytes = b"") -> Block:
        return parse_block(
            self._text[offset : offset + size] + suffix, offset, start_time, self._identifiers
        )

    def _index_block(self, block: Block) -> None:
        if self.first_time is None and len(block.signals):
            self.first_time = float(block.times[0])
        if len(block.signals) or len(block.timestamps) > 1:
            self._ends_with_timestamp = not block.change_counts[-1]
        for time, is_on in block.dump_switches:
            is_paused = bool(self.dump_gaps) and self.dump_gaps[-1][1] == np.inf
            if is_on and is_paused:
                self.dump_gaps[-1] = self.dump_gaps[-1][0], time
            elif not is_on and not is_paused:
                self.dump_gaps.append((time, np.inf))
        change_counts = np.bincount(block.signals).astype(np.int32)
        signals = np.flatnonzero(change_counts).astype(block.signals.dtype)
        start_time, self.last_time = self.last_time, float(block.timestamps[-1])
        if len(self._block_cache) < _MAX_CACHED_BLOCKS:
            self._block_cache[len(self._index)] = block
        entry = _IndexEntry(
            block.offset, block.size, start_time, self.last_time, signals, change_counts[signals]
        )
        self._index.append(entry)

    def _index_trailing_tokens(self, offset: int) -> bool:
        """Index the unterminated tokens at ``offset``, and return whether they are complete."""
        if not (tokens := self._text[offset : offset + BLOCK_BYTES].split()):
            return True
        try:
            block = self._parse_range(offset, BLOCK_BYTES, self.last_time, b"\n")
        except VcdParseError:
            return False
        if len(block.signals):
            code = tokens[-1] if len(tokens) > 1 else tokens[0][1:]
            is_complete = (
                sum(declared_code.startswith(code) for declared_code in self.header.signals) == 1
            )
        else:
            is_complete = bool(block.timestamps[-1] > self.last_time or tokens == [b"$end"])
        if is_complete:
            self._index_block(block)
        return is_complete

    def find_time_after_changes(
        self, declarations: Sequence[Declaration], start: float, change_count: int
    ) -> float:
        """Return the time by which ``declarations`` have about ``change_count`` changes.

        Changes are counted from ``start``, in whole blocks. The result is infinite if there are
        fewer.
        """
        signals = [declaration.signal for declaration in declarations]
        variable_counts = np.bincount(signals, minlength=len(self.header.signals) + 1)
        for entry in self._index:
            if entry.end_time > start:
                change_count -= int(variable_counts[entry.signals] @ entry.change_counts)
                if change_count < 0:
                    return entry.end_time
        return np.inf

    def read_histories(
        self, declarations: Sequence[Declaration], start: float, stop: float
    ) -> list[SignalHistory]:
        """Return the changes in [``start``, ``stop``), beginning with the value at ``start``."""
        is_requested = np.zeros(len(self.header.signals) + 1, bool)
        is_requested[[declaration.signal for declaration in declarations]] = True
        batches: dict[int, list[tuple[np.ndarray, ...]]] = {
            declaration.signal: [] for declaration in declarations
        }
        # Scan backward. A signal is complete once a change at or before `start` is found.
        for block_index, entry in reversed(list(enumerate(self._index))):
            if entry.start_time < stop and is_requested[entry.signals].any():
                block = self._block_cache.get(block_index) or self._parse_range(
                    entry.offset, entry.size, entry.start_time, b"\n"
                )
                for signal, batch in _group_changes_by_signal(block, is_requested):
                    batches[signal].append(batch)
                    is_requested[signal] = batch[0][0] > start
        dump_times = [self.first_time or 0.0, *(time for gap in self.dump_gaps for time in gap)]
        return [
            _merge_changes(declaration, batches[declaration.signal][::-1], start, stop, dump_times)
            for declaration in declarations
        ]


def _group_changes_by_signal(
    block: Block, is_requested: np.ndarray
) -> Iterator[tuple[int, tuple[np.ndarray, ...]]]:
    """Yield each requested signal with the times, values and kinds of its changes in ``block``."""
    indices = np.flatnonzero(is_requested.take(block.signals))
    indices = indices[np.argsort(block.signals[indices], kind="stable")]
    signals, times, kinds = block.signals[indices], block.times[indices], block.kinds[indices]
    words, is_unrepresentable = block.decode_values(indices)
    group_starts = find_change_indices(signals).tolist()
    for group in map(slice, group_starts, [*group_starts[1:], None], strict=False):
        values, group_kinds = words[group], kinds[group]
        if (group_kinds == REAL).all():
            values = values.view(float)
        elif is_unrepresentable[group].any() or (group_kinds != BITS).any():
            values = _decode_object_values(block, indices[group])
        yield int(signals[group.start]), (times[group], values, group_kinds)


def _decode_object_values(block: Block, indices: np.ndarray) -> np.ndarray:
    """Decode the changes at ``indices`` to Python objects."""

    @cache
    def decode_token(kind: int, token: bytes) -> int | float | str:
        if kind == REAL:
            return float(token)
        text = token.decode(errors="replace")
        if kind == TEXT:
            return text
        if text.lower().strip("01xzuwlh-"):
            raise VcdParseError(
                f"'{text[:24]}' is not a bit vector", block.offset + block.text.find(token)
            )
        return text.lower() if text.strip("01") else int(text or "0", 2)

    return np.array(
        list(
            map(
                decode_token,
                block.kinds[indices].tolist(),
                block.get_value_tokens(indices),
                strict=True,
            )
        ),
        object,
    )


def _merge_changes(
    declaration: Declaration,
    batches: Sequence[tuple[np.ndarray, ...]],
    start: float,
    stop: float,
    dump_times: Sequence[float],
) -> SignalHistory:
    """Concatenate ``batches`` into the signal's changes in [``start``, ``stop``).

    ``dump_times`` are those of ``$dumpvars``, ``$dumpoff`` and ``$dumpon``. These commands list
    every variable, so an event's first entry at such a time is not a trigger.
    """
    if not batches:
        return SignalHistory(np.zeros(0), np.zeros(0, np.uint64), is_bits=True)
    has_mixed_dtypes = len({values.dtype for _, values, _ in batches}) > 1
    times, kinds = (np.concatenate([batch[column] for batch in batches]) for column in (0, 2))
    values = np.concatenate(
        [batch[1] for batch in batches], dtype=object if has_mixed_dtypes else None
    )
    is_event = declaration.variable.is_event
    window = find_entry_slice(times, start, stop, is_event=is_event)
    times, values = np.maximum(times[window], start), values[window]
    if is_event:
        is_listing = np.isin(times, dump_times) & (np.diff(times, prepend=-np.inf) > 0)
        times, values = times[~is_listing], values[~is_listing]

    # The last of several values at one timestamp takes effect.
    if (is_overwritten := np.append(times[:-1] == times[1:], False)).any():
        times, values = times[~is_overwritten], values[~is_overwritten]
    is_bits = bool((kinds == BITS).all())
    if is_bits and values.dtype == object:
        width = declaration.variable.width
        values = np.array([_extend_bits(value, width) for value in values.tolist()], object)
    change_indices = slice(None) if is_event else find_change_indices(values)
    return SignalHistory(times[change_indices], values[change_indices], is_bits)


def _extend_bits(value: int | str, width: int) -> int | str:
    """Left-extend a bit string to ``width``: with 0 after a 1, or else with its first character."""
    if isinstance(value, int):
        return value
    return value.rjust(width, "0" if value[0] == "1" else value[0])
