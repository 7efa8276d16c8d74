#!/usr/bin/env python3
"""Checks that docs/spec*.md explain each key of the spec's schema, with an example that works.

A table's row is an example if its first cell has a fragment such as `"counted": true`. That must be
part of a bundled spec or of one of the pages' whole samples, which other tests generate. A key that
has no such row must be in a whole sample, and be named in the text.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = ROOT / "specs/spec.schema.json"
# They mean the same in every entry, so one example of each is enough.
COMMON = {"note", "optional", "since", "until"}

# An object of the schema that has properties, as its file and its JSON pointer.
Place = tuple[Path, str]
Use = tuple[Place, str, Any]

files: dict[Path, Any] = {}


def node_at(place: Place) -> Any:
    path, pointer = place
    if path not in files:
        files[path] = json.loads(path.read_text())
    node = files[path]
    for step in pointer.split("/")[1:]:
        node = node[int(step) if isinstance(node, list) else step]
    return node


def below(place: Place, step: str) -> Place:
    return place[0], f"{place[1]}/{step}"


def alternatives(place: Place) -> Iterator[Place]:
    node = node_at(place)
    if not isinstance(node, dict):
        return
    yield place
    if "$ref" in node:
        name, _, pointer = node["$ref"].partition("#")
        yield from alternatives((place[0].parent / name if name else place[0], pointer))
    for index in range(len(node.get("anyOf", []))):
        yield from alternatives(below(place, f"anyOf/{index}"))


def all_keys(start: Place) -> Iterator[tuple[Place, str]]:
    for place in alternatives(start):
        node = node_at(place)
        for key in node.get("properties", {}):
            yield place, key
            yield from all_keys(below(place, f"properties/{key}"))
        for step in {"items", "additionalProperties"} & node.keys():
            yield from all_keys(below(place, step))


def uses(start: Place, value: Any) -> Iterator[Use]:
    for place in alternatives(start):
        node = node_at(place)
        if isinstance(value, list) and "items" in node:
            for item in value:
                yield from uses(below(place, "items"), item)
        for key, item in value.items() if isinstance(value, dict) else ():
            if key in node.get("properties", {}):
                yield place, key, item
                yield from uses(below(place, f"properties/{key}"), item)
            elif "additionalProperties" in node:
                yield from uses(below(place, "additionalProperties"), item)


def is_part(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(
            key in whole and is_part(item, whole[key]) for key, item in part.items()
        )
    if isinstance(part, list) and isinstance(whole, list):
        return all(any(is_part(item, other) for other in whole) for item in part)
    return type(part) is type(whole) and bool(part == whole)


def examples(text: str) -> Iterator[tuple[str, Any]]:
    for cell in re.findall(r'^\| (`"[^|]*)\|', text, re.MULTILINE):
        for fragment in re.findall(r"`([^`]*)`", cell):
            yield from json.loads(f"{{{fragment}}}").items()


def main() -> int:
    top = (SCHEMA, "")
    text = "".join(page.read_text() for page in sorted(ROOT.glob("docs/spec*.md")))
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    samples = re.findall(r"```json\n(.*?)```", text, re.DOTALL)
    sampled = [use for sample in samples for use in uses(top, json.loads(sample))]
    specs = [*ROOT.glob("specs/*.json"), *ROOT.glob("specs/parts/*.json")]
    bundled = [path for path in specs if not path.name.endswith(".schema.json")]
    working = sampled + [
        use for path in bundled for use in uses(top, json.loads(path.read_text()))
    ]

    problems = []
    shown = [use for use in sampled if re.search(f'[`"]{re.escape(use[1])}[`"]', prose)]
    for key, value in examples(prose):
        sources = [use for use in working if use[1] == key and is_part(value, use[2])]
        if not sources:
            problems.append(
                f'"{key}": {json.dumps(value)} is in no bundled spec and in no sample'
            )
        for place, _, _ in sources:
            shown += uses(place, {key: value})

    covered = {(place, key) for place, key, _ in shown}
    common = COMMON & {key for _, key in covered}
    for (path, pointer), key in sorted(set(all_keys(top)) - covered):
        if key not in common:
            problems.append(
                f'docs/spec*.md need an example of "{key}", of {path.name}#{pointer}'
            )
    for problem in problems:
        print(problem)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
