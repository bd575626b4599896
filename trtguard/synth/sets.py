"""Writing a recipe's files, and telling which files of a folder are really its own."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path

import numpy as np

from trtguard.core.digests import sha256_bytes
from trtguard.core.errors import file_errors
from trtguard.core.progress import progress
from trtguard.core.scratch import private_directory
from trtguard.model.generated import RECIPE_FILE, SIGNATURE_FILE
from trtguard.synth.generators.interface import generator_for
from trtguard.synth.recipe import GENERATORS, Generator, Library, Part, Recipe, parse_recipe

_LIBRARIES: Mapping[Generator, tuple[Library, ...]] = {
    "picture": ("numpy", "opencv"),
    "volume": ("numpy",),
    "text": ("faker", "numpy"),
    "table": ("faker", "numpy"),
    "numbers": ("numpy",),
    "audio": ("numpy",),
    "spectrogram": ("numpy",),
}
_ROWS_PER_FILE = 1024
_VALUES_PER_FILE = 1 << 20
_NAME = re.compile(r"(?P<folder>[^/]+)/(?P<index>[0-9]{6})\.\w+")


@dataclass(frozen=True)
class ProvenFiles:
    files: frozenset[str]
    hint: str = ""  # Why some of the set's files are not among them, and what to do.


def generate(recipe: Recipe, folder: Path) -> list[Path]:
    """Write the set, its recipe included, into a folder."""
    names = list(_file_names(recipe))
    with file_errors("the synthetic data", "write"):
        for part in recipe.parts:
            (folder / part.folder).mkdir(parents=True, exist_ok=True)
        (folder / RECIPE_FILE).write_bytes(recipe.dumps())
        with progress(f"Generating {recipe.purpose} data", len(names)) as advance:
            for name in names:
                (folder / name).write_bytes(_regenerate(recipe, name) or b"")
                advance(1)
    return [folder / name for name in (RECIPE_FILE, *names)]


def renew(folder: Path) -> list[Path]:
    """Make a set's files again with this machine's libraries. Any other file in it stays."""
    file = folder / RECIPE_FILE
    with file_errors(file):
        old = parse_recipe(file.read_bytes(), str(file))
    libraries = installed_libraries(part.generator for part in old.parts)
    recipe = old.model_copy(update={"libraries": libraries, "generators": GENERATORS})
    with file_errors(folder, "write to"), private_directory(folder) as draft:
        names = [path.relative_to(draft) for path in generate(recipe, draft)]
        (folder / SIGNATURE_FILE).unlink(missing_ok=True)
        for name in reversed(names):  # The recipe goes last.
            (folder / name).parent.mkdir(exist_ok=True)
            (draft / name).replace(folder / name)
    return [folder / name for name in names]


def proven_files(
    recipe: Recipe, folder: Path, files: Mapping[str, str], *, trusted_keys: Sequence[str] = ()
) -> ProvenFiles:
    """Of `files`, each a relative name with its SHA-256, those that are proven synthetic.

    `folder` holds the set's signature, if it has one, and `trusted_keys` are in PEM.
    """
    from trtguard.synth import signatures

    signature = signatures.read_signature(folder, recipe, trusted_keys)
    known = dict(signature.subjects) if signature and signature.trusted else {}
    asks_signature = signature is not None and files.get(SIGNATURE_FILE) == signature.sha256
    # An untrusted signature is part of the set only if all that it lists is.
    listed = signature.subjects if signature and asks_signature else {}
    wanted = [name for name in {**files, **listed} if name not in known]
    with progress("Regenerating synthetic data", len(wanted)) as advance:
        for name in wanted:
            if (data := _regenerate(recipe, name)) is not None:
                known[name] = sha256_bytes(data)
            advance(1)
    if asks_signature and listed.items() <= known.items():
        known[SIGNATURE_FILE] = files[SIGNATURE_FILE]
    matching = frozenset(name for name, digest in files.items() if known.get(name) == digest)
    changed = sum(name in known for name in files) - len(matching)
    return ProvenFiles(matching, _hint(recipe, changed) if changed else "")


def _file_names(recipe: Recipe) -> Iterator[str]:
    for part in recipe.parts:
        for index in range(math.ceil(recipe.samples / _per_file(part))):
            yield _name(part, index)


def installed_libraries(generators: Iterable[Generator]) -> dict[Library, str]:
    """The releases that these generators' bytes depend on, down to the minor number."""
    libraries = sorted({name for generator in generators for name in _LIBRARIES[generator]})
    return {library: ".".join(_release(library).split(".")[:2]) for library in libraries}


def _release(library: Library) -> str:
    # OpenCV comes in several distributions, and asking Faker itself would import all of it.
    if library == "opencv":
        return str(import_module("cv2").__version__)
    return metadata.version(library)


def _hint(recipe: Recipe, changed: int) -> str:
    here = installed_libraries(part.generator for part in recipe.parts)
    others = [
        f"{library} {made} (this is {here[library]})"
        for library, made in recipe.libraries.items()
        if here.get(library, made) != made
    ]
    if recipe.generators != GENERATORS:
        others.append("another trtguard")
    cause = f"The set was made with {' and '.join(others)}. " if others else ""
    return (
        f"{changed} file(s) differ from what this recipe makes, so they are scanned like any other "
        f"data. {cause}To make them again, run `trtguard synth --renew .` in its folder."
    )


def _per_file(part: Part) -> int:
    if part.generator in ("picture", "volume"):
        return 1
    return max(1, min(_ROWS_PER_FILE, _VALUES_PER_FILE // math.prod(part.shape)))


def _name(part: Part, index: int) -> str:
    return f"{part.folder}/{index:06}.{part.suffix}"


def _regenerate(recipe: Recipe, name: str) -> bytes | None:
    """One file's bytes, or None if the set has no such file. Each has a seed of its own."""
    if name == RECIPE_FILE:
        return recipe.dumps()
    if not (match := _NAME.fullmatch(name)):
        return None
    index = int(match["index"])
    for number, part in enumerate(recipe.parts):
        count = min(_per_file(part), recipe.samples - index * _per_file(part))
        if count > 0 and name == _name(part, index):
            stream = (int(recipe.purpose == "evaluation"), number, index)
            seed = np.random.SeedSequence(recipe.seed, spawn_key=stream)
            return generator_for(part).make(part, np.random.Generator(np.random.PCG64(seed)), count)
    return None
