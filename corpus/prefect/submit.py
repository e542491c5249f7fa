"""Hands Prefect's Kubernetes worker one flow run, as its server would, and then stops the worker."""

import asyncio
import sys
import uuid

from prefect.client.schemas.objects import FlowRun
from prefect_kubernetes.worker import KubernetesWorker


async def main():
    flow_run = FlowRun(flow_id=uuid.uuid4(), name="pi")
    configuration = await KubernetesWorker.job_configuration.from_template_and_values(
        KubernetesWorker.get_default_base_job_template(), {"namespace": sys.argv[1], "image": "prefect"}
    )
    configuration.prepare_for_flow_run(flow_run)
    worker = KubernetesWorker(work_pool_name="pool")
    try:
        print(await worker.run(flow_run, configuration))
    finally:
        await worker.teardown(None, None, None)


asyncio.run(main())
