"""Finding input files, and pairing them by name with their masks, scribbles or truth."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from segcrf.base.errors import InputError

# HEIC can't be read, but a phone's photos should get an error and not be passed over in silence.
_READABLE = re.compile(
    r"\.(png|jpe?g|jfif|tiff?|btf|webp|gif|bmp|p[bgpnf]m|jp2|avif|tga|np[yz]|zarr|hei[cf])",
    re.IGNORECASE,
)
# What segcrf draws for people to look at. These are never inputs unless they are named.
_VIEWS = ("overlay", "compare", "cutout", "uncertainty", "errors", "solvers", "energy")
# The words that say what a file is to an image, as in cat.mask.png or cat_gt.png.
_ROLE_WORDS = {
    "image": ("image", "img", "noisy"),
    "scores": ("scores", "probabilities", "probs", "prob", "logits", "pred"),
    "scribbles": ("scribbles", "scribble", "strokes"),
    "mask": ("mask",),
    "labels": ("labels", "label", "seg"),
    "truth": ("truth", "gt"),
    "reference": ("reference", "clean"),
    "denoised": ("denoised",),
}
_ROLE_OF = {word: role for role, words in _ROLE_WORDS.items() for word in words}
_TAGGED = re.compile(rf"(.+)[._-]({'|'.join(_ROLE_OF)})", re.IGNORECASE)
_NUMBERED = re.compile(r"(.+)_\d+")


def find_files(arguments: Iterable[str | Path], role: str = "image") -> list[Path]:
    """Return the files that some names, folders and patterns stand for, each file once.

    A folder gives the files that can play `role`, but not those of its subfolders. What matches
    nothing stays in the list, to fail when it is read.
    """
    found: dict[str, Path] = {}
    for argument in arguments:
        if argument == "":  # an unset variable of the shell, which Path would take for "."
            raise InputError("an input's name is empty: give a file, a folder or a pattern")
        path = Path(argument)
        files = [path] if _is_input(path) else _playing(role, _listed(path))
        for file in files or [path]:
            found.setdefault(os.path.abspath(file), file)
    return list(found.values())


def is_folder(path: Path) -> bool:
    """Whether `path` is a folder of inputs. A Zarr array is one input, though it is a folder."""
    return os.path.isdir(path) and path.suffix.lower() != ".zarr"


class Companions:
    """The files of one option, such as --mask: one for all inputs, or a folder paired by name."""

    def __init__(self, argument: str | Path, role: str) -> None:
        self._source, self._role = Path(argument), role
        self._is_single = _is_input(self._source)
        self.files = [self._source] if self._is_single else _listed(self._source)
        if not self.files:
            fault = "no image in this folder" if is_folder(self._source) else "no such file"
            raise InputError(f"{argument}: {fault}")
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_series: dict[str, list[Path]] = defaultdict(list)
        for file in self.files:
            for name in {file.stem.casefold(), _subject(file)}:
                self._by_name[name].append(file)
            if numbered := _NUMBERED.fullmatch(file.stem.casefold()):
                self._by_series[numbered[1]].append(file)

    def of(self, path: Path) -> Path:
        """Return the file that goes with the input `path`."""
        if self._is_single:
            return self._source
        # The last name is for an input with a tag of its own, such as cat.unet.npy.
        names = (path.stem.casefold(), _subject(path), Path(path.stem).stem.casefold())
        for name in names:
            files = [file for file in self._by_name.get(name, []) if self._can_serve(file, path)]
            if files:
                return self._best(files, path)
        raise InputError(
            f"{path}: no {self._role} file in {self._source} has its name, as "
            f"{_subject(path)}.png or {_subject(path)}.{self._role}.png would"
        )

    def all_of(self, path: Path) -> list[Path]:
        """Like `of`, except that an input can have several truths: cat_1.png, cat_2.png."""
        subject = _subject(path)
        is_numbered = self._role == "truth" and not self._is_single and subject not in self._by_name
        return (self._by_series.get(subject) if is_numbered else None) or [self.of(path)]

    def _can_serve(self, file: Path, path: Path) -> bool:
        # Masks, labels and truth are all called by each other's names.
        kin = {"mask", "labels", "truth"} if self._role in ("mask", "labels", "truth") else set()
        is_beside = _is_same(file.parent, path.parent)
        fits = not is_beside or _role(file) in {None, self._role, *kin}
        return fits and not _is_same(file, path)

    def _best(self, files: list[Path], path: Path) -> Path:
        def fit(file: Path) -> tuple[bool, ...]:
            return (
                _role(file) == self._role,
                # Beside an image, a mask or labels can serve as truth; an array is no photo.
                (_role(file) is None) == (self._role == "image" or file.parent != path.parent),
                file.parent.name == path.parent.name,
                (file.suffix.lower() == path.suffix.lower()) != (self._role == "image"),
            )

        first, *others = sorted(files, key=fit, reverse=True)
        if others and fit(others[0]) == fit(first):
            raise InputError(f"{path}: both {first} and {others[0]} could be its {self._role} file")
        return first


def _is_input(path: Path) -> bool:
    # Path's own tests raise where a file is out of reach, which would end the whole batch.
    return os.path.exists(path) and not is_folder(path)


def _listed(path: Path) -> list[Path]:
    """Return the readable files in a folder, or those that match a pattern."""
    pattern = os.path.join(glob.escape(str(path)), "*") if os.path.isdir(path) else str(path)
    return [
        file
        for file in map(Path, sorted(glob.glob(os.path.expanduser(pattern), recursive=True)))
        if _READABLE.fullmatch(file.suffix)
        and not is_folder(file)
        and Path(file.stem).suffix[1:] not in _VIEWS
    ]


def _playing(role: str, files: list[Path]) -> list[Path]:
    """Drop the files that only accompany another: cat.scribbles.png beside the image cat.jpg."""

    def rank(file: Path) -> int:
        return 2 if _role(file) == role != "image" else _role(file) in (None, role)

    best: dict[tuple[Path, str], int] = defaultdict(int)
    for file in files:
        best[file.parent, _subject(file)] = max(best[file.parent, _subject(file)], rank(file))
    return [file for file in files if rank(file) == best[file.parent, _subject(file)]]


def _subject(file: Path) -> str:
    """Return a file's name without its extension and the words that give its role."""
    name = file.stem.casefold()
    while tagged := _TAGGED.fullmatch(name):
        name = tagged[1]
    return name


def _role(file: Path) -> str | None:
    tagged = _TAGGED.fullmatch(file.stem.casefold())
    return _ROLE_OF[tagged[2]] if tagged else None


def _is_same(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)
