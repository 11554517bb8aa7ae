"""The part of a config that `push` can change, as one blob that is named by its content."""

from hashlib import sha256
from pathlib import Path, PurePosixPath

from msgspec import json

from tablewatch.config.files import SUFFIXES, files_under, named
from tablewatch.model.errors import BadInput, Failure
from tablewatch.store.base import Missing, Store
from tablewatch.store.formats import DamagedState, pack

PUSHABLE = ("suites", "watches", "contracts")

Files = dict[str, bytes]
"""By their paths in the config folder."""

_MAX_BYTES = 50_000_000


class DamagedConfig(Failure):
    def __init__(self, location: str) -> None:
        super().__init__(f"the config in {location} is damaged or missing; push it again")


def read_files(config: Path) -> Files:
    paths = [path for folder in PUSHABLE for path in files_under(config / folder)]
    try:
        if sum(path.stat().st_size for path in paths) > _MAX_BYTES:
            raise BadInput(f"{config}: its files are over the limit of {_MAX_BYTES:,} bytes")
        return {_name(path, config): path.read_bytes() for path in paths}
    except OSError as error:
        raise BadInput(f"{error.filename}: cannot be read: {error.strerror}") from None


def settings_digest(config: Path) -> str | None:
    """None without a settings file. Line endings do not count, since git may convert them."""
    found = named(config, *(f"settings{suffix}" for suffix in SUFFIXES))
    return sha256(found[0].read_bytes().replace(b"\r\n", b"\n")).hexdigest() if found else None


def digest_of(files: Files) -> str:
    return sha256(json.encode(files, order="sorted")).hexdigest()[:32]


def store_files(store: Store, files: Files) -> str:
    """Gives their digest."""
    store.write_blob(_key(digest := digest_of(files)), pack(files))
    return digest


def stored_files(store: Store, digest: str) -> Files:
    try:
        files = store.read(_key(digest), Files)
    except (DamagedState, Missing):
        raise DamagedConfig(store.location(_key(digest))) from None
    if digest_of(files) != digest or not all(map(_is_pushable, files)):
        raise DamagedConfig(store.location(_key(digest)))
    return files


def write_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _name(path: Path, config: Path) -> str:
    name = path.relative_to(config).as_posix()
    try:
        name.encode()
    except UnicodeEncodeError:
        raise BadInput(f"{path}: the file's name is not UTF-8; rename it") from None
    return name


def _is_pushable(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return len(parts) > 1 and parts[0].lower() in PUSHABLE and ".." not in parts


def _key(digest: str) -> str:
    return f"config/{digest}.json.gz"
