"""The build backend that pip calls. It requires no Python package, so a build needs no network.

A wheel holds the Python package, and in its folder `native` the rest of what CMake installs.
"""
from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPANIONS = "libexec/tilediff"
BINARIES = ("bin/tilediff", f"{COMPANIONS}/python/libtilediff_python.so")
ADVICE = ("To build it on Debian or Ubuntu, first run:\n"
          "  apt-get install gcc libc6-dev make cmake libcjson-dev libsleef-dev")

# The libraries that a wheel takes along, and where distributions keep their licences.
LICENCES = {"libcjson": ("share/doc/libcjson1/copyright", "share/licenses/cjson/LICENSE*"),
            "libsleef": ("share/doc/libsleef3/copyright", "share/licenses/sleef/LICENSE*")}
GLIBC = re.compile(r"(libc|libm|libdl|libpthread|librt)\.so|ld-linux")


def version() -> str:
    text = (ROOT / "CMakeLists.txt").read_text(encoding="utf-8")
    return str(re.findall(r"^project\(tilediff VERSION (\S+)", text, re.M)[0])


def metadata() -> str:
    """This is not in pyproject.toml, because Python reads TOML only from 3.11 on."""
    return f"""Metadata-Version: 2.1
Name: tilediff
Version: {version()}
Summary: Differential verification and fuzzing for tensor kernels
License: Apache-2.0
Classifier: Operating System :: POSIX :: Linux
Requires-Python: >=3.9
Requires-Dist: numpy
Description-Content-Type: text/markdown

{(ROOT / "README.md").read_text(encoding="utf-8")}"""


def write_dist_info(folder: Path) -> Path:
    info = folder / f"tilediff-{version()}.dist-info"
    (info / "licenses").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(ROOT / "LICENSE", info / "licenses/LICENSE")
    (info / "METADATA").write_text(metadata(), encoding="utf-8")
    (info / "entry_points.txt").write_text(
        "[console_scripts]\ntilediff = tilediff.installation:run_program\n", encoding="utf-8")
    return info


def check_tools() -> None:
    if sys.platform != "linux":
        raise SystemExit("tilediff runs on Linux only.")
    compilers = os.environ.get("CC", "").split()[:1] or ["cc", "gcc", "clang"]
    missing = [names[0] for names in (compilers, ["cmake"], ["make", "ninja"], ["readelf"])
               if not any(map(shutil.which, names))]
    if missing:
        raise SystemExit(f"tilediff cannot be built without {', '.join(missing)}. {ADVICE}")


def cmake(*arguments: object) -> None:
    # pip hides the environment's packages from a build, and cmake itself may be one of them.
    environment = {name: value for name, value in os.environ.items()
                   if name not in ("PYTHONPATH", "PYTHONNOUSERSITE", "DESTDIR")}
    environment.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    if subprocess.run(["cmake", *map(str, arguments)], env=environment).returncode != 0:
        raise SystemExit(f"tilediff could not be built; the reason is above. {ADVICE}")


def build(folder: Path, prefix: Path) -> None:
    """Leaves out the engines and adapters, which would tie the wheel to more of this machine."""
    check_tools()
    cmake("-S", ROOT, "-B", folder, "-G", "Ninja" if shutil.which("ninja") else "Unix Makefiles",
          "-DCMAKE_BUILD_TYPE=Release", "-DTILEDIFF_ENGINES=OFF", "-DTILEDIFF_ADAPTERS=OFF",
          "-DCMAKE_INSTALL_LIBDIR=lib", "-DCMAKE_INSTALL_LIBEXECDIR=libexec",
          # The first two lead from the program and from the Python library to the companions.
          f"-DCMAKE_INSTALL_RPATH=$ORIGIN/../{COMPANIONS};$ORIGIN/..",
          "-DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON")
    cmake("--build", folder)
    cmake("--install", folder, "--prefix", prefix, "--strip")


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), encoding="utf-8",
                                   env={**os.environ, "LC_ALL": "C"})


