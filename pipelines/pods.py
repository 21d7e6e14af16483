"""What each task asks of Kubernetes."""

from kfp import kubernetes
from kfp.dsl import PipelineTask

from headpose.kubeflow import run_cache
from headpose.kubeflow.artifacts import MLFLOW_URL
from headpose.kubeflow.pod import OWN, STORE_KEYS, STORE_SETTINGS
from headpose.kubeflow.tasks import NEEDS_GPU
from pipelines.cluster import Cluster, Resources, Toleration

SETTINGS = [run_cache.VARIABLE, "MLFLOW_TRACKING_URI"]
CREDENTIALS = ["MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "HF_TOKEN"]
HAS_RETRY_POLICY = 2, 18  # the first Pipelines that takes one; earlier ones refuse the whole spec
SCRATCH, WEIGHTS = "/scratch", "/weights"  # the image's TMPDIR, and a Hugging Face cache


def ordinary(task: PipelineTask, cluster: Cluster) -> PipelineTask:
    return place(task, cluster, cluster.other_tasks, cluster.tolerations, "5s")


def training(task: PipelineTask, cluster: Cluster) -> PipelineTask:
    """A job's own fault does not fail its task, so only a lost pod or a useless GPU is retried."""
    wants = cluster.training
    if wants.gpu:
        task.set_accelerator_type(wants.gpu).set_accelerator_limit(1).set_env_variable(NEEDS_GPU, "true")
    kubernetes.empty_dir_mount(task, "shared-memory", "/dev/shm", "Memory", wants.shared_memory)
    for label, value in wants.node_selector.items():
        kubernetes.add_node_selector(task, label, value)
    if cluster.weights_claim:
        kubernetes.mount_pvc(task, cluster.weights_claim, WEIGHTS)
        task.set_env_variable("HF_HUB_CACHE", WEIGHTS).set_env_variable("HF_HUB_OFFLINE", "1")
    return place(task, cluster, wants, cluster.tolerations + wants.tolerations, "30s")


def place(
    task: PipelineTask, cluster: Cluster, resources: Resources, tolerations: list[Toleration], pause: str
) -> PipelineTask:
    task.set_container_image(cluster.image)
    task.set_cpu_request(f"{resources.cpu:g}").set_cpu_limit(f"{resources.cpu:g}")
    task.set_memory_request(resources.memory).set_memory_limit(resources.memory)
    if cluster.retries:  # Argo gives up once the longest duration has passed since the first try began
        # With no policy, Argo retries an evicted or killed pod, but not one whose node was lost.
        task.set_retry(
            cluster.retries, pause, 2, "168h", "Always" if cluster.release >= HAS_RETRY_POLICY else None
        )
    for name, value in (
        cluster.env | ({MLFLOW_URL: cluster.mlflow_url} if cluster.mlflow_url else {})
    ).items():
        task.set_env_variable(OWN + name if name in STORE_SETTINGS else name, value)
    kubernetes.use_config_map_as_env(task, cluster.config_map, {name: name for name in SETTINGS})
    kubernetes.use_config_map_as_env(
        task, cluster.config_map, {name: OWN + name for name in STORE_SETTINGS}, optional=True
    )
    secrets = {name: name for name in CREDENTIALS} | {name: OWN + name for name in STORE_KEYS}
    kubernetes.use_secret_as_env(task, cluster.secret, secrets, optional=True)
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
