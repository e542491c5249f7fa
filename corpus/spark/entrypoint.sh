#!/bin/sh
# Stands in for the entrypoint of Spark's image, which gets `driver` and then the arguments of spark-submit.
shift
exec spark-submit --deploy-mode client --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" "$@"
