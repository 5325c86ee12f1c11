"""Finding files and opening them, compressed or not."""

import glob
import io
import lzma
import os
import re
import zipfile
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from fastlogreg.output.messages import Note

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED = {*CODECS, ".xz", ".zip"}
NOTICE = re.compile("readme|licen[sc]e", re.IGNORECASE)
DATA = {"", ".csv", ".tsv", ".tab", ".txt", ".data", ".parquet", ".pq", ".libsvm", ".svm"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
HEAD_LINES, HEAD_SIZE, LONGEST_LINE = 300, 2**22, 2**26


def find(places: Iterable[Any]) -> tuple[dict[Path, dict[str, str]], list[Note]]:
    """The files that names, folders and patterns stand for, and notes on those passed over."""
    files, others = dict[Path, dict[str, str]](), list[Path]()
    for place in (Path(place).expanduser() for place in places):
        is_pattern = not place.exists()
        found = sorted(map(Path, glob.glob(str(place), recursive=True))) if is_pattern else [place]
        if not found:
            raise FileNotFoundError(2, "No such file or directory", str(place))
        fixed = takewhile(lambda part: not set(part) & {*"*?["}, place.parts)
        given = len([*fixed] if is_pattern else place.parts)
        for path in found:
            if not (path.is_dir() or path.is_file()):
                raise ValueError(f"{path} is a pipe or a device, which cannot be reread. Save it.")
            is_named = not is_pattern or (place.name != "*" and not is_marker(path))
            for inner in filter(Path.is_file, sorted(path.rglob("*")) or [path]):
                below = inner.relative_to(path if is_named else path.parent).parts
                is_hidden = any(part.startswith((".", "_", "~$")) for part in below)
                is_data = plain_suffix(inner) in DATA and not NOTICE.match(inner.name)
                if not below or (not is_hidden and is_data):
                    files[inner] = partition_keys(inner.parent.parts[given:])
                elif not is_marker(inner):
                    others.append(inner)
    if not files:
        raise ValueError("The folder has no CSV, TSV, Parquet or LIBSVM files.")
    note = f"Passed over {len(others):,} of the folder's files by their names, such as "
    return files, [Note(f"{note}{other.name!r}.") for other in others[:1]]


def is_marker(path: Path) -> bool:
    """A file of the system's or of a writer's own, such as .DS_Store or _SUCCESS."""
    return path.name.startswith(".") or (path.name.startswith("_") and not path.suffix)


def partition_keys(folders: Iterable[str]) -> dict[str, str]:
    """A partitioned set keeps some columns in the names of its folders, as in year=2020/."""
    pairs = (unquote(folder).split("=", 1) for folder in folders if "=" in folder)
    return {name: value.replace("__HIVE_DEFAULT_PARTITION__", "") for name, value in pairs}


def plain_suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def open_bytes(path: Path | bytes) -> Any:
    if isinstance(path, bytes):
        return io.BytesIO(path)
    if path.suffix.lower() == ".xz":
        return lzma.open(path)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX" not in n]
            if len(names) != 1:
                raise ValueError(f"{path} holds {len(names)} files. Unpack it, and name one.")
            try:
                return archive.open(names[0])
            except NotImplementedError, RuntimeError:
                cause = "has a password, or a compression such as Deflate64 that Python lacks"
                raise ValueError(f"{path} {cause}. Unpack it first.") from None
    return pa.input_stream(os.fspath(path), compression=CODECS.get(path.suffix.lower()))


def open_text(path: Path | bytes, encoding: str | None) -> Any:
    return io.TextIOWrapper(open_bytes(path), encoding or "utf-8-sig", newline="")


def is_binary(path: Path) -> bool:
    """Whether no encoding would make text of it. UTF-16 has NULs too, but then in most letters."""
    with open_bytes(path) as file:
        start = file.read(4096)
    is_utf16 = start[:2] in (b"\xff\xfe", b"\xfe\xff") or re.match(rb"\0?([\t-~]\0){4}", start)
    return b"\0" in start and not is_utf16


def head_of(path: Path | bytes, encoding: str | None) -> list[str]:
    """The first lines: enough to tell how the file is laid out."""
    lines, size = list[str](), 0
    with open_text(path, encoding) as file:
        while len(lines) < HEAD_LINES and size < HEAD_SIZE + 8 * max(map(len, lines), default=0):
            if not (line := file.readline(LONGEST_LINE)):
                break
            if "\0" in line:
                raise UnicodeError
            if len(line) == LONGEST_LINE:
                raise ValueError(f"A line has over {LONGEST_LINE:,} characters.")
            lines.append(line.removeprefix("\ufeff"))
            size += len(line) * bool(line.strip())
    return lines
