"""Our settings in a cargo manifest. They come with a repository, so none can name a program, a file or a host."""

from typing import Annotated

import msgspec

from verus_agent.verus_adapter.errors import ToolError
from verus_agent.verus_adapter.flags import require_plain

_Count = Annotated[int, msgspec.Meta(gt=0)]
_Seconds = Annotated[float, msgspec.Meta(gt=0)]


class ManifestSettings(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    timeout: _Seconds | None = None
    max_runs: _Count | None = None
    max_units: _Count | None = None
    skip: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    all_features: bool = False
    no_default_features: bool = False


def settings_of(*tables: tuple[str, dict[str, object]]) -> ManifestSettings:
    """Each table comes with its name, for errors. Of two that hold a key, the later counts."""
    combined: dict[str, object] = {}
    for name, table in tables:
        try:
            require_plain(msgspec.convert(table, ManifestSettings).flags, name)
        except msgspec.ValidationError as error:
            known = ", ".join(ManifestSettings.__struct_encode_fields__)
            raise ToolError(f"{name} is not valid: {error}. The settings are {known}") from None
        combined |= table
    return msgspec.convert(combined, ManifestSettings)
