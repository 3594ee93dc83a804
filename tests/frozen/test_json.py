"""The keys of --json. A line of json_keys.txt is a key, its type and the commands that have it."""
import collections
import re
import warnings
from pathlib import Path

TYPES = {dict: "object", list: "list", str: "string", bool: "boolean", int: "number",
         float: "number", type(None): "null"}
# Objects whose keys are data: operators, types, paths and so on.
TABLE = re.compile(r"(campaigns\.)?coverage"
                   r"(\.\*\.((?!reach)\w+|reach\.(extents|pairs(\.\*)?)))?")


def keys_of(value, path=""):
    if path:
        yield path, TYPES[type(value)]
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys_of(item, f"{path}.{'*' if TABLE.fullmatch(path) else key}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")


def reports(report, case_file, fault, folder):
    """Runs each command so that every key shows, and yields its name and its report."""
    good, bad = case_file("good.json"), case_file("bad.json", {"in_channels": 33})
    (folder / "known.txt").write_text("op=conv2d batch=2 # why\n")
    target, known = ["--target", fault], ["--known", "known.txt"]
    yield "fuzz", report(1, "fuzz", *target, *known, "--fail-fast", "--out", "found")
    yield "fuzz", report(0, "fuzz", "conv2d", "--cases", 5, "--shard", "0/2", "--out", "half")
    yield "replay", report(1, "replay", bad, case_file(params={"batch": 2}), *target, *known)
    yield "replay", report(0, "replay", good)
    yield "minimise", report(1, "minimise", bad, *target, "--emit", "c")
    yield "explain", report(1, "explain", bad, *target)
    yield "trace", report(0, "trace", good, "-o", "trace.json")
    yield "trace", report(1, "trace", bad, "-o", "trace.json", *target)
    yield "bench", report(1, "bench", good, bad, *target)
    yield "corpus-add", report(0, "corpus", "add", good)
    yield "corpus-merge", report(0, "corpus", "merge", "found", "--out", "joined")
    yield "corpus-merge", report(3, "corpus", "merge", "half", "--out", "joined-half")
    yield "corpus-stats", report(0, "corpus", "stats", "found")
    yield "export", report(0, "export", "out", good, bad)
    (folder / "out/0000/y.bin").write_bytes(bytes(4))
    yield "check", report(1, "check", "out")
    yield "ops", report(0, "ops")
    yield "targets", report(0, "targets", "--python", "./none")


def test_no_key_is_removed_or_retyped(report, case_file, tail_fault, tmp_path):
    seen = collections.defaultdict(set)
    for command, result in reports(report, case_file, tail_fault, tmp_path):
        for key, kind in keys_of(result):
            seen[command, key].add(kind)
    lines = (Path(__file__).parent / "json_keys.txt").read_text().splitlines()
    frozen = {(command, key): {kind} for key, kind, *commands in map(str.split, lines)
              for command in commands}
    for command, key in sorted(seen.keys() - frozen.keys()):
        warnings.warn(f"new for json_keys.txt: {key} {' '.join(seen[command, key])} {command}")
    assert {place: seen[place] for place in frozen} == frozen
