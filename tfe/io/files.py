"""The one way to the files of models, checkpoints and ops: each URI's scheme picks a filesystem.

Paths are `str`, with surrogate escapes for bytes that are not UTF-8. Failures are OpErrors.
"""

import posixpath
from contextlib import closing

from tfe.io.file_system import (
    FileSystem,
    RandomAccessFile,
    Stat,
    WritableFile,
    copy_between,
    split_uri,
)
from tfe.io.local_files import LocalFileSystem
from tfe.runtime import errors

_by_scheme: dict[str, FileSystem] = dict.fromkeys(("", "file"), LocalFileSystem())


def register(scheme: str, system: FileSystem) -> None:
    if _by_scheme.setdefault(scheme, system) is not system:
        raise errors.AlreadyExistsError(f"the scheme {scheme!r} has a filesystem [name-taken]")


def _locate(uri: str) -> tuple[FileSystem, str]:
    scheme = split_uri(uri)[0]
    if scheme not in _by_scheme:
        raise errors.UnimplementedError(f"there is no filesystem for {scheme}://, as in {uri!r}")
    return _by_scheme[scheme], _by_scheme[scheme].translate_name(uri)


def as_path(name: bytes) -> str:
    """The path that a string tensor's element spells."""
    return name.decode(errors="surrogateescape")


def join(directory: str, *names: str) -> str:
    return posixpath.join(directory, *names)


def parent(uri: str) -> str:
    """The directory that holds a file. It is "" for a bare name."""
    path = split_uri(uri)[2]
    return uri.removesuffix(path) + posixpath.dirname(path)


def open_to_read(uri: str) -> RandomAccessFile:
    system, path = _locate(uri)
    return system.new_random_access_file(path)


def open_to_write(uri: str, *, append: bool = False) -> WritableFile:
    system, path = _locate(uri)
    return system.new_appendable_file(path) if append else system.new_writable_file(path)


def read(uri: str) -> bytes:
    with closing(open_to_read(uri)) as file:
        buffer = memoryview(bytearray(stat(uri).length))
        return bytes(buffer[: file.read_into(0, buffer)])


def write(uri: str, data: bytes) -> None:
    with closing(open_to_write(uri)) as file:
        file.append(data)


def stat(uri: str) -> Stat:
    system, path = _locate(uri)
    return system.stat(path)


def exists(uri: str) -> bool:
    system, path = _locate(uri)
    return system.path_exists(path)


def is_dir(uri: str) -> bool:
    system, path = _locate(uri)
    return system.is_directory(path)


def children(uri: str) -> list[str]:
    system, path = _locate(uri)
    return sorted(system.get_children(path))


def glob(pattern: str) -> list[str]:
    system, path = _locate(pattern)
    origin = pattern.removesuffix(split_uri(pattern)[2])  # The scheme and host.
    return sorted(origin + split_uri(match)[2] for match in system.get_matching_paths(path))


def make_dirs(uri: str) -> None:
    system, path = _locate(uri)
    system.recursively_create_dir(path)


def delete(uri: str) -> None:
    system, path = _locate(uri)
    system.delete_file(path)


def delete_dir(uri: str) -> None:
    system, path = _locate(uri)
    system.delete_dir(path)


def rename(source: str, target: str) -> None:
    (origin, old), (destination, new) = _locate(source), _locate(target)
    if origin is not destination:
        raise errors.UnimplementedError(f"{source!r} and {target!r} are on different filesystems")
    origin.rename_file(old, new)


def copy(source: str, target: str, *, link: bool = False) -> None:
    """With `link`, the target is new and neither is written to again, so they may share storage."""
    (origin, old), (destination, new) = _locate(source), _locate(target)
    if origin is not destination:
        copy_between(origin, old, destination, new)
    elif link:
        origin.link_file(old, new)
    else:
        origin.copy_file(old, new)
