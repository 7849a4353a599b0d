"""Keeps schemas in SQLite. No written proof depends on it."""

import contextlib
import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import platformdirs

from verus_agent.agent.schemas.schema import Schema
from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.syntax.tokens import ParseError

FORMAT = 1
_APPLICATION = 0x56414C42
_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Library:
    """The file appears with the first schema. Each method raises `ToolError` for a file that cannot be used."""

    path: Path

    @classmethod
    def of_project(cls, path: Path) -> Library:
        """A project is the git checkout around a path, or else its outermost cargo package, or else its folder."""
        folder = path.resolve() if path.is_dir() else path.resolve().parent
        around = [folder, *folder.parents]
        checkouts = (found for found in around if (found / ".git").exists())
        packages = (found for found in reversed(around) if (found / "Cargo.toml").is_file())
        project = next(checkouts, None) or next(packages, folder)
        name = f"{project.name[:40]}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:16]}.sqlite"
        return cls(platformdirs.user_data_path("verus-agent") / "libraries" / name)

    def schemas(self) -> list[Schema]:
        """Oldest first."""
        if not self.path.exists():
            return []
        with self._open() as database:
            rows = database.execute("SELECT CAST(coalesce(schema, '') AS BLOB) FROM schemas ORDER BY rowid").fetchall()
            return [_decode(row[0]) for row in rows]

    def add(self, schemas: Sequence[Schema]) -> None:
        """Of two that say the same of the same definitions, the first stays."""
        if schemas:
            rows = ((_key(schema), _encode(schema)) for schema in schemas)
            with self._open() as database:
                database.executemany("INSERT OR IGNORE INTO schemas VALUES (?, ?)", rows)

    def clear(self) -> int:
        if not self.path.exists():
            return 0
        with self._open() as database:
            database.execute("PRAGMA secure_delete = ON")
            return database.execute("DELETE FROM schemas").rowcount

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS)) as database, database:
                if self._identity(database) == (0, 0, 0):
                    database.executescript(
                        f"BEGIN IMMEDIATE; PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT};"
                        "CREATE TABLE IF NOT EXISTS schemas (key TEXT PRIMARY KEY, schema TEXT NOT NULL); COMMIT"
                    )
                application, version, _ = self._identity(database)
                if application != _APPLICATION:
                    raise ToolError(f"{self.path} is not a schema library")
                if version > FORMAT:
                    raise ToolError(f"{self.path} has format {version}, from a later verus-agent; this reads {FORMAT}")
                yield database
        except (sqlite3.Error, OSError, ValueError, ParseError) as error:
            raise ToolError(f"cannot use the schema library {self.path}: {error}") from None

    @staticmethod
    def _identity(database: sqlite3.Connection) -> tuple[int, int, int]:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = database.execute(query).fetchone()
        return application, version, tables


class _Seal(msgspec.Struct):
    checksum: int | None = None


def _checksum(schema: Schema) -> int:
    return zlib.crc32(msgspec.json.encode(schema))


def _encode(schema: Schema) -> str:
    return msgspec.json.encode({**msgspec.structs.asdict(schema), "checksum": _checksum(schema)}).decode()


def _decode(row: bytes) -> Schema:
    """Parsing is dear, and most runs use no schema. So only one that may not be as it was stored is parsed now."""
    schema = msgspec.json.decode(row, type=Schema)
    if msgspec.json.decode(row, type=_Seal).checksum != _checksum(schema):
        _ = schema.lemma
    return schema


def _key(schema: Schema) -> str:
    return " ".join([schema.meaning, *(meaning for _, meaning in schema.uses)])
