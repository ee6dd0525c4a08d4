"""Work done before it is asked for: opening the next image, and encoding for the network."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from segcrf.batch.faults import collected_warnings
from segcrf.editor.folder import Folder


class Ahead:
    """Prepares the image that the user is at, then the next, and drops any that were passed by."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._worker = ThreadPoolExecutor(1)
        self._wanted: tuple[int, ...] = ()

    def look_from(self, number: int) -> None:
        self._wanted = wanted = tuple(range(len(self._folder.paths))[number : number + 2])
        for each in wanted:
            self._worker.submit(self._prepare, each)

    def _prepare(self, number: int) -> None:
        if number not in self._wanted:
            return
        # A fault comes up again, and is shown, when the image or its labels are asked for.
        with collected_warnings(), suppress(Exception):
            self._folder.session(number).encode()
