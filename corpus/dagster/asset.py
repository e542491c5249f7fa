"""Materializes one asset that runs in a pod, with Dagster's PipesK8sClient."""

import sys

from dagster import AssetExecutionContext, asset, materialize
from dagster_k8s import PipesK8sClient


@asset
def pi(context: AssetExecutionContext, pipes: PipesK8sClient):
    run = pipes.run(context=context, image="busybox", command=["echo", "3.14"], namespace=sys.argv[1])
    return run.get_materialize_result()


materialize([pi], resources={"pipes": PipesK8sClient(poll_interval=0.5)})