def bundle_libraries(native: Path, licences: Path) -> bool:
    """Copies each library whose licence is at hand. Returns whether only glibc is still needed."""
    needed = dict(re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$",
                             output_of("ldd", *(native / name for name in BINARIES)), re.M))
    complete = True
    for soname, path in needed.items():
        if GLIBC.match(os.path.basename(soname)):
            continue
        name, library = soname.partition(".")[0], Path(path).resolve()
        found = [file for folder in library.parents for pattern in LICENCES.get(name, ())
                 for file in folder.glob(pattern)]
        if found:
            shutil.copyfile(library, native / COMPANIONS / soname)
            shutil.copyfile(found[0], licences / f"{name}.txt")
        else:
            print(f"warning: no licence was found for {soname}, so the wheel leaves it out and "
                  "works only where it is installed", file=sys.stderr)
            complete = False
    return complete


def platform_tag(native: Path, needs_only_glibc: bool) -> str:
    """manylinux promises to run on any CPU of the architecture, from some version of glibc on."""
    machine = sysconfig.get_platform().partition("-")[2]
    files = [*(native / name for name in BINARIES), *(native / COMPANIONS).glob("lib*.so.*")]
    versions = output_of("readelf", "--version-info", "--wide", *files)
    minors = [int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", versions)]
    if "GLIBC_ABI_DT_RELR" in versions:
        minors.append(36)
    chose_cpu = re.search(r"(^|\s)-m", f"{os.getenv('CC', '')} {os.getenv('CFLAGS', '')}")
    if needs_only_glibc and minors and not chose_cpu:
        return f"manylinux_2_{max(minors)}_{machine}"
    return f"linux_{machine}"


def write_zip(tree: Path, record: str, path: Path) -> None:
    rows = io.StringIO()
    table = csv.writer(rows, lineterminator="\n")
    with zipfile.ZipFile(path, "w") as archive:
        def add(name: str, data: bytes, executable: bool) -> None:
            entry = zipfile.ZipInfo(name)  # dated 1980, so that equal trees give equal wheels
            entry.external_attr = (0o100755 if executable else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)

        for file in sorted(filter(Path.is_file, tree.rglob("*"))):
            name, data = file.relative_to(tree).as_posix(), file.read_bytes()
            add(name, data, bool(file.stat().st_mode & 0o100))
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            table.writerow([name, f"sha256={digest}", len(data)])
        table.writerow([record, "", ""])
        add(record, rows.getvalue().encode(), False)


def pack(prefix: Path, destination: Path) -> str:
    """Makes a wheel of the installation under `prefix`, and returns the file's name."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        package = (prefix / COMPANIONS / "python/tilediff").resolve()
        native = tree / "tilediff/native"
        shutil.copytree(package, tree / "tilediff", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(prefix, native)
        shutil.rmtree(native / COMPANIONS / "python/tilediff")
        (tree / "tilediff/py.typed").touch()
        info = write_dist_info(tree)
        tag = f"py3-none-{platform_tag(native, bundle_libraries(native, info / 'licenses'))}"
        (info / "WHEEL").write_text("Wheel-Version: 1.0\nGenerator: tilediff\n"
                                    f"Root-Is-Purelib: false\nTag: {tag}\n", encoding="utf-8")
        name = f"tilediff-{version()}-{tag}.whl"
        write_zip(tree, f"{info.name}/RECORD", destination / name)
    return name


# The hooks of PEP 517.

def prepare_metadata_for_build_wheel(metadata_directory: str,
                                     config_settings: object = None) -> str:
    return write_dist_info(Path(metadata_directory)).name


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: str | None = None) -> str:
    with tempfile.TemporaryDirectory(prefix="tilediff-") as scratch:
        build(Path(scratch, "build"), Path(scratch, "prefix"))
        return pack(Path(scratch, "prefix"), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Takes the files that git tracks, so it needs a checkout."""
    stem = f"tilediff-{version()}"
    names = output_of("git", "-C", ROOT, "ls-files", "-z").rstrip("\0").split("\0")
    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for name in names:
            archive.add(ROOT / name, f"{stem}/{name}")
        text = metadata().encode()
        entry = tarfile.TarInfo(f"{stem}/PKG-INFO")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    return f"{stem}.tar.gz"
