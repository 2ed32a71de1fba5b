"""package.py [FOLDER]: builds FOLDER/app, which azd deploys, and FOLDER/aks-cutover.zip of the same files.

ENGINE and CUTOVER_SITE are azd's options of those names. The same sources give the same zip, byte for byte.
Azure installs requirements.txt when it is deployed.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import struct
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bootstrap import HELM_PREFIX, HELM_SHA256, ROOT, VENV

FILES = ["LICENSE", "function_app.py", "host.json", "requirements.txt"]
FOLDERS = ["activities", "orchestrators", "shared", "triggers", "infra/roles"]
HELM = "bin/helm"
# Whatever its name was, and JSON too. infra/modules/settings.bicep has the same.
SITE = "site.yaml"

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_X86_64 = 62
_DYNAMIC_SEGMENTS = {2, 3}
_READ_SITE = """
import pathlib, sys
from shared.site_file import BadFile, read_site
try:
    read_site(pathlib.Path(sys.argv[1]))
except BadFile as error:
    sys.exit(str(error))
"""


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


def site_file(given: str) -> dict[str, bytes]:
    """Read as the app will read it, which takes the app's Python and not this one."""
    if not given:
        return {}
    path, python = ROOT / given, VENV / "bin/python"
    if not python.exists():
        raise Unfit(f"{python} is missing, and is needed to check the site file. `make package` installs it.")
    read = subprocess.run([str(python), "-c", _READ_SITE, str(path)], cwd=ROOT, capture_output=True, text=True)
    if read.returncode:
        raise Unfit(read.stderr.strip())
    return {SITE: path.read_bytes()}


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


def build(destination: Path, engine: str, site: str) -> Path:
    folder, archive = destination / "app", destination / "aks-cutover.zip"
    # First, so that a build that fails leaves no earlier package to be deployed by mistake.
    shutil.rmtree(folder, ignore_errors=True)
    archive.unlink(missing_ok=True)
    files = {name: source.read_bytes() for name, source in contents().items()} | {"host.json": host_json(engine)}
    files |= site_file(site)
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
        options = os.environ.get("ENGINE") or "storage", os.environ.get("CUTOVER_SITE", "").strip()
        built = build(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "dist", *options)
    except Unfit as error:
        sys.exit(f"No package: {error}")
    print(f"{built}: {built.stat().st_size / 1e6:.1f} MB, SHA-256 {hashlib.sha256(built.read_bytes()).hexdigest()}")
