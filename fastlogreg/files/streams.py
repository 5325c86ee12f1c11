"""Finding files and opening them, compressed or not."""

import glob
import io
import lzma
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

COMPRESSED = {".gz", ".bz2", ".zst", ".lz4", ".xz", ".zip"}
DATA = {"", ".csv", ".tsv", ".tab", ".txt", ".data", ".parquet", ".pq", ".libsvm", ".svm"}
HEAD_LINES, HEAD_SIZE, LONGEST_LINE = 300, 2**22, 2**26


def find(places: Iterable[Any]) -> tuple[list[Path], list[str]]:
    """The files that names, folders and patterns stand for, and notes on those passed over."""
    files, others = list[Path](), list[Path]()
    for place in (Path(place).expanduser() for place in places):
        found = (
            [place] if place.exists() else sorted(map(Path, glob.glob(str(place), recursive=True)))
        )
        if not found:
            raise FileNotFoundError(2, "No such file or directory", str(place))
        for path in found:
            if not (path.is_dir() or path.is_file()):
                raise ValueError(f"{path} is a pipe or a device, which cannot be reread. Save it.")
            if path.is_file():
                files.append(path)
            for inner in sorted(path.rglob("*")):
                is_hidden = any(part[0] in "._" for part in inner.relative_to(path).parts)
                if inner.is_file() and not is_hidden:
                    (files if plain_suffix(inner) in DATA else others).append(inner)
    if not files:
        raise ValueError("The folder has no CSV, TSV, Parquet or LIBSVM files.")
    note = f"Passed over {len(others):,} of the folder's files by their names, such as "
    return list(dict.fromkeys(files)), [f"{note}{other.name!r}." for other in others[:1]]


def plain_suffix(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def open_bytes(path: Path) -> Any:
    if path.suffix.lower() == ".xz":
        return lzma.open(path)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if n[-1] != "/" and "__MACOSX" not in n]
            if len(names) != 1:
                raise ValueError(f"{path} holds {len(names)} files. Unpack it, and name one.")
            return archive.open(names[0])
    return pa.input_stream(os.fspath(path), compression="detect")


def open_text(path: Path, encoding: str | None) -> Any:
    return io.TextIOWrapper(open_bytes(path), encoding or "utf-8-sig", newline="")


def head_of(path: Path, encoding: str | None) -> list[str]:
    """The first lines: enough to tell how the file is laid out."""
    lines, size = list[str](), 0
    with open_text(path, encoding) as file:
        while len(lines) < HEAD_LINES and size < HEAD_SIZE + 8 * max(map(len, lines), default=0):
            if not (line := file.readline(LONGEST_LINE)):
                break
            if "\0" in line:
                raise UnicodeError
            if len(line) == LONGEST_LINE:
                raise ValueError(f"{path} has a line of over {LONGEST_LINE:,} characters.")
            lines.append(line.removeprefix("\ufeff"))
            size += len(line) * bool(line.strip())
    return lines
