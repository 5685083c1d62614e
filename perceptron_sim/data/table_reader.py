"""Table files: decompression, text decoding, and dispatch to the parser for each format."""

import gzip
import logging
import re
import string
import zlib
from contextlib import suppress
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..support.output_files import PathLike
from ..support.text_formatting import escape_unprintable
from .csv_parser import CsvBody
from .header_detection import RaggedRowError
from .logisim_tables import parse_logisim_table
from .row_blocks import map_row_blocks
from .table import Table
from .table_layout import detect_layout
from .table_limits import (
    MAX_BYTES,
    MAX_ROW_BYTES,
    MAX_ROWS,
    check_table_size,
    create_file_size_error,
    create_row_length_error,
)

if TYPE_CHECKING:
    from .input_encoding import Encoding

log = logging.getLogger(__name__)

_SPREADSHEET_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"),
    *(f"cp{page}" for page in (*range(1250, 1257), 932, 949, 950)),
)
_SAMPLE_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_PARQUET_MAGIC = re.compile(rb"PAR1[\x15\x19]")  # followed by a Thrift field header
_PRINTABLE_ASCII = string.printable.encode()
_NEWLINE = ord("\n")
_LINE_END = re.compile(rb"\r*\n|\r")
_UNSUPPORTED_FORMATS = {
    "an ARFF": re.compile(rb"(\s*%.*\n)*+\s*@relation\s", re.I),
    "a LIBSVM": re.compile(rb"(\s*#.*\n)*+\s*[-+\d.]+( qid:\d+)?( +\d+:[-+.\deE]+)++ *(#|\r?\n)"),
}


def read_table(
    path: PathLike,
    encoding: str | None = None,
    trained: Encoding | None = None,
    *,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """Read a table from delimited text, a Logisim export or a Parquet file.

    The format and gzip compression are detected from the content.

    Parameters
    ----------
    path
        The file to read.
    encoding
        The text encoding. The default is to detect it.
    trained
        A model's input encoding. Its decimal mark and categories resolve ambiguities in the file.
    max_bytes
        The size limit of a gzip file after decompression.
    """
    source = escape_unprintable(str(path))
    data = read_bytes(path)
    if data.startswith(_GZIP_MAGIC):
        data = _decompress_gzip(data, source, max_bytes)
    if _PARQUET_MAGIC.match(data):
        from .parquet_reader import parse_parquet  # slow to import

        return parse_parquet(data, source)
    data = _convert_to_utf8(data, encoding, source)
    if re.search(rb"\r[^\n]", data[:_SAMPLE_BYTES]):  # CR or CR CR LF line endings
        data = _LINE_END.sub(b"\n", data)
    _check_text_table(data, source)
    if (table := parse_logisim_table(data, source)) is not None:
        return table
    try:
        return _parse_delimited_text(data, source, trained)
    except RaggedRowError:
        if b"\t\t" in data:  # The columns may be aligned with runs of tabs.
            with suppress(RaggedRowError):
                return _parse_delimited_text(re.sub(rb"\t\t+", b"\t", data), source, trained)
        raise


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Read a text file, with the same encoding detection as :func:`read_table`."""
    return _convert_to_utf8(read_bytes(path), encoding, escape_unprintable(str(path))).decode()


def read_bytes(file: PathLike) -> bytes:
    """Read ``file``. Raise ``ValueError`` if it is unreadable, too large or a device."""
    path, source = Path(file), escape_unprintable(str(file))
    try:
        if path.stat().st_size > MAX_BYTES:
            raise create_file_size_error(source)
        if path.is_char_device():
            raise ValueError(f"{source} is a device; give a CSV file")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {source}: {error.strerror}") from None


def _decompress_gzip(data: bytes, source: str, max_bytes: int) -> bytes:
    output = BytesIO()
    try:
        with gzip.open(BytesIO(data)) as file:
            while chunk := file.read(_SAMPLE_BYTES):
                output.write(chunk)
                if output.tell() > max_bytes:
                    raise create_file_size_error(f"{source}, once decompressed,", max_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{source} is a binary file with damaged gzip data: {error}") from None
    return output.getvalue()


def _check_text_table(data: bytes, source: str) -> None:
    """Reject unsupported formats, and rows that are too long."""
    for name, pattern in _UNSUPPORTED_FORMATS.items():
        if pattern.match(data, 0, _SAMPLE_BYTES):
            raise ValueError(
                f"{source} is {name} file; save it as CSV, with a column for each input and the "
                "label last"
            )
    for end in range(MAX_ROW_BYTES, len(data), MAX_ROW_BYTES):
        if data.find(b"\n", end - MAX_ROW_BYTES, end) < 0:
            raise create_row_length_error(source)


def _parse_delimited_text(data: bytes, source: str, trained: Encoding | None) -> Table:
    layout = detect_layout(data, source, trained)
    if layout.separator == " ":  # The columns may be aligned with runs of spaces.
        data = re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", data)
    skipped_line_ends = islice(_LINE_END.finditer(data), layout.skip)
    start = max((match.end() for match in skipped_line_ends), default=0)
    tail = data[-_SAMPLE_BYTES:]
    end = len(data) - len(tail) + len(tail.rstrip(b"\r\n"))
    if len(data) > MAX_ROWS:
        body = np.frombuffer(data, np.uint8)[start:end]
        newline_counts = map_row_blocks(
            lambda block: np.count_nonzero(body[block] == _NEWLINE), len(body), 1 << 18
        )
        check_table_size(source, int(sum(newline_counts)) + 1, len(layout.header))
    rows = memoryview(data)[start : end + 1]
    return CsvBody(source, layout, rows, has_quotes=b'"' in data).parse()


def _convert_to_utf8(data: bytes, encoding: str | None, source: str) -> bytes:
    has_control_characters = bool(data[:_SAMPLE_BYTES].translate(None, _PRINTABLE_ASCII))
    if not encoding and not has_control_characters and data.isascii():
        return data
    name = encoding or _detect_text_encoding(data)
    if not name:
        raise ValueError(
            f"{source} is a binary file, or text with many control characters; "
            "save it as plain text such as CSV, or name its encoding with `encoding`"
        )
    try:
        text = data.decode(name).removeprefix("\ufeff").encode()
    except LookupError:
        raise ValueError(f"`encoding` takes a name such as utf-8 or cp1252, not {name!r}") from None
    except UnicodeError:
        raise ValueError(
            f"{source} is damaged, or is not in {name}; name its encoding with `encoding`"
        ) from None
    if not (encoding or name.startswith("utf") or text == data):
        log.info(f"Reading {source} as {name}. If its names look wrong, give `encoding`.")
    return text


def _detect_text_encoding(data: bytes) -> str | None:
    import chardet  # takes 0.1 s to import

    # ASCII lines carry no evidence of a code page, and would outweigh a header's few accents.
    # NUL bytes indicate UTF-16 or binary data, which cannot be split into lines this way.
    if b"\0" not in data:
        data = b"".join(line for line in BytesIO(data) if not line.isascii()) or data
    result = chardet.detect(
        data, max_bytes=MAX_BYTES, include_encodings=_SPREADSHEET_ENCODINGS, compat_names=False
    )
    return result["encoding"]
