"""What a filesystem must do. The operations are those of TensorFlow's filesystem plugins.

Each takes paths as `translate_name` gave them, and fails with an OpError. Those that are not
abstract have a default in terms of the others.
"""

import posixpath
import re
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from tfe.runtime import errors

_URI = re.compile(r"([A-Za-z][A-Za-z0-9.+-]*)://([^/]*)(.*)", re.S)
_WILDCARD = re.compile(r"[*?[]")
_COPY_BYTES = 1 << 20


def split_uri(uri: str) -> tuple[str, str, str]:
    """The scheme, host and path. A plain path has only the last."""
    match = _URI.match(uri)
    return (match[1], match[2], match[3]) if match else ("", "", uri)


class Stat(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


class RandomAccessFile(ABC):
    """Several threads may read at once."""

    @abstractmethod
    def read_into(self, offset: int, buffer: memoryview) -> int:
        """Returns the count of bytes, which is short of the buffer's only at the file's end."""

    @abstractmethod
    def close(self) -> None: ...


class WritableFile(ABC):
    @abstractmethod
    def append(self, data: bytes | memoryview) -> None: ...

    @abstractmethod
    def sync(self) -> None:
        """Returns once what was appended is stored for good."""

    @abstractmethod
    def close(self) -> None: ...


class FileSystem(ABC):
    def translate_name(self, uri: str) -> str:
        return split_uri(uri)[2]

    @abstractmethod
    def new_random_access_file(self, path: str) -> RandomAccessFile: ...

    @abstractmethod
    def new_writable_file(self, path: str) -> WritableFile: ...

    @abstractmethod
    def new_appendable_file(self, path: str) -> WritableFile: ...

    @abstractmethod
    def stat(self, path: str) -> Stat: ...

    @abstractmethod
    def get_children(self, path: str) -> list[str]:
        """The names in a directory, in any order."""

    @abstractmethod
    def create_dir(self, path: str) -> None: ...

    @abstractmethod
    def delete_file(self, path: str) -> None: ...

    @abstractmethod
    def delete_dir(self, path: str) -> None:
        """The directory must be empty."""

    def path_exists(self, path: str) -> bool:
        return self._find(path) is not None

    def is_directory(self, path: str) -> bool:
        found = self._find(path)
        return found is not None and found.is_directory

    def _find(self, path: str) -> Stat | None:
        try:
            return self.stat(path)
        except (errors.NotFoundError, errors.FailedPreconditionError):  # Or a parent is a file.
            return None

    def recursively_create_dir(self, path: str) -> None:
        missing = []
        while (path := path.rstrip("/")) and not self.is_directory(path):
            missing.append(path)
            path = posixpath.dirname(path)
        for directory in reversed(missing):
            with suppress(errors.AlreadyExistsError):  # Another process may be quicker.
                self.create_dir(directory)
            if not self.is_directory(directory):
                raise errors.FailedPreconditionError(f"{directory!r} is not a directory")

    def rename_file(self, source: str, target: str) -> None:
        """Replaces any target. Checkpoints survive a crash only where that is atomic."""
        self.copy_file(source, target)
        self.delete_file(source)

    def copy_file(self, source: str, target: str) -> None:
        copy_between(self, source, self, target)

    def link_file(self, source: str, target: str) -> None:
        """Copies to a new name a file that is never written again, so they may share storage."""
        self.copy_file(source, target)

    def get_matching_paths(self, pattern: str) -> list[str]:
        """A wildcard, which is `*`, `?` or `[...]`, never matches a slash."""
        paths = ["/" if pattern.startswith("/") else ""]
        for part in filter(None, pattern.split("/")):
            paths = [posixpath.join(p, name) for p in paths for name in self._matches(p, part)]
        return [path for path in paths if self.path_exists(path)]

    def _matches(self, directory: str, part: str) -> list[str]:
        if not _WILDCARD.search(part):
            return [part]
        names = self.get_children(directory or ".") if self.is_directory(directory or ".") else []
        return [name for name in names if fnmatchcase(name, part)]


def copy_between(origin: FileSystem, source: str, destination: FileSystem, target: str) -> None:
    if origin is destination and source == target:
        raise errors.FailedPreconditionError(f"{source!r} cannot be copied onto itself")
    buffer, offset = memoryview(bytearray(_COPY_BYTES)), 0
    with (
        closing(origin.new_random_access_file(source)) as reader,
        closing(destination.new_writable_file(target)) as writer,
    ):
        while count := reader.read_into(offset, buffer):
            writer.append(buffer[:count])
            offset += count
        writer.sync()
