"""What the names of each input's outputs start with, so that none takes another's."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain, count, islice, takewhile
from pathlib import Path

from segcrf.base.errors import warn
from segcrf.io.folders import stem_of
from segcrf.io.identity import relative
from segcrf.io.outputs.publisher import lying_in, sources_of
from segcrf.io.outputs.receipts import FOLDER, PAINTED, Run, read_runs


def distinct_stems(
    inputs: Sequence[Path],
    folder: Path,
    kinds: Collection[str],
    protected: Iterable[Path],
    claims: "Claims | None" = None,
) -> list[str]:
    """Return a stem for each input, such that no output replaces another or a `protected` file.

    Inputs that share a stem get their folder or their extension added, which gives each the same
    name in every run, whatever their order. Names that differ only in case count as equal, as they
    do on some disks. With `claims`, the stems of earlier runs' inputs are avoided too.
    """
    namesakes = defaultdict(list)
    for path in inputs:
        namesakes[stem_of(path).casefold()].append(Path(os.path.abspath(path)))
    taken = _stems_in_use(folder, kinds, [*inputs, *protected]) if kinds else set()
    stems = {}
    # Those that need no new name choose first, so that they keep their own.
    for group in sorted(namesakes.values(), key=len):
        for path in sorted(group):
            wanted = _distinguished(path, group)
            numbered = (f"{wanted}-{number}" for number in count(2))
            names = (name for name in chain([wanted], numbered) if name.casefold() not in taken)
            stems[path] = claims.first_free(path, names, taken) if claims else next(names)
            taken.add(stems[path].casefold())
    return [stems[Path(os.path.abspath(path))] for path in inputs]


class Claims:
    """Which stems of a `folder` hold `kinds` of output that an input must leave alone.

    Those are another input's and, unless it `takes_painted`, what the editor exported. `pictures`
    gives the picture that an input describes, as scores do.
    """

    def __init__(
        self,
        folder: Path,
        kinds: Collection[str],
        pictures: Mapping[Path, Path] | None = None,
        takes_painted: bool = False,
    ) -> None:
        self._folder, self._kinds, self._takes_painted = folder, kinds, takes_painted
        self._pictures = {Path(os.path.abspath(p)): its for p, its in (pictures or {}).items()}

    def first_free(self, path: Path, names: Iterator[str], taken: Collection[str]) -> str:
        """Return the first of `names`, or else one that tells the input `path` from its holder."""
        files = list(filter(None, (path, self._pictures.get(path))))
        places = {relative(file, self._folder / FOLDER): "" for file in files}
        is_free = partial(self._is_free, places, cache(lambda: sources_of(self._folder, *files)))
        first = next(names)
        told_apart = [f"{first}-{path.parent.name}"] * bool(path.parent.name)
        others = (name for name in chain(told_apart, names) if name.casefold() not in taken)
        candidates = [first, *islice(others, 1)]
        for name in candidates:  # the one that it had before, though another is free by now
            if is_free(name) and any(run.sources for run in self._runs(name).values()):
                return name
        free = next(filter(is_free, chain(candidates, others)))
        if free != first and not self._runs(free):
            holder = "the editor" if PAINTED in self._runs(first) else "another input"
            warn(f"{self._folder / first}.* are from {holder}, so {path.name} gets {free}.*")
        return free

    def _is_free(
        self, places: Mapping[str, str], sources: Callable[[], Mapping[str, str]], stem: str
    ) -> bool:
        runs = self._runs(stem)
        is_its_own = all(r.is_from_place(places) or r.is_from(sources()) for r in runs.values())
        return is_its_own and (self._takes_painted or PAINTED not in runs)

    def _runs(self, stem: str) -> dict[str, Run]:
        """Return the runs that still have a file of one of the kinds."""
        starts = tuple(f"{stem}.{kind}." for kind in self._kinds)
        return {
            family: run
            for family, run in read_runs(self._folder, stem).items()
            if any(n.startswith(starts) and os.path.lexists(self._folder / n) for n in run.files)
        }


def shared_depth(files: Iterable[Path]) -> int:
    """Count the folders that all `files` lie in. Unlike ``commonpath``, it takes several drives."""
    levels = zip(*(file.parent.parts for file in files), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _stems_in_use(folder: Path, kinds: Collection[str], files: Iterable[Path]) -> set[str]:
    """Return the stems whose outputs could have the name of one of `files`."""
    stems = (stem_of(place).casefold() for place in lying_in(folder, files))
    names = (Path(stem.removesuffix(".coco")) for stem in stems)
    return {name.stem for name in names if name.suffix[1:] in kinds}


def _distinguished(path: Path, namesakes: list[Path]) -> str:
    folders = path.parent.parts[shared_depth(namesakes) :]
    parts = [stem_of(path), *(re.sub(r"[:\\]", "", part) for part in folders)]  # C:\ becomes C
    if sum(other.parent == path.parent for other in namesakes) > 1:
        parts.append(path.name.removeprefix(f"{stem_of(path)}.").replace(".", "-"))
    return "-".join(parts)
