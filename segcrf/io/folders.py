"""Finding input files, and pairing them by name with their masks, scribbles or truth."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from segcrf.base.errors import InputError, warn
from segcrf.io.dicom_series import Series, series_in, series_of

_READABLE = re.compile(
    r".+\.(png|jpe?g|jfif|tiff?|btf|webp|gif|bmp|p[bgpnf]m|jp[2x]|j2k|avif|tga|np[yz]|zarr|hei[cf]"
    r"|nii|nii\.gz|nrrd|nhdr|mh[ad])",
    re.IGNORECASE | re.DOTALL,
)
# What segcrf draws for people to look at, or has set aside: never inputs unless they are named.
_PASSED_OVER = re.compile(r"overlay|compare|cutout|uncertainty|errors|solvers|energy|kept(-\d+)?")
# The words that say what a file is to an image, as in cat.mask.png or cat_gt.png.
_ROLE_WORDS = {
    "image": ("image", "img", "noisy"),
    "scores": ("scores", "probabilities", "probs", "prob", "logits", "pred"),
    "scribbles": ("scribbles", "scribble", "strokes"),
    "mask": ("mask",),
    "labels": ("labels", "label", "seg"),
    "objects": ("objects",),
    "ink": ("ink",),
    "truth": ("truth", "gt"),
    "reference": ("reference", "clean"),
    "denoised": ("denoised",),
}
_ROLE_OF = {word: role for role, words in _ROLE_WORDS.items() for word in words}
_TAGGED = re.compile(rf"(.+)[._-]({'|'.join(_ROLE_OF)})", re.IGNORECASE)
_NAMES_A_ROLE = re.compile("|".join([*_ROLE_OF, "anno", "manual", "leftimg"]))
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_NUMBERED = re.compile(r"(.+)_\d+")


def find_files(
    arguments: Iterable[str | Path],
    role: str = "image",
    sift: Callable[[list[Path]], list[Path]] = list,
) -> list[Path]:
    """Return the files that some names, folders and patterns stand for, each file once.

    A folder gives the files that pass `sift` and can play `role`, but not those of its subfolders.
    What matches nothing stays in the list, to fail when it is read.
    """
    found: dict[str, Path] = {}
    for argument in arguments:
        if argument == "":  # an unset variable of the shell, which Path would take for "."
            raise InputError("an input's name is empty: give a file, a folder or a pattern")
        path = Path(argument)
        files = [path] if _is_input(path) else _drop_companion_files(role, sift(_listed(path)))
        for file in map(_representative, files or [path]):
            found.setdefault(os.path.abspath(file), file)
    return list(found.values())


def annotation_files(path: Path) -> list[Path]:
    """Return the files that may hold annotations. A folder with no image adds its subfolders'."""
    if (pattern := str(path)).lower().endswith(TABLE_SUFFIXES):
        return [path]
    if os.path.exists(path):
        pattern = glob.escape(pattern) + is_folder(path) * ("/*" if _listed(path) else "/**")
    files = map(Path, sorted(glob.glob(os.path.expanduser(pattern), recursive=True)))
    return [file for file in files if file.suffix.lower() in (".json", ".geojson", ".txt")]


def holds_label_images(folder: Path, is_annotated: Callable[[Path], bool]) -> bool:
    """Whether a folder has images that are labels, and not the pictures that its files annotate."""
    images = _listed(folder)
    is_tagged = any(_role(file) in ("labels", "truth", "mask", "scribbles") for file in images)
    return bool(images) and (is_tagged or not any(map(is_annotated, images)))


def name_of(path: Path) -> str:
    """Return a file's name, or that of its series, or the path to a Zarr's part from its root."""
    if (series := series_of(path)) and len(series.files) > 1:
        return series.stem
    return path.relative_to(root.parent).as_posix() if (root := _zarr_root(path)) else path.name


def stem_of(path: Path) -> str:
    """Return a file's name without its extension, or the name of a series or of a Zarr's part."""
    if series := series_of(path) or (not is_zarr(path) and _only_series(path)):
        return series.stem
    if root := _zarr_root(path):
        return "_".join([root.stem, *path.relative_to(root).parts])
    return Path(path.stem).stem if path.name.lower().endswith(".nii.gz") else path.stem


