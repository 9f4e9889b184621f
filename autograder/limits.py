"""Every limit on a submission. docs/limits.md explains them."""

MB = 2**20

UPLOAD_ENTRIES = 200_000
UPLOAD_DEPTH = 40
SOURCE_FILES = 500
SOURCE_BYTES = 1 * MB
ALL_SOURCE_BYTES = 8 * MB
NOTEBOOK_BYTES = 256 * MB
READING_BYTES = 448 * MB  # of memory, which Gradescope has to spare beside TensorFlow
ARCHIVES = 20
TARBALL_BYTES = 4096 * MB
UNPACKED_BYTES = 512 * MB

CLASS_ENTRIES = 2_000_000
CLASS_BYTES = 32_768 * MB  # of code and archives, in one packed download
TABLE_BYTES = 32 * MB  # a roster, or the adjustments

MEMORY_BYTES = 320 * MB
THREADS = 64
OPEN_FILES = 64
FILE_BYTES = 16 * MB
SCRATCH_BYTES = 64 * MB
SCRATCH_ENTRIES = 2000

JUDGING_BYTES = 256 * MB  # of memory, for judging what one comparison gives
RESULT_BYTES = 1 * MB
RESULT_DEPTH = 16
MESSAGE_BYTES = 4 * MB
PRINTED_CHARACTERS = 2000

# These count the submission's own time: when it computes, sleeps or blocks.
CALL_CPU_SECONDS = 5.0
MOST_SLOWNESS = 3.0  # a slow processor gets up to this many times CALL_CPU_SECONDS
CALL_SECONDS = 15.0
STOPS_PER_TASK = 2
GRADE_SECONDS = 240.0  # on half a processor, this ends within Gradescope's ten minutes
TASK_RESERVE_SECONDS = 10.0

# What honest work needs. A machine that cannot give a worker this much is at fault.
NEEDED_MEMORY_BYTES = 96 * MB
NEEDED_DISK_BYTES = 2 * MB
ATTEMPTS = 3  # at a call whose failure may have been an accident
