"""What each task asks of Kubernetes."""

from kfp import kubernetes
from kfp.dsl import PipelineTask

from headpose.kubeflow import run_cache
from pipelines.cluster import Cluster, Resources, Toleration

SETTINGS = [run_cache.VARIABLE, "MLFLOW_TRACKING_URI"]
OPTIONAL_SETTINGS = ["AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"]
CREDENTIALS = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "MLFLOW_TRACKING_USERNAME",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "HF_TOKEN",
]
SCRATCH, WEIGHTS = "/scratch", "/weights"  # the image's TMPDIR, and a Hugging Face cache


def ordinary(task: PipelineTask, cluster: Cluster) -> PipelineTask:
    """OnError repeats a task whose node was lost, and not one that refused its input."""
    return place(task, cluster, cluster.other_tasks, cluster.tolerations, "OnError")


def training(task: PipelineTask, cluster: Cluster) -> PipelineTask:
    """Always also repeats a task that ended on SIGTERM. A job's own fault does not fail its task."""
    wants = cluster.training
    if wants.gpu:
        task.set_accelerator_type(wants.gpu).set_accelerator_limit(1)
    kubernetes.empty_dir_mount(task, "shared-memory", "/dev/shm", "Memory", wants.shared_memory)
    for label, value in wants.node_selector.items():
        kubernetes.add_node_selector(task, label, value)
    if cluster.weights_claim:
        kubernetes.mount_pvc(task, cluster.weights_claim, WEIGHTS)
        task.set_env_variable("HF_HUB_CACHE", WEIGHTS).set_env_variable("HF_HUB_OFFLINE", "1")
    return place(task, cluster, wants, cluster.tolerations + wants.tolerations, "Always")


def place(
    task: PipelineTask, cluster: Cluster, resources: Resources, tolerations: list[Toleration], retry: str
) -> PipelineTask:
    task.set_container_image(cluster.image)
    task.set_cpu_request(f"{resources.cpu:g}").set_cpu_limit(f"{resources.cpu:g}")
    task.set_memory_request(resources.memory).set_memory_limit(resources.memory)
    if cluster.retries:  # Argo gives up once the longest duration has passed since the first try began
        task.set_retry(cluster.retries, "30s", 2, "168h", retry)
    for name, value in cluster.env.items():
        task.set_env_variable(name, value)
    for names, optional in (SETTINGS, False), (OPTIONAL_SETTINGS, True):
        kubernetes.use_config_map_as_env(task, cluster.config_map, {name: name for name in names}, optional)
    kubernetes.use_secret_as_env(task, cluster.secret, {name: name for name in CREDENTIALS}, optional=True)
    if cluster.pull_secret:
        kubernetes.set_image_pull_secrets(task, [cluster.pull_secret])
    for toleration in tolerations:
        kubernetes.add_toleration(task, **toleration.model_dump())
    scratch = cluster.scratch
    if scratch.storage_class:
        kubernetes.add_ephemeral_volume(
            task, "scratch", SCRATCH, ["ReadWriteOnce"], scratch.size, scratch.storage_class
        )
    else:
        kubernetes.empty_dir_mount(task, "scratch", SCRATCH, size_limit=scratch.size)
    return task
