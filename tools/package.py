"""package.py [FOLDER]: builds FOLDER/app, which azd deploys, and FOLDER/aks-cutover.zip of the same files.

ENGINE is azd's option of that name. The same sources give the same zip, byte for byte.
Azure installs requirements.txt when it is deployed.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import struct
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bootstrap import HELM_PREFIX, HELM_SHA256, ROOT

FILES = ["LICENSE", "function_app.py", "host.json", "requirements.txt"]
FOLDERS = ["activities", "orchestrators", "shared", "triggers", "infra/roles"]
HELM = "bin/helm"

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_X86_64 = 62
_DYNAMIC_SEGMENTS = {2, 3}


class Unfit(Exception):
    pass


def check_helm(path: Path, sha256: str) -> None:
    """The Functions image has none of conda's libraries, so the binary may need none at all."""
    if not path.is_file():
        raise Unfit(f"{path} is missing. `make package` fetches it.")
    content = path.read_bytes()
    if (found := hashlib.sha256(content).hexdigest()) != sha256:
        raise Unfit(f"{path} has the SHA-256 {found}, and not the pinned {sha256}.")
    if not content.startswith(_ELF_64_LITTLE_ENDIAN) or struct.unpack_from("<H", content, 18)[0] != _X86_64:
        raise Unfit(f"{path} is not a program for Linux on x86-64.")
    (table,), (size, count) = struct.unpack_from("<Q", content, 32), struct.unpack_from("<HH", content, 54)
    if _DYNAMIC_SEGMENTS & {struct.unpack_from("<I", content, table + index * size)[0] for index in range(count)}:
        raise Unfit(f"{path} needs shared libraries.")


def files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__" or path.suffix == ".pyc":
            continue
        if path.is_symlink():
            raise Unfit(f"{path} is a link, and would bring in a file from elsewhere.")
        yield from files_in(path) if path.is_dir() else [path]


def host_json(engine: str) -> bytes:
    """Azure's scale controller reads the file and not the app's settings, so it would watch the wrong queues."""
    written = (ROOT / "host.json").read_bytes()
    if engine == "storage":
        return written
    if engine != "scheduler":
        raise Unfit(f"ENGINE is {engine!r}, and has to be storage or scheduler.")
    host = json.loads(written)
    provider = {"type": "azureManaged", "connectionStringName": "SCHEDULER_CONNECTION"}
    host["extensions"]["durableTask"]["storageProvider"] = provider
    return json.dumps(host, indent=2).encode()


def contents() -> dict[str, Path]:
    """By name in the package."""
    check_helm(HELM_PREFIX / HELM, HELM_SHA256)
    app = [ROOT / name for name in FILES] + [path for name in FOLDERS for path in files_in(ROOT / name)]
    licences = HELM_PREFIX / "licenses"
    return {
        **{path.relative_to(ROOT).as_posix(): path for path in app},
        **{f"licenses/helm/{path.relative_to(licences).as_posix()}": path for path in files_in(licences)},
        HELM: HELM_PREFIX / HELM,
    }


def build(destination: Path, engine: str) -> Path:
    folder, archive = destination / "app", destination / "aks-cutover.zip"
    # First, so that a build that fails leaves no earlier package to be deployed by mistake.
    shutil.rmtree(folder, ignore_errors=True)
    archive.unlink(missing_ok=True)
    files = {name: source.read_bytes() for name, source in contents().items()} | {"host.json": host_json(engine)}
    folder.mkdir(parents=True)
    unfinished = archive.with_suffix(".part")
    with zipfile.ZipFile(unfinished, "w") as package:
        for name, content in sorted(files.items()):
            mode = 0o755 if name == HELM else 0o644
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            (folder / name).chmod(mode)
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, (0o100000 | mode) << 16
            package.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return unfinished.replace(archive)


if __name__ == "__main__":
    try:
        built = build(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist", os.environ.get("ENGINE") or "storage")
    except Unfit as error:
        sys.exit(f"No package: {error}")
    print(f"{built}: {built.stat().st_size / 1e6:.1f} MB, SHA-256 {hashlib.sha256(built.read_bytes()).hexdigest()}")
