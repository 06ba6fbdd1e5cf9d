import pytest

from schedapp.spec.placement import ResourcesSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step import StepSpec


@pytest.mark.parametrize(
    ("text", "size"),
    [("512Mi", 2**29), ("512 mib", 2**29), ("1.5G", 15 * 10**8), (" 2gb ", 2 * 10**9), (10**9, 10**9)],
)
def test_memory_is_read_as_people_write_it(text, size):
    assert ResourcesSpec.parse({"memory": text}).memory_bytes == size


@pytest.mark.parametrize(("text", "cores"), [(2, 2), ("0.5", 0.5), ("250m", 0.25)])
def test_cpu_is_in_cores_or_thousandths(text, cores):
    assert ResourcesSpec.parse({"cpu": text}).cpu == cores


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"resources": {"memory": 512}}, "with its unit"),
        ({"resources": {"memory": "lots"}}, "such as 512Mi"),
        ({"resources": {"memory": "-1G"}}, "such as 512Mi"),
        ({"resources": {"cpu": 0}}, "0.01"),
        ({"resources": {"cpu": True}}, "number of cores"),
        ({"resources": {"cpu": float("nan")}}, "resources.cpu"),
        ({"image": "--privileged"}, "name an image"),
        ({"image": "a", "mounts": "/data"}, "WORKER_PATH:/CONTAINER_PATH"),
        ({"image": "a", "mounts": "/data:data"}, "WORKER_PATH:/CONTAINER_PATH"),
        ({"image": "a", "mounts": "/data:/data:readonly"}, "use ro, rw"),
    ],
)
def test_a_bad_limit_image_or_mount_is_refused_with_advice(keys, advice):
    with pytest.raises(InvalidInput, match=advice):
        StepSpec.parse({"name": "step", "shell": "true", **keys})
