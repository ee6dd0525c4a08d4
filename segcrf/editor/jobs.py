"""Long work on a whole folder, such as an export, while the page stays usable."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from segcrf.base.errors import InputError
from segcrf.batch.faults import collected_warnings, explain


@dataclass
class Progress:
    """How far a job has got. `problems` has a line for each thing that the user should know."""

    title: str = ""
    is_running: bool = False
    written: int = 0
    total: int = 0
    summary: str = ""
    problems: list[str] = field(default_factory=list)


class Jobs:
    """Runs one job at a time, and passes what each has to say to `tell`."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.progress = Progress()
        self._tell, self._starting = tell, threading.Lock()

    def start(self, title: str, job: Callable[[Progress], str]) -> None:
        """Start a job that returns its summary, unless it is running already."""
        with self._starting:
            if not self.progress.is_running:
                self.progress = Progress(title, is_running=True, summary="Reading the hints")
                threading.Thread(target=self._run, args=[job], daemon=True).start()
            elif self.progress.title != title:
                raise InputError(f"wait until “{self.progress.title}” has ended")

    def _run(self, job: Callable[[Progress], str]) -> None:
        progress = self.progress
        try:
            with collected_warnings():  # the page shows those of each image
                progress.summary = job(progress)
        except Exception as fault:
            progress.summary = f"It stopped: {explain(fault)}"
        for line in (*progress.problems, progress.summary):
            self._tell(line)
        progress.is_running = False
