"""Transactional output: a command replaces all its output files, or none of them."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Self

PathLike = str | os.PathLike[str]

STDOUT_DESCRIPTOR = 1
MAX_SYMLINK_DEPTH = 40  # the limit of Linux for one path


def find_file_descriptor(target: PathLike) -> int | None:
    """Return the file descriptor that ``target`` names, such as 1 for ``/dev/stdout``, or None."""
    path = Path(target)
    for _ in range(MAX_SYMLINK_DEPTH):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def is_stream(target: PathLike) -> bool:
    """Return whether ``target`` is a device, pipe or file descriptor, which cannot be replaced."""
    return find_file_descriptor(target) is not None or (
        Path(target).exists() and not Path(target).is_file()
    )


class OutputTransaction:
    """Writes temporary files, and renames them to their targets if the ``with`` block succeeds.

    ``sources`` are the command's inputs. A target that is one of them is rejected.
    """

    def __init__(self, sources: Iterable[object] = ()) -> None:
        paths = (Path(source) for source in sources if isinstance(source, str | os.PathLike))
        self._sources = {os.path.realpath(path) for path in paths if os.path.isfile(path)}  # noqa: PTH113
        self._temporary_paths: dict[Path, Path] = {}
        self._descriptors: dict[Path, int] = {}
        self.targets: tuple[str, ...] = ()
        self.uses_standard_output = False

    def create_temporary_file(self, target: PathLike) -> Path:
        """Return the path to write for ``target``. Raises ``ValueError`` if it is not writable."""
        try:
            return self._create_temporary_file(target)
        except OSError as error:
            raise ValueError(f"cannot write {target}: {error.strerror}") from None

    def _create_temporary_file(self, target: PathLike) -> Path:
        path, descriptor = Path(os.path.realpath(target)), find_file_descriptor(target)
        self.uses_standard_output |= descriptor == STDOUT_DESCRIPTOR
        if Path(target).is_dir():
            raise ValueError(f"{Path(target)} is a directory; give the name of a file to write")
        if is_stream(target) and not Path(target).is_file():
            Path(target).stat()  # raises if the descriptor is closed
            return Path(target)
        if str(path) in self._sources:
            raise ValueError(f"{target} is an input of this command; write to another file")
        if path in self._temporary_paths:
            raise ValueError(f"two outputs would both be written to {target}; rename one")
        if descriptor is None:
            directory = next(parent for parent in path.parents if os.path.lexists(parent))
            self.targets += (str(target),)
        else:
            # Reopening a redirected file by name would truncate it, even after `>>`.
            directory, self._descriptors[path] = Path(tempfile.gettempdir()), descriptor
        self._temporary_paths[path] = temporary_path = directory / f".{uuid.uuid4().hex}.part"
        temporary_path.touch()
        return temporary_path

    def write_text(self, target: PathLike, text: str) -> None:
        self.create_temporary_file(target).write_text(text, encoding="utf-8", newline="")

    def __enter__(self) -> Self:
        # A nested transaction writes intermediate files that this one reads, so it must commit
        # immediately.
        self._deferred = _deferred.get()
        self._token = _deferred.set(None)
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *details: object) -> None:
        _deferred.reset(self._token)
        if self._deferred and exception_type is None:
            self._deferred.push(self._finish)
            self._deferred.uses_standard_output |= self.uses_standard_output
        else:
            self._finish(exception_type)

    def _finish(self, exception_type: type[BaseException] | None, *details: object) -> None:
        try:
            if exception_type is None:
                self._commit()
        finally:
            for temporary_path in self._temporary_paths.values():
                with suppress(OSError):  # already renamed, or never created
                    temporary_path.unlink()

    def _commit(self) -> None:
        # Copying can fail on a full disk, so it precedes all renames.
        for path, descriptor in self._descriptors.items():
            with (
                self._temporary_paths[path].open("rb") as source,
                open(descriptor, "wb", closefd=False) as sink,
            ):
                shutil.copyfileobj(source, sink)
        for path, temporary_path in self._temporary_paths.items():
            if path not in self._descriptors:
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.exists():
                    shutil.copymode(path, temporary_path)
                temporary_path.replace(path)


class DeferredTransactions(ExitStack):
    """The finished transactions that commit when :func:`defer_output_commits` exits."""

    uses_standard_output = False


_deferred: ContextVar[DeferredTransactions | None] = ContextVar("deferred", default=None)


@contextmanager
def defer_output_commits() -> Iterator[DeferredTransactions]:
    """Postpone the commit of each outermost transaction until this context exits successfully."""
    with DeferredTransactions() as deferred:
        deferred.callback(_deferred.reset, _deferred.set(deferred))
        yield deferred
