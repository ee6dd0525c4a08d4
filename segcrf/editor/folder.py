"""The images of a run: opening them with their saved work, and knowing how far each has got."""

import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from segcrf.base.errors import InputError
from segcrf.batch.annotated import open_annotated, overridden, require_fit
from segcrf.editor.edits import named_classes, used_classes
from segcrf.editor.journal import Journal, keyed
from segcrf.editor.project import SharedProject, numbered_class
from segcrf.editor.results import Results
from segcrf.editor.session import Session
from segcrf.editor.start import Options, begin
from segcrf.io.annotations.hints_file import Annotation, Layer, Reading
from segcrf.io.annotations.hints_folder import HintsFolder, KeptFile, hints_stem, of_another_picture
from segcrf.io.identity import content_of, relative
from segcrf.io.image_file import ImageFile, grid_shape
from segcrf.io.outputs.stems import distinct_stems, shared_depth

# The image on show, the next and the last.
_OPEN_IMAGES = 3
_LOADING_SECONDS = 4


class Folder:
    """Images by their number. None is read until it is needed, so any number opens at once.

    Attributes
    ----------
    states : list of str
        For each image "new", "started", "done" or "unreadable". `survey` fills them in.
    lock : RLock
        Held while hints, classes or their files change.
    writing : Lock
        Held while outputs are written, so that the command never ends halfway through.
    """

    def __init__(self, paths: Sequence[Path], out: Path, options: Options) -> None:
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        self.out, self.options = out.absolute(), options
        shared = shared_depth(self.paths)
        self.names = [Path(*path.parts[shared:]).as_posix() for path in self.paths]
        self.project = SharedProject(self.out)
        names = options.annotations.class_names if options.annotations else {}
        named = [replace(numbered_class(id_), name=name) for id_, name in names.items()]
        self.project.include(names, named)
        self.states, self.states_version = ["new"] * len(paths), 0
        self.lock, self.writing = threading.RLock(), threading.Lock()
        self.first = self.last_visited = self._where_stopped()
        self._stems = distinct_stems(self.paths, self.out, (), ())
        self._files = HintsFolder(self.out)
        self._journals: dict[int, Journal] = {}
        self._sessions: dict[int, Session] = {}
        self._opening: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._begun: set[int] = set()
        self._warming_since = math.inf

    def session(self, number: int, keeps: bool = True) -> Session:
        """Return an opened image. Unless it `keeps` it, it takes the place of no other."""
        with self._opening[number]:
            session = self._sessions.get(number) or self._opened(number)
            if keeps:
                with self.lock:
                    others = [each for each in self._sessions.items() if each[0] != number]
                    self._sessions = dict([*others, (number, session)][-_OPEN_IMAGES:])
            return session

    def open_session(self, number: int) -> Session | None:
        """Return an image only if it is open already."""
        return self._sessions.get(number)

    @property
    def is_compiling(self) -> bool:
        """Whether `warm_up` has been running for longer than it takes to load the kernels."""
        return time.monotonic() > self._warming_since + _LOADING_SECONDS

    def warm_up(self) -> None:
        self._warming_since = time.monotonic()
        try:
            for number in range(self.first, len(self.paths)):
                with suppress(InputError):
                    self.session(number).warm_up()
                    break
        finally:
            self._warming_since = math.inf

    def visit(self, number: int) -> None:
        """Note that the user is at this image, for the next run."""
        with self.lock:
            if number != self.last_visited and (left := self.open_session(self.last_visited)):
                threading.Thread(target=left.store_results, daemon=True).start()
            self.last_visited = number
            if len(self.paths) > 1:
                self.project.stop_at(self.paths[number])

    def image(self, number: int) -> ImageFile:
        """Return an image's pixels alone."""
        if (session := self._sessions.get(number)) is not None:
            return session.image
        with self._marking_faults(number):
            return self._read(number, self.journal(number, keeps=False))[0]

    def journal(self, number: int, keeps: bool = True) -> Journal | None:
        """Return an image's work, if it has been opened or has a hints file."""
        with self.lock:
            if number in self._journals:
                self.catch_up(self._journals[number])
                return self._journals[number]
            if (found := self._files.find(self.paths[number])) is None:
                return None
            journal = Journal(*found)
            self.include_classes(journal)
            if keeps:
                self._journals[number] = journal
            return journal

    def journals(self) -> Iterator[tuple[int, Journal]]:
        """Give the number and the work of each image that has any, and note its state."""
        self._files = HintsFolder(self.out)  # a second editor may have added some
        for number in range(len(self.paths)):
            journal = None
            with self.lock, suppress(InputError), self._marking_faults(number):
                journal = self.journal(number, keeps=False)
                if journal is not None and self.states[number] != "unreadable":
                    self.set_state(number, journal.state)
            if journal is not None:
                yield number, journal

    def catch_up(self, journal: Journal) -> None:
        """Take up what another program, such as a second editor, wrote to the files."""
        with self.lock:
            if journal.is_displaced():
                stem = hints_stem(journal.file.path)
                journal.file = KeptFile(self._files.unused(stem, self._stems))
            if self.project.catch_up() | journal.catch_up():
                self.include_classes(journal)

    def survey(self) -> None:
        """Read every hints file, for its state and its classes."""
        for _ in self.journals():
            pass

    def set_state(self, number: int, state: str) -> None:
        if self.states[number] != state:
            self.states[number] = state
            self.states_version += 1

    def include_classes(self, journal: Journal) -> bool:
        """Make sure that the project has the classes of an image. Return whether it lacked any."""
        stored, layers = journal.header.classes, journal.hints.layers
        if self.project.classes and named_classes(layers) <= self.project.ids:
            return False  # known without drawing the strokes, which a survey has no time for
        ids = used_classes(layers, journal.header.shape)
        listed = set() if self.project.classes else {each.id for each in stored}
        return self.project.include(ids | listed, stored)

    def save(self, number: int, journal: Journal) -> None:
        """Write an image's hints, and the project's classes if they are new."""
        with self.lock:
            if self.include_classes(journal) or not self.project.file.exists:
                self.project.save()
            journal.save(self.project.classes)
            self.set_state(number, journal.state)

    def unsaved(self, retry: bool = False) -> list[KeptFile]:
        """Return the files whose last write failed, after trying again if asked to."""
        with self.lock:
            failed = {n: each for n, each in self._journals.items() if each.file.fault}
            if retry:
                for number, journal in failed.items():
                    self.save(number, journal)
                if self.project.file.fault:
                    self.project.save()
            files = [*(journal.file for journal in failed.values()), self.project.file]
            return [file for file in files if file.fault]

    @contextmanager
    def _marking_faults(self, number: int) -> Iterator[None]:
        try:
            yield
        except InputError:
            self.set_state(number, "unreadable")
            raise

    def _where_stopped(self) -> int:
        last = self.project.last_image
        same_name = (number for number, path in enumerate(self.paths) if path.name == last.name)
        # By name alone if need be: the folder may have been moved.
        return max(same_name, key=lambda number: self.paths[number] == last, default=0)

    def _read(self, number: int, journal: Journal | None) -> tuple[ImageFile, Path, Reading]:
        """Return an image, where its hints belong, and how it was read."""
        path, options = self.paths[number], self.options
        if journal is None:
            hints, stored = self._files.unused(self._stems[number], self._stems), Reading()
        else:
            hints, stored = journal.file.path, journal.header.reading
        mask = None if options.masks is None else options.masks.of(path)
        reading = overridden(stored, hints, mask, **options.reading)
        return open_annotated(path, hints, reading), hints, reading

    def _opened(self, number: int) -> Session:
        with self._marking_faults(number):
            journal = self.journal(number)
            image, hints, reading = self._read(number, journal)
            height, width = grid_shape(image)
            place = relative(self.paths[number], hints)
            journal = journal or Journal(hints, Annotation(place, width, height))
            require_fit(journal.header, hints, image)
            content = content_of(self.paths[number], image.pixels)
            journal.header = replace(journal.header, image=place, content=content, reading=reading)
            notice = "" if number in self._begun else self._begin(number, journal, image)
            if not journal.file.exists and (other := self._files.refused.get(self.paths[number])):
                notice = notice or of_another_picture(other, self.paths[number])
        with self.lock:
            self._journals[number] = journal
            self._begun.add(number)
            self.set_state(number, journal.state)
        return Session(image, journal, Results(self.paths[number], journal), notice)

    def _begin(self, number: int, journal: Journal, image: ImageFile) -> str:
        """Apply the command's options to an image. Return what the user should know of that."""
        is_alone, earlier = len(self.paths) == 1, journal.hints
        # In a folder, options are for new images: merely looking at a finished one can't change it.
        if journal.file.exists and not is_alone:
            return ""
        notice, classes = begin(journal, self.paths[number], image, self.options, is_alone)
        with self.lock:
            self.project.include((each.id for each in classes), classes)
            least = 1 if self.options.annotations else 2
            if len(self.project.classes) < least and not self.project.file.exists:
                self.project.include((1, 2))
            is_blank = not (journal.file.exists or journal.hints.layers or self.options.annotations)
            if is_blank and journal.hints.settings.network:
                proposal = Layer(self.project.classes[0].id, main=True)
                journal.hints = replace(journal.hints, layers=keyed([proposal]))
            if journal.file.exists and journal.hints is not earlier:
                self.save(number, journal)
        return notice
