"""The resources of one job: its threads, its memory budget, and a directory for the data that spills to disk."""

import math
import tempfile
from pathlib import Path
from weakref import WeakSet

from numpy.typing import DTypeLike

from glovekit.config import ResourceSettings, parse_size
from glovekit.errors import OutputError, TooLargeError
from glovekit.io.paths import as_path, can_write_in
from glovekit.io.spill import SpillArray
from glovekit.runtime import progress, resources
from glovekit.runtime.heap import HeapTrimmer

PROGRAM_BYTES = 200_000_000
"""The memory of Python, NumPy and Numba. The budget covers only data, and is additional to this."""


class MemoryFraction:
    """How the memory is divided. Each value is a fraction of the quantity that its docstring names."""

    DEFAULT_BUDGET = 0.6
    """Of a machine's or a Dask worker's memory, if `memory` is not set."""
    USABLE = 0.85
    """Of the working memory. The remainder covers freed blocks that the allocator retains."""
    THREAD_BUFFERS = 1 / 4
    """Of the working memory: the buffers of all threads, in any stage."""
    TOKEN_TABLE = 0.55
    """Of the working memory, during encoding: the distinct tokens."""
    TOKEN_IDS = 1 / 8
    """Of the working memory: one copy of the corpus as word ids."""
    BIGRAMS = 1 / 4
    """Of the working memory: the bigram counts from which phrases are selected."""
    COUNTING_CHUNK = 0.9
    """Of the free memory, during counting: the indexed chunk of the corpus."""
    RECORD_SORT = 1 / 2
    """Of the free memory: the buffer that sorts Stanford's records in place."""
    COUNTS = 1 / 4
    """Of the budget: the co-occurrence matrix. It is read twice, whereas the tiles are read in every epoch."""
    HEAP_GROWTH = 1 / 8
    """Of the budget: the growth in resident memory after which the heap is trimmed."""


# Data this small fits in the unused part of PROGRAM_BYTES, whatever the budget.
ALWAYS_ALLOWED_BYTES = 32_000_000
# An input's mean word length is estimated from a sample after it is loaded, so a later check may differ slightly.
_SUGGESTION_MARGIN = 1.02