def sidecars(path: Path) -> list[Path]:
    """Return the files that are read as a part of `path`: other slices, a world file, a mask."""
    if series := series_of(path):
        return list(series.files)
    ending = path.suffix[1:]
    worlds = [f".{ending[:1]}{ending[-1:]}w", f".{ending}w", ".wld"]
    worlds += [".raw", ".zraw", ".raw.gz"] * (ending.lower() in ("mhd", "nhdr"))
    endings = (*worlds, f"{path.suffix}.msk", f"{path.suffix}.aux.xml")
    cased = {case(each) for each in endings for case in (str, str.lower, str.upper)}
    return list(filter(os.path.isfile, (path.parent / (path.stem + end) for end in sorted(cased))))


def is_folder(path: Path) -> bool:
    """Whether `path` is a folder of inputs, which a Zarr array or one DICOM series is not."""
    if not os.path.isdir(path) or is_zarr(path):
        return False
    return not _only_series(path) or any(map(_READABLE.fullmatch, os.listdir(path)))


def is_zarr(path: Path) -> bool:
    marks = (path / name for name in ("zarr.json", ".zarray", ".zgroup"))
    return os.path.isdir(path) and (
        path.suffix.lower() == ".zarr" or any(map(os.path.isfile, marks))
    )


def no_image_in(folder: Path) -> str:
    """Say why `find_files` has left a folder in its list."""
    return f'{folder}: no image in this folder; "{folder}/**" looks in subfolders'


class Companions:
    """The files of one option, such as --mask: one for all inputs, or a folder paired by name."""

    def __init__(self, argument: str | Path, role: str, inputs: Sequence[Path] = ()) -> None:
        self._source, self._role, self._inputs = Path(argument), role, inputs
        self._has_warned = False
        self._is_single = _is_input(self._source)
        self.files = [self._source] if self._is_single else _listed(self._source)
        if not self.files:
            fault = "no image in this folder" if is_folder(self._source) else "no such file"
            raise InputError(f"{argument}: {fault}")
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_series: dict[str, list[Path]] = defaultdict(list)
        for file in self.files:
            for name in {stem_of(file).casefold(), _subject(file)}:
                self._by_name[name].append(file)
            if numbered := _NUMBERED.fullmatch(stem_of(file).casefold()):
                self._by_series[numbered[1]].append(file)

    def of(self, path: Path) -> Path:
        """Return the file that goes with the input `path`."""
        if self._is_single:
            return self._source
        # The last name is for an input with a tag of its own, such as cat.unet.npy.
        names = (stem_of(path).casefold(), _subject(path), Path(stem_of(path)).stem.casefold())
        for name in names:
            files = [file for file in self._by_name.get(name, []) if self._can_serve(file, path)]
            if files:
                return self._best(files, path)
        if file := self._by_shared_part(path):
            return file
        name = untagged(stem_of(path))
        raise InputError(
            f"{path}: no {self._role} file in {self._source} has its name, as {name}.png or "
            f"{name}.{self._role}.png would"
        )

    def all_of(self, path: Path) -> list[Path]:
        """Like `of`, except that an input can have several truths: cat_1.png, cat_2.png."""
        subject = _subject(path)
        is_numbered = self._role == "truth" and not self._is_single and subject not in self._by_name
        return (self._by_series.get(subject) if is_numbered else None) or [self.of(path)]

    def _by_shared_part(self, path: Path) -> Path | None:
        """Pair X_leftImg8bit with X_gtFine_labelIds, or img_7 with mask_7, if X is theirs alone."""
        for shared, _ in _splits(_subject(path)):
            tagged = self._tagged.get(shared, []) if self._inputs_with[shared] <= 1 else []
            files = [(file, tag) for file, tag in tagged if self._can_serve(file, path)]
            if not files:
                continue
            (file, tag), *others = files
            if others:
                patterns = " or ".join(f'"{_pattern(*each, shared)}"' for each in files)
                raise InputError(
                    f"{path}: several files could be its {self._role} file: choose with the "
                    f"pattern {patterns}"
                )
            if not _NAMES_A_ROLE.match(tag) and not self._has_warned:
                self._has_warned = True
                warn(f"files are paired by a part of their names, such as {path} with {file}")
            return file
        return None

    @cached_property
    def _tagged(self) -> dict[str, list[tuple[Path, str]]]:
        """The files by a part of their name, if the rest names a role or recurs in other files."""
        splits = [(file, *split) for file in self.files for split in _splits(stem_of(file))]
        uses, tagged = Counter(tag for _, _, tag in splits), defaultdict(list)
        for file, shared, tag in splits:
            if not tag or uses[tag] > 1 or _NAMES_A_ROLE.match(tag):
                tagged[shared].append((file, tag))
        return tagged

    @cached_property
    def _inputs_with(self) -> Counter[str]:
        names = set(map(_subject, self._inputs))
        return Counter(shared for name in names for shared, _ in _splits(name))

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


