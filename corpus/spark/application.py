"""A Spark application that holds its executors until it is stopped."""

import signal

from pyspark import SparkContext

with SparkContext():
    signal.pause()
