"""A vectorized parser for the body of a VCD, which works on one block of text at a time.

The body consists of whitespace-separated tokens: timestamps (``#10``), scalar changes (``1a``),
vector, real and string changes (``b101 a``, ``r0.5 a``, ``sIDLE a``) and keywords.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from .vcd_header import VcdParseError

BITS, REAL, TEXT, _SCALAR, _TIMESTAMP, _KEYWORD, _INVALID = range(7)
_FIRST_CHARACTERS = (b"bB", b"rR", b"sS", b"01xXzZuUwWlLhH-", b"#", b"$")
_KIND_BY_BYTE = bytes(
    next(
        (kind for kind, characters in enumerate(_FIRST_CHARACTERS) if byte in characters), _INVALID
    )
    for byte in range(256)
)
_COMMENT = re.compile(rb"\$comment\s.*?(?:(\$end)\s|\Z)", re.DOTALL)
_DUMP_SWITCHES = {b"$dumpon": True, b"$dumpoff": False}
_MAX_TABLE_CODE_BYTES = 3  # longer codes are looked up in a dict
_MAX_NUMBER_LENGTH = 32  # characters
_MAX_TIME_DIGITS = 15  # significant digits that float64 represents exactly
_MAX_TIME = 9e18


class IdentifierTable:
    """A lookup table from VCD identifier codes to signal numbers."""

    def __init__(self, signals: dict[bytes, int]) -> None:
        self._signals = signals
        # The table is sparse: the OS allocates only the pages that are written.
        self._table = np.zeros(1 << 8 * _MAX_TABLE_CODE_BYTES, np.min_scalar_type(len(signals)))
        for code, signal in signals.items():
            if len(code) <= _MAX_TABLE_CODE_BYTES:
                self._table[int.from_bytes(code, "little")] = signal

    def find_signals(self, text: bytes, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Return the signal number of each code ``text[start:stop]``, or 0 if it is undeclared."""
        lengths = stops - starts
        masks = (1 << 8 * np.minimum(lengths, _MAX_TABLE_CODE_BYTES)) - 1
        signals: np.ndarray = self._table.take(_view_unaligned(text, "<u4")[starts] & masks)
        long_indices = np.flatnonzero(lengths > _MAX_TABLE_CODE_BYTES)
        signals[long_indices] = [
            self._signals.get(code, 0)
            for code in _slice_tokens(text, starts[long_indices], stops[long_indices])
        ]
        return signals


