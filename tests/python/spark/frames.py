"""DataFrames for the tests."""

import os
import signal

import pyarrow as pa
from pyspark import TaskContext


def frame(spark, partitions=3, **columns):
    return spark.createDataFrame(pa.table(columns)).repartition(partitions, "id")


def rows(frame):
    return sorted(zip(*frame.toArrow().to_pydict().values(), strict=True))


def kill_this_executor_once(marker):
    """In a task of the tests' own cluster, whose Python worker descends from its executor."""
    assert TaskContext.get() is not None
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    process = os.getpid()
    while b"CoarseGrainedExecutorBackend" not in open(f"/proc/{process}/cmdline", "rb").read():
        process = int(open(f"/proc/{process}/stat").read().rsplit(") ")[1].split()[1])
    os.kill(process, signal.SIGKILL)
    os._exit(1)
