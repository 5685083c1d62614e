"""A model with the encoding of its inputs, and the file that stores both."""

import json
from dataclasses import dataclass
from pathlib import Path

from ..data.input_encoding import Encoding
from ..model.model import Model
from ..support.output_files import OutputTransaction, PathLike
from ..support.result_repr import add_repr_methods
from .file_type_detection import reject_other_file_types
from .schema import FORMAT_NAME, VERSION, FileRecord, HeaderRecord
from .serialization import (
    UnsupportedKeyError,
    convert_from_record,
    convert_to_record,
    format_json,
    parse_record,
)
from .version_1 import migrate_version_1
from .version_3 import migrate_version_3

MAX_FILE_BYTES = 1 << 27


@add_repr_methods("encoding.columns", "encoding.classes", "encoding.format")
@dataclass(frozen=True)
class Classifier:
    """Everything needed to rebuild a circuit and to feed it raw data.

    Parameters
    ----------
    model
        The layers and their weights.
    encoding
        The conversion of a table's columns to the model's input codes, and the class names.
    """

    model: Model
    encoding: Encoding

    def __post_init__(self) -> None:
        if self.model.input_formats != (self.encoding.format,) * len(self.encoding.inputs):
            raise ValueError("the model and its encoding differ in their input count or format")

    def to_text(self) -> str:
        """Return the content of the model file."""
        model, encoding = convert_to_record(self.model), convert_to_record(self.encoding)
        return format_json(FileRecord(FORMAT_NAME, VERSION, model, encoding))

    def save(self, path: PathLike) -> None:
        """Write the model file to ``path``."""
        with OutputTransaction() as files:
            files.write_text(path, self.to_text())


def load(path: PathLike) -> Classifier:
    """Read a model file of the current format version or of any earlier one.

    Parameters
    ----------
    path
        A file that ``-o`` or :meth:`Classifier.save` wrote.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, or needs a newer release.
    """
    with Path(path).open("rb") as file:
        content = file.read(MAX_FILE_BYTES)
    reject_other_file_types(path, content)
    try:
        document = json.loads(content)
        header = parse_record(document, HeaderRecord)
        if header.format != FORMAT_NAME or header.version < 1:
            raise ValueError(f"it is not a {FORMAT_NAME} of a known version")
        if header.version <= VERSION:
            return Classifier(*_parse_document(document, header.version))
    except UnsupportedKeyError as error:
        raise ValueError(
            f"{path} sets the key {error.args[0]!r}, which this perceptron-sim does not implement; "
            "upgrade perceptron-sim"
        ) from None
    except (ValueError, OverflowError, RecursionError) as error:
        cause = str(error).partition(";")[0].replace("`", "'")  # backticks mark option names
        raise ValueError(
            f"{path} is damaged, or is no model file ({cause}); "
            "save it again with `train -o` or `gate -o`"
        ) from None
    raise ValueError(
        f"{path} has model format version {header.version}, and this perceptron-sim reads up to "
        f"{VERSION}; upgrade perceptron-sim"
    )


def _parse_document(document: object, version: int) -> tuple[Model, Encoding]:
    if version == 1:
        return migrate_version_1(document)
    if version in (2, 3):
        return migrate_version_3(document)
    record = parse_record(document, FileRecord)
    return convert_from_record(record.model), convert_from_record(record.encoding)
