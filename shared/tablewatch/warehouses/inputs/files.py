"""Which files an argument stands for, and which table they become."""

import glob
import os
import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path, PurePath

from tablewatch.model.errors import BadInput
from tablewatch.warehouses.catalog import is_glob


class Format(StrEnum):
    PARQUET = "Parquet"
    CSV = "CSV"
    JSON = "JSON Lines"


_FORMATS = {
    **dict.fromkeys(("parquet", "parq", "pq"), Format.PARQUET),
    **dict.fromkeys(("csv", "tsv", "txt"), Format.CSV),
    **dict.fromkeys(("jsonl", "ndjson", "json"), Format.JSON),
}
_NAME = re.compile(rf"(.+)\.({'|'.join(_FORMATS)})(?:\.gz|\.zst)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Files:
    """A file, a glob, or a folder that is named like a file, as Spark writes them."""

    given: str

    def __post_init__(self) -> None:
        if "://" in self.given:
            raise BadInput(
                f"`{self.given.partition('://')[0]}://` cannot be read; give a local file"
            )
        if re.search("[\ud800-\udfff]", self.given):
            raise BadInput(f"the name {self.given!a} is not UTF-8; rename the file")
        if not _NAME.fullmatch(PurePath(self.given).name):
            cause = f"`{self.given}` must end in .parquet, .csv, .tsv, .jsonl or .json"
            if self._path.is_dir():
                cause += f"; for a folder, give a glob such as {self._path / '**/*.parquet'}"
            raise BadInput(cause)

    @property
    def format(self) -> Format:
        return _FORMATS[self._name_parts[1].lower()]

    @property
    def is_one_file(self) -> bool:
        return self._path.is_file()

    @property
    def stem(self) -> str:
        """Of a glob: what comes before its first wildcard, or else its nearest plain folder."""
        stem = self._name_parts[0]
        if self._path.exists():
            return stem
        start = re.split(r"[*?\[]", stem)[0].rstrip("_-. ") if is_glob(stem) else stem
        folders = (f.name for f in PurePath(self.given).parents if not is_glob(f.name))
        if not (name := start or next(folders, "")) or name == "..":
            raise BadInput(f"`{self.given}` needs a table's name, as in orders={self.given}")
        return name

    def paths(self) -> list[str]:
        """As they are now. A name with brackets in it is a glob only if there is no such file."""
        if self.is_one_file:
            return [str(self._path)]
        if self._path.is_dir():
            inner = self._path.rglob(f"[!._]*.{self._name_parts[1]}*")
            found = [str(path) for path in inner if _NAME.fullmatch(path.name)]
        else:
            found = glob.glob(str(self._path), recursive=True)  # noqa: PTH207
        named = set(self._path.parts)
        return sorted(
            path
            for path in found
            if Path(path).is_file() and not any(map(_is_hidden, {*Path(path).parent.parts} - named))
        )

    @property
    def absence(self) -> str:
        if is_glob(self.given) or self._path.is_dir():
            return f"`{self.given}` matches no file"
        return f"there is no file `{self.given}`"

    @property
    def _path(self) -> Path:
        return Path(os.path.expanduser(self.given))  # noqa: PTH111 (Path's raises on ~$a.csv)

    @property
    def _name_parts(self) -> tuple[str, str]:
        parts = _NAME.fullmatch(PurePath(self.given).name)
        assert parts
        return parts[1], parts[2]


def _is_hidden(folder: str) -> bool:
    """Writers keep unfinished files and logs in folders such as _temporary. _day=1 is data."""
    return folder[0] in "._" and "=" not in folder