class Workspace:
    """Resolves `settings` against the limits of the process, and accounts for the memory that a job uses.

    Temporary files go to `settings.temp_dir`, or else to `default_temp_dir`, or else to the working directory.
    """

    temp_option = "`temp_dir`"
    """The option that sets the temporary directory, as error messages name it."""

    def __init__(self, settings: ResourceSettings | None = None, default_temp_dir: Path | None = None) -> None:
        settings = settings or ResourceSettings()
        self.threads = resources.limit_thread_count(settings.threads or resources.count_cores())
        self._max_memory = max(
            min(resources.get_memory_limit() - PROGRAM_BYTES, resources.get_allocatable_bytes(self.threads)),
            PROGRAM_BYTES // 10,
        )
        default_bytes = MemoryFraction.DEFAULT_BUDGET * self._max_memory
        self.memory = int(
            default_bytes if settings.memory is None else min(parse_size("memory", settings.memory), self._max_memory)
        )
        """The budget in bytes."""
        self.reserved_memory = 0
        """The bytes that a later stage requires."""
        self.resident: dict[str, int] = {}
        """The bytes of data that stays in memory across stages and cannot spill, by name."""
        self._heap = HeapTrimmer()
        self._spill_arrays: WeakSet[SpillArray] = WeakSet()
        if settings.temp_dir is None:
            # The system's temporary directory is often backed by memory, so it is the last choice.
            self.temp_dir = default_temp_dir or Path("." if can_write_in(Path()) else tempfile.gettempdir())
            return
        self.temp_dir = as_path(settings.temp_dir)
        try:
            self.temp_dir.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.temp_dir).close()
        except OSError as error:
            raise OutputError(
                f"Cannot write in {self.temp_dir}: {error.strerror}. Choose another `temp_dir`."
            ) from error

    @property
    def resident_memory(self) -> int:
        return sum(self.resident.values())

    @property
    def working_memory(self) -> int:
        """The part of the budget that the stages divide among their buffers."""
        return max(self.memory - self.resident_memory, 0)

    @property
    def free_memory(self) -> int:
        """The working memory, less the live spill arrays and a margin for the blocks that the allocator retains."""
        return int(MemoryFraction.USABLE * self.working_memory) - self._spill_array_memory

    @property
    def spare_memory(self) -> int:
        """The bytes that can stay allocated while a later stage uses the reserved memory."""
        return max(min(self.working_memory, self.memory - self.reserved_memory) - self._spill_array_memory, 0)

    @property
    def _spill_array_memory(self) -> int:
        return sum(spill_array.bytes_in_memory for spill_array in self._spill_arrays)

    @property
    def counts_memory(self) -> float:
        """The bytes of the co-occurrence matrix that may stay in memory."""
        return min(MemoryFraction.COUNTS * self.memory, self.spare_memory)

    @property
    def capacity(self) -> int:
        """The maximum bytes of data that cannot spill."""
        return max(self.memory, ALWAYS_ALLOWED_BYTES)

    def can_hold(self, required_bytes: float) -> bool:
        return required_bytes <= self.capacity

    def require_memory(self, required_bytes: float, subject: str, hint: str) -> None:
        """Raise the error of `create_memory_error` if `required_bytes` exceeds the budget."""
        if not self.can_hold(required_bytes):
            raise self.create_memory_error(required_bytes, subject, hint)

    def create_memory_error(self, required_bytes: float, subject: str, hint: str) -> TooLargeError:
        """`subject` is a plural noun phrase for the data. `hint` is an imperative clause on how to need less."""
        limit = ""
        if required_bytes > self._max_memory:
            limit = f" The limits of this machine and process allow at most {progress.format_bytes(self._max_memory)}."
        return TooLargeError(
            f"{subject} need {progress.format_bytes(required_bytes)} of memory, and the budget is "
            f"{progress.format_bytes(self.memory)}. {hint}, or set `memory={format_budget(required_bytes)!r}`.{limit}"
        )

    def trim_heap(self, *, within_stage: bool = False) -> None:
        """Return freed memory to the system, if there may be enough of it to affect the budget."""
        self._heap.trim_after_growth(MemoryFraction.HEAP_GROWTH * self.memory, since_last_trim=within_stage)

    def spill_arrays(self) -> None:
        """Move every live spill array to disk if together they occupy part of the reserved memory."""
        if not self.can_hold(self.reserved_memory + self._spill_array_memory):
            for spill_array in self._spill_arrays:
                spill_array.spill()

    @property
    def free_disk(self) -> float:
        return resources.get_free_disk_bytes(self.temp_dir)

    def limit_threads(self, bytes_per_thread: float) -> int:
        """Return the number of threads whose buffers fit in their fraction of the working memory, and at least 1."""
        max_threads = MemoryFraction.THREAD_BUFFERS * self.working_memory // max(bytes_per_thread, 1)
        return int(max(1, min(self.threads, max_threads)))

    def create_spill_array(self, dtype: DTypeLike, max_bytes: float) -> SpillArray:
        """Create an array that spills beyond `max_bytes` to an anonymous file, which is removed even after a kill."""
        directory = self.temp_dir.resolve()
        description = f"temporary files in {directory} ({self.temp_option})"
        spill_array = SpillArray(dtype, max_bytes, lambda: tempfile.TemporaryFile(dir=directory), description)  # noqa: SIM115
        self._spill_arrays.add(spill_array)
        return spill_array


def format_budget(required_bytes: float) -> str:
    """Return a value for `memory` of at least `required_bytes`, rounded up to two significant digits."""
    megabytes = math.ceil(_SUGGESTION_MARGIN * required_bytes / 1e6)
    step = 10 ** max(len(str(megabytes)) - 2, 0)
    megabytes = math.ceil(megabytes / step) * step
    return f"{megabytes}MB" if megabytes < 1000 else f"{megabytes / 1000:g}GB"
