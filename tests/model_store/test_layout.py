"""What counts as a model or a version, and what a folder that holds neither is told."""

import hashlib
import re

import pytest

from tests.support.programs import ROOT, wait_until
from tests.support.versions import adder, ask, index, ready_versions, write_files


def test_a_repository_as_people_leave_it(serve, repository, tmp_path):
    broken = "not MLIR"
    write_files(
        repository,
        {
            "flat/model.mlir": adder(1),
            "flat/model.mlir~": broken,
            "numbered/2/model.mlir": adder(2),
            "numbered/10/model.mlir": adder(10),
            "numbered/10/.model.mlir.swp": broken,
            "numbered/11.tmp/model.mlir": broken,
            "numbered/old/model.mlir": broken,
            "numbered/12/.keep": "",
            "padded/007/model.mlir": adder(7),
            "fallback/1/model.mlir": adder(1),
            "fallback/2/model.mlir": broken,
            ".hidden/1/model.mlir": adder(1),
            "numbered.bak/1/model.mlir": adder(1),
            "logs/2024/run.txt": "",
            "README.md": "",
        },
    )
    (repository / "linked").symlink_to(write_files(tmp_path / "far", {"3/model.mlir": adder(3)}))
    (repository / "dangling").symlink_to(tmp_path / "nowhere")
    server = serve(f"--model-repository={repository}")

    expected = {"fallback": 1, "flat": 1, "linked": 3, "numbered": 10, "padded": 7}
    names = [entry["name"] for entry in server.post("/v2/repository/index").json()]
    assert sorted(set(names)) == list(expected)
    for name, version in expected.items():
        assert ask(server, name) == (version, version)
    assert list(index(server, "numbered")) == [2, 10]
    assert "2/model.mlir:1" in index(server, "fallback")[2]["reason"]


def test_a_subfolder_named_like_a_model_makes_a_model_with_no_version(serve, repository):
    for folder in ("flat/net.onnx", "numbered/1/net.onnx", "other/net"):
        (repository / folder).mkdir(parents=True)
    server = serve(f"--model-repository={repository}")

    def load_error(name):
        return server.post(f"/v2/repository/models/{name}/load").json()["error"]

    assert server.post("/v2/repository/index").json() == []
    assert load_error("flat") == "model 'flat' has no version on disk"
    assert load_error("numbered") == "model 'numbered' has no version on disk"
    assert load_error("other") == "unknown model 'other'"


def test_version_policies(serve, repository):
    policies = {
        "default": (None, [4]),
        "two": ({"latest": {"num_versions": 2}}, [3, 4]),
        "all": ({"all": {}}, [1, 2, 3, 4]),
        "specific": ({"specific": {"versions": [3, "1"]}}, [1, 3]),
    }
    for name, (policy, _) in policies.items():
        files = {f"{number}/model.mlir": adder(number) for number in (1, 2, 3, 4)}
        write_files(repository / name, files | {"config.json": {"version_policy": policy}})
    server = serve(f"--model-repository={repository}")
    for name, (_, versions) in policies.items():
        assert ready_versions(server, name) == versions
        assert ask(server, name) == (versions[-1], versions[-1])
        for number in (1, 2, 3, 4):
            assert ask(server, name, number) == ((number, number) if number in versions else None)


@pytest.mark.parametrize(
    ("path", "name", "version"),
    [("net.mlir", "net", 1), ("m", "m", 5), ("m/4/", "m", 4), ("m/4/model.mlir", "m", 4)],
)
def test_serving_one_path(serve, tmp_path, path, name, version):
    files = {"net.mlir": adder(1), "m/4/model.mlir": adder(4), "m/5/model.mlir": adder(5)}
    write_files(tmp_path, files | {"config.json": "{not ours"})
    assert ask(serve(f"{tmp_path}/{path}"), name) == (version, version)


def test_the_index_has_each_programs_digest(serve, repository):
    programs = {"small": adder(1), "large": adder(1) + "// padding\n" * 200_000}
    write_files(repository, {f"{name}/model.mlir": text for name, text in programs.items()})
    server = serve(f"--model-repository={repository}")
    for name, text in programs.items():
        digest = wait_until(lambda name=name: index(server, name)[1].get("digest"))
        assert digest == "sha256:" + hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"1/model.onnx": b"\x08\x07", "config.pbtxt": ""}, ["ONNX", "StableHLO", "Triton config"]),
        ({"1/net.hbm": b"\x00\x01"}, ["net.hbm", "Horizon", "HBIR text"]),
        ({"1/qat.bc": b"ML\xefR"}, ["qat.bc", "HBIR text"]),
        ({"1/model.pt": b"PK"}, ["PyTorch"]),
        ({"model.safetensors": b"", "config.json": {"model_type": "bert"}}, ["Hugging Face"]),
        ({"1/resnet.mlir": adder(1)}, ["resnet.mlir", "rename"]),
        ({"1/model.mlir": adder(1), "1/model.mlirbc": b""}, ["both model.mlir and model.mlirbc"]),
        ({"notes.txt": ""}, ["holds no model.mlir"]),
    ],
)
def test_what_lies_there_instead_is_named(verify, files, words):
    output = verify(files, fails=True)
    assert all(word in output for word in words), output


def test_verify_gives_every_reason(tensorctl, repository):
    files = {"a/1/model.mlir": "bad", "a/2/model.mlir": adder(2), "b/model.mlir": "\nworse"}
    result = tensorctl("verify", write_files(repository, files), check=False)
    assert result.returncode == 1
    assert "a version 2: OK" in result.stdout
    assert "a/1/model.mlir:1:" in result.stderr
    assert "b/model.mlir:2:" in result.stderr


def test_the_limit_on_a_programs_size_names_its_flag(verify):
    output = verify({"model.mlir": adder(1)}, "--max-program-size=100", fails=True)
    assert "100 bytes (--max-program-size)" in output


@pytest.mark.parametrize(
    "name", ["1/weights.safetensors", "1/config.json", "config.json", "1/samples"]
)
def test_a_broken_link_is_not_taken_for_an_absent_file(verify, tmp_path, name):
    (write_files(tmp_path / "m", {"1/model.mlir": adder(1)}) / name).symlink_to("nowhere")
    assert f"m/{name} is a broken link" in verify({}, fails=True)


def test_no_truncated_export_loads_as_something_else(tensorctl, repository):
    """A copy may pause anywhere. The locations at the end of the text hold the tensors' names."""
    (program,) = (ROOT / "examples/models/digits").rglob("model.mlir")
    lines = program.read_text().splitlines(keepends=True)
    files = {f"m{count}/model.mlir": "".join(lines[:count]) for count in range(len(lines) + 1)}
    output = tensorctl("verify", write_files(repository, files), check=False).stdout
    assert len(set(re.split(r"m\d+ version 1: OK\n", output)[1:])) == 1
