"""Opening what a person names. An archive is unpacked into a temporary folder, so formats see only files.

Archives are untrusted. Sizes are checked before anything is written, links are never made, and no member can
leave the folder.
"""

import gzip
import lzma
import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from nafuda.base.errors import MAX_DEPTH, BadInput, too_deep
from nafuda.transfer.formats.common.source import MAX_BYTES, Source, too_large

MAX_MEMBERS = 200_000
_MAX_HEADER_BYTES = 2**20

_ZIP_MAGIC = (b"PK\3\4", b"PK\5\6")
_GZIP_MAGIC = b"\x1f\x8b"
_XZ_MAGIC = b"\xfd7zXZ\0"
_TAR_MAGIC, _TAR_MAGIC_OFFSET = b"ustar", 257
_TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_UNPACKING_ERRORS = (
    OSError, EOFError, ValueError, RuntimeError,
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError,
)  # fmt: skip


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Yield a file or a folder as it is, or the contents of an archive."""
    if not os.path.exists(path):
        raise BadInput(f"{path} does not exist. Check the path.")
    source = Source(path)
    if not (source.is_file or source.is_dir):
        raise BadInput(f"{path} is not a regular file or a folder. Save it to a file first.")
    try:
        if source.is_file and _is_archive(source):
            with tempfile.TemporaryDirectory(prefix="nafuda-import-") as folder:
                yield Source(_unpack(source, Path(folder, source.name)), source.where)
        else:
            yield source
    except MemoryError:
        raise BadInput(
            f"{path} holds a document or a record too large for this machine's memory. Import it in parts."
        ) from None


def _is_archive(source: Source) -> bool:
    start = source.first_bytes(_TAR_MAGIC_OFFSET + len(_TAR_MAGIC))
    return (
        start.startswith((*_ZIP_MAGIC, _GZIP_MAGIC, _XZ_MAGIC))
        or start[_TAR_MAGIC_OFFSET:] == _TAR_MAGIC
        or source.name.lower().endswith(_TAR_SUFFIXES)
    )


def _unpack(source: Source, folder: Path) -> Path:
    """Unpack into `folder`, and return it or, since people often pack a whole folder, the one thing in it."""
    start = source.first_bytes(2)
    try:
        folder.mkdir()
        if start.startswith(b"PK"):
            _unzip(source, folder)
        elif start.startswith(_GZIP_MAGIC) and not _is_tar(source):
            _gunzip(source, folder)
        else:
            _untar(source, folder)
    except _UNPACKING_ERRORS as error:
        raise BadInput(f"{source.where} cannot be unpacked: {error}. Make the archive again.") from None
    contents = [path for path in folder.iterdir() if path.name != "__MACOSX" and path.name[:2] != "._"]
    return contents[0] if len(contents) == 1 else folder


class _BoundedTarInfo(tarfile.TarInfo):
    """Refuses a huge long name or extended header, which tarfile would read whole."""

    # tarfile's source names this as the method to override. Newer Pythons do not call `frombuf`.
    def _proc_member(self, archive: tarfile.TarFile) -> object:
        if self.size < 0 or (self.size > _MAX_HEADER_BYTES and not self.isfile()):
            raise RuntimeError("a header in it is over the limit of 1 MiB")
        return super()._proc_member(archive)  # type: ignore[misc]


def _is_tar(source: Source) -> bool:
    try:
        tarfile.open(source.path, tarinfo=_BoundedTarInfo).close()
    except tarfile.TarError:
        return False
    return True


def _gunzip(source: Source, folder: Path) -> None:
    with gzip.open(source.path) as stream:
        size = 0
        while block := stream.read(2**20):  # measured first, so that a bomb never reaches the disk
            size += len(block)
            _check_totals(source, 1, size)
        stream.seek(0)
        _save(stream, folder / source.path.stem)


def _unzip(source: Source, folder: Path) -> None:
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        # zipfile gives no more of a member than its declared size, so the sum can be trusted.
        _check_totals(source, len(members), sum(member.file_size for member in members))
        for member in members:
            target = _member_path(source, folder, member.filename)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile would unpack any amount of these in memory before it looks at the size.
                raise ValueError("it is a ZIP that is not compressed with deflate")
            if not member.is_dir() and not stat.S_ISLNK(member.external_attr >> 16):
                _save(archive.open(member), target)


def _untar(source: Source, folder: Path) -> None:
    with tarfile.open(source.path, tarinfo=_BoundedTarInfo) as archive:
        size = 0
        for count, member in enumerate(archive, 1):
            size += member.size
            _check_totals(source, count, size)
        for member in archive.getmembers():
            target = _member_path(source, folder, member.name)
            if member.isfile() and (stream := archive.extractfile(member)):
                _save(stream, target)


def _check_totals(source: Source, members: int, size: int) -> None:
    if size > MAX_BYTES:
        raise too_large(source.where)
    if members > MAX_MEMBERS:
        raise BadInput(f"{source.where} holds more than the limit of {MAX_MEMBERS:,} files. Unpack it first.")


def _member_path(source: Source, folder: Path, name: str) -> Path:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts:
        raise BadInput(
            f"{source.where} holds {name[:200]!r}, which points outside the archive. Pack it without that."
        )
    if len(path.parts) > MAX_DEPTH + 1:
        raise too_deep(f"{source.where}, {name[:60]!r}")
    return folder.joinpath(*path.parts)


def _save(stream: IO[bytes] | gzip.GzipFile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with stream, target.open("wb") as file:
        shutil.copyfileobj(stream, file)
