import pytest

from bot.results.names import label_artifacts


@pytest.mark.parametrize(
    ("name", "platform", "group", "shard"),
    [
        ("test-results", "", "", ""),
        ("test-results-cuda", "cuda", "", ""),
        ("test-results-rocm-2-4", "rocm", "", "2/4"),
        ("junit_mi300_shard_3_of_8.zip", "mi300", "", "3/8"),
        ("Test Results (ubuntu-22.04, shard2)", "ubuntu-22.04", "", "2"),
        ("results-linux-x86_64-1", "linux-x86_64", "", "1"),
        ("pytest-python-3-11", "python-3-11", "", ""),
        ("results-cuda-12-4", "cuda-12-4", "", ""),
        ("results-node-20", "node-20", "", ""),
        ("unit-test-results-cuda", "cuda", "unit", ""),
        ("test-results-cuda-9f3c2ab41d07e2", "cuda", "", ""),
        ("test-results-cuda-22253280836-2", "cuda", "", ""),
        ("test-results-cuda-attempt2", "cuda", "", ""),
        ("benchmark-results-mi325x-kl_div,cross_entropy", "mi325x", "", ""),
        ("benchmark-results-h100-softmax", "h100", "", ""),
        ("test-distributed_4gpu-1-2_90000000101", "", "distributed_4gpu", "1/2"),
        (
            "test-reports-runattempt2-test-osdc-default-3-8-amd-linux.rocm.gpu.gfx950.4_901.zip",
            "",
            "default",
            "3/8",
        ),
    ],
)
def test_names(name, platform, group, shard):
    label = label_artifacts([name])[name]
    assert (label.platform, label.group, label.slice) == (platform, group, shard)


def test_a_pattern_captures_and_leaves_out_the_rest():
    labels = label_artifacts(["out-mi-350-2-3", "wheels"], ["out-{platform}-{shard}-{shards}"])
    assert {name: (k.platform, k.slice) for name, k in labels.items()} == {
        "out-mi-350-2-3": ("mi-350", "2/3")
    }