@dataclass(frozen=True)
class Block:
    """The value changes in ``size`` bytes of the file, starting at ``offset``.

    Attributes
    ----------
    timestamps
        The time at the start of the block, followed by each timestamp in it.
    change_counts
        The number of changes after each of ``timestamps``.
    signals, kinds, starts, stops
        For each change: the signal number, the kind of value, and the value's range in ``text``.
    dump_switches
        The time of each ``$dumpon`` (True) and ``$dumpoff`` (False) command.
    """

    text: bytes
    offset: int
    size: int
    timestamps: np.ndarray
    change_counts: np.ndarray
    signals: np.ndarray
    kinds: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    dump_switches: list[tuple[float, bool]]

    @property
    def times(self) -> np.ndarray:
        return np.repeat(self.timestamps, self.change_counts)

    def decode_values(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Decode the changes at ``indices`` to 64-bit words.

        Also returns a mask of the values that a word cannot represent: strings, vectors with X or Z
        bits, and vectors of more than 64 bits.
        """
        kinds, starts, stops = self.kinds[indices], self.starts[indices], self.stops[indices]
        characters, lengths = np.frombuffer(self.text, np.uint8), stops - starts
        words = _extract_bit_fields(characters == ord("1"), starts, lengths)
        is_unrepresentable = _extract_bit_fields(characters | 1 != ord("1"), starts, lengths) != 0
        is_unrepresentable |= (lengths > 64) | (kinds == TEXT)
        real_indices = np.flatnonzero(kinds == REAL)
        real_values = _parse_floats(
            self.text, self.offset, starts[real_indices], stops[real_indices]
        )
        words[real_indices], is_unrepresentable[real_indices] = real_values.view(np.uint64), False
        return words, is_unrepresentable

    def get_value_tokens(self, indices: np.ndarray) -> list[bytes]:
        return _slice_tokens(self.text, self.starts[indices], self.stops[indices])


def parse_block(text: bytes, offset: int, start_time: float, identifiers: IdentifierTable) -> Block:
    """Parse ``text`` up to the end of its last complete change.

    ``text`` must start with whitespace. ``offset`` is its position in the file, and ``start_time``
    is the simulation time there.
    """
    text = _mask_comments(text)
    is_space = np.frombuffer(text, np.uint8) <= ord(" ")
    boundaries = np.flatnonzero(is_space[1:] != is_space[:-1]) + 1
    starts, stops = boundaries[:-1:2], boundaries[1::2]
    text += bytes(_MAX_NUMBER_LENGTH)  # padding for fixed-length reads
    first_characters = np.frombuffer(text, np.uint8).take(starts)
    kinds = np.frombuffer(first_characters.tobytes().translate(_KIND_BY_BYTE), np.uint8)

    # An identifier code can resemble any token, so it is recognized by the value that precedes it.
    precedes_code = _mark_alternate_flags(
        (kinds <= TEXT) | ((kinds == _SCALAR) & (stops - starts == 1))
    )
    token_count = len(kinds) - int(precedes_code[-1:].sum())
    is_code = np.roll(precedes_code, 1)[:token_count]
    is_code[:1] = False
    keyword_indices = np.flatnonzero((kinds[:token_count] == _KEYWORD) & ~is_code)
    kinds = np.where(is_code, np.uint8(_KEYWORD), kinds[:token_count])
    if len(invalid_tokens := np.flatnonzero(kinds == _INVALID)):
        raise _build_parse_error(
            text, offset, starts[invalid_tokens[0]], "is neither a timestamp nor a value change"
        )

    change_tokens, timestamp_tokens = (
        np.flatnonzero(kinds <= _SCALAR),
        np.flatnonzero(kinds == _TIMESTAMP),
    )
    kinds, has_separate_code, change_starts = (
        kinds.take(change_tokens),
        precedes_code.take(change_tokens),
        starts[change_tokens],
    )
    is_scalar, code_tokens = kinds == _SCALAR, change_tokens + has_separate_code
    code_starts = starts[code_tokens] + ~has_separate_code
    signals = identifiers.find_signals(text, code_starts, stops[code_tokens])
    if not signals.all():
        raise _build_parse_error(
            text, offset, code_starts[signals.argmin()], "is not a declared identifier code"
        )
    timestamps = _parse_timestamps(
        text, offset, starts[timestamp_tokens], stops[timestamp_tokens], start_time
    )
    keyword_times = timestamps[timestamp_tokens.searchsorted(keyword_indices)].tolist()
    keyword_tokens = _slice_tokens(text, starts[keyword_indices], stops[keyword_indices])
    return Block(
        text=text,
        offset=offset,
        size=int(stops[token_count - 1]) if token_count else 0,
        timestamps=timestamps,
        change_counts=np.diff(
            np.searchsorted(change_tokens, timestamp_tokens), prepend=0, append=len(change_tokens)
        ),
        signals=signals,
        kinds=np.where(is_scalar, np.uint8(BITS), kinds),
        starts=(change_starts + ~is_scalar).astype(np.int32),
        stops=np.where(is_scalar, change_starts + 1, stops[change_tokens]).astype(np.int32),
        dump_switches=[
            (keyword_time, _DUMP_SWITCHES[token])
            for keyword_time, token in zip(keyword_times, keyword_tokens, strict=True)
            if token in _DUMP_SWITCHES
        ],
    )


def _mask_comments(text: bytes) -> bytes:
    """Replace each comment with a keyword of equal length, and remove an unterminated one."""
    if b"$" not in text:
        return text
    return _COMMENT.sub(lambda match: b"$" * (len(match[0]) - 1) + b" " if match[1] else b"", text)


def _mark_alternate_flags(flags: np.ndarray) -> np.ndarray:
    """Return a mask of the first, third, fifth, ... element of each run of set ``flags``."""
    positions = np.arange(1, len(flags) + 1, dtype=np.int32)
    run_lengths = positions - np.maximum.accumulate(positions * ~flags)
    return (run_lengths & 1).astype(bool)


def _parse_timestamps(
    text: bytes, offset: int, starts: np.ndarray, stops: np.ndarray, start_time: float
) -> np.ndarray:
    times = _parse_floats(text, offset, starts + 1, stops)
    for index in np.flatnonzero(~(times < 10**_MAX_TIME_DIGITS)):
        digits = text[starts[index] + 1 : stops[index]].strip(b"0.")
        if len(digits) > _MAX_TIME_DIGITS or not times[index] <= _MAX_TIME:
            raise _build_parse_error(
                text, offset, starts[index], "is too large; use a coarser $timescale"
            )
    times = np.append(start_time, times)
    if len(decreases := np.flatnonzero(times[1:] < times[:-1])):
        raise _build_parse_error(
            text, offset, starts[decreases[0]], "is less than the previous timestamp"
        )
    return times


def _parse_floats(text: bytes, offset: int, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    lengths = stops - starts
    if 0 < (max_length := int(lengths.max(initial=0))) <= _MAX_NUMBER_LENGTH:
        tokens = _view_unaligned(text, f"S{max_length}")[starts]
        characters = tokens.view(np.uint8).reshape(-1, max_length)
        characters *= np.arange(max_length, dtype=np.uint8) < lengths.astype(np.uint8)[:, None]
        with suppress(ValueError):
            return np.asarray(tokens, float)
    numbers = np.empty(len(starts))
    for index, token in enumerate(_slice_tokens(text, starts, stops)):
        try:
            numbers[index] = float(token)
        except ValueError:
            raise _build_parse_error(text, offset, starts[index] - 1, "is not a number") from None
    return numbers


def _extract_bit_fields(bits: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return each field of up to 64 ``bits`` as an integer, most significant bit first."""
    packed = np.packbits(bits).tobytes() + bytes(8)
    byte_indices, bit_offsets = starts >> 3, (starts & 7).astype(np.uint64)
    ninth_bytes = np.frombuffer(packed, np.uint8).take(byte_indices + 8)
    fields = _view_unaligned(packed, ">u8")[byte_indices] << bit_offsets | ninth_bytes >> (
        8 - bit_offsets
    )
    return np.asarray(fields >> (64 - lengths).astype(np.uint64))


def _view_unaligned(text: bytes, dtype: str) -> np.ndarray:
    """Return a view of ``text`` with one ``dtype`` element at every byte offset."""
    return np.ndarray(len(text) - np.dtype(dtype).itemsize + 1, dtype, text, strides=(1,))


def _slice_tokens(text: bytes, starts: np.ndarray, stops: np.ndarray) -> list[bytes]:
    return [text[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]


def _build_parse_error(text: bytes, offset: int, start: int, problem: str) -> VcdParseError:
    token = text[start : start + 24].split()[0].decode(errors="replace")
    return VcdParseError(f"'{token}' {problem}", offset + int(start))
