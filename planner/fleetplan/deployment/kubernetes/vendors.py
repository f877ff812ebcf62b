"""What each maker's GPUs are called on Kubernetes and in a shell."""

from typing import NamedTuple

from fleetplan.catalog import Gpu
from fleetplan.deployment.rollout import Rollout


class Vendor(NamedTuple):
    name: str
    resource: str
    """What a pod asks its device plugin for. The nodes' taint has the same key."""
    product_label: str
    visible_gpus: str
    """The variable that chooses a process's GPUs."""
    lists_gpus: str
    lists_links: str


VENDORS = {
    "nvidia": Vendor(
        name="NVIDIA",
        resource="nvidia.com/gpu",
        product_label="nvidia.com/gpu.product",
        visible_gpus="CUDA_VISIBLE_DEVICES",
        lists_gpus="nvidia-smi",
        lists_links="nvidia-smi topo -m",
    ),
    "amd": Vendor(
        name="AMD",
        resource="amd.com/gpu",
        product_label="amd.com/gpu.product-name",
        visible_gpus="HIP_VISIBLE_DEVICES",
        lists_gpus="amd-smi static",
        lists_links="amd-smi topology",
    ),
}


def vendor_of(gpu: Gpu) -> Vendor:
    return VENDORS[gpu.vendor]


def vendors_of(rollout: Rollout) -> list[Vendor]:
    return list(dict.fromkeys(vendor_of(rollout.gpu(pool)) for pool in rollout.period.pools))