def _zarr_root(path: Path) -> Path | None:
    return next((each for each in path.parents if each.suffix.lower() == ".zarr"), None)


def _is_input(path: Path) -> bool:
    # Path's own tests raise where a file is out of reach, which would end the whole batch.
    return os.path.exists(path) and not is_folder(path)


def _listed(path: Path) -> list[Path]:
    """Return the readable files in a folder, or those that match a pattern."""
    pattern = os.path.join(glob.escape(str(path)), "*") if os.path.isdir(path) else str(path)
    found: dict[Path, None] = {}
    for file in map(Path, sorted(glob.glob(os.path.expanduser(pattern), recursive=True))):
        is_part = any(folder in found for folder in file.parents)
        if not is_part and _is_readable(file):
            found[_representative(file)] = None
    return [file for file in found if not _PASSED_OVER.fullmatch(Path(stem_of(file)).suffix[1:])]


def _is_readable(path: Path) -> bool:
    if os.path.isdir(path):
        return not is_folder(path)
    return bool(_READABLE.fullmatch(path.name) or series_of(path))


def _only_series(folder: Path) -> Series | None:
    """Return the DICOM series of a folder that has just one, named after the folder."""
    found = {id(each): each for each in series_in(folder).values()} if os.path.isdir(folder) else {}
    name = os.path.basename(os.path.abspath(folder))
    return found.popitem()[1]._replace(stem=name) if len(found) == 1 else None


def _representative(path: Path) -> Path:
    """Return the first file of a series for any of them, so that it is one input."""
    return path.with_name(series.files[0].name) if (series := series_of(path)) else path


def _drop_companion_files(role: str, files: list[Path]) -> list[Path]:
    """Drop the files that only accompany another: cat.scribbles.png beside the image cat.jpg."""

    def rank(file: Path) -> int:
        return 2 if _role(file) == role != "image" else _role(file) in (None, role)

    best: dict[tuple[Path, str], int] = defaultdict(int)
    for file in files:
        best[file.parent, _subject(file)] = max(best[file.parent, _subject(file)], rank(file))
    return [file for file in files if rank(file) == best[file.parent, _subject(file)]]


def _subject(file: Path) -> str:
    return untagged(stem_of(file)).casefold()


def untagged(name: str) -> str:
    """Return a name without the words at its end that give its role."""
    while tagged := _TAGGED.fullmatch(name):
        name = tagged[1]
    return name


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Yield each "^start" or "end$" of a name's words, longest first, with the words left over.

    A number tells one image from another, so it is never left over.
    """
    words = re.split(r"[._ -]", name.casefold())
    for count in range(len(words), 0, -1):
        start, end = "_".join(words[:count]), "_".join(words[-count:])
        for shared, rest in ((f"^{start}", words[count:]), (f"{end}$", words[:-count])):
            if not any(map(str.isdecimal, rest)):
                yield shared, "_".join(rest)


def _pattern(file: Path, tag: str, shared: str) -> Path:
    """Return the pattern of the files that have the `tag` of one split of a file's name."""
    at_start, ending = shared.startswith("^"), file.name[len(shared) - 1 :]
    return file.parent / (f"*{ending}" if at_start else f"{file.name[: len(tag)]}*")


def _role(file: Path) -> str | None:
    tagged = _TAGGED.fullmatch(stem_of(file).casefold())
    return _ROLE_OF[tagged[2]] if tagged else None


def _is_same(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)
