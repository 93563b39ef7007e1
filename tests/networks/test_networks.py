"""Real networks, exported by the recipes and not edited, answer Triton's client as their own
frameworks do."""

import itertools

import numpy as np
import pytest
import torch

from tests.networks import cache, catalogue, samples, torch_networks
from tests.support import client, forms, steps
from tests.support.repetitions import mostly_long

# A convolutional network and a transformer, from each exporter and with open shapes.
QUICK = ("resnet50", "resnet50_linalg", "minilm", "minilm_any_shape")
NETWORKS = mostly_long(catalogue.NETWORKS, QUICK)


def load(name):
    """Exports in this process, which has already spent its time on importing the frameworks."""
    if not (cache.CACHE / name).exists():
        catalogue.export(name, cache.CACHE)
    return cache.load(name)


def answer(server, network, inputs):
    (output,) = client.infer(server, network.name, inputs).values()
    return output


def assert_close(actual, expected, tolerance=cache.TOLERANCE):
    assert actual.dtype == expected.dtype
    if np.issubdtype(expected.dtype, np.integer):
        np.testing.assert_array_equal(actual, expected)
    else:
        assert cache.relative_error(actual, expected) <= tolerance


@pytest.fixture(scope="module")
def encoder():
    return torch_networks.SentenceEncoder()


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_answers_its_sample(name):
    network = load(name)
    with cache.serving([network]) as server:
        assert_close(answer(server, network, network.inputs), network.expected, network.tolerance)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_kind_of_file_gives_the_same_bits(name, repository, serve):
    network = load(name)
    models = forms.write_models(repository, forms.binary_files_of(network.program.read_text()))
    for model, weights in itertools.product(models, network.folder.glob("weights.safetensors")):
        (repository / model / weights.name).symlink_to(weights)
    network.add_to(repository)
    server = serve(f"--model-repository={repository}")
    expected = answer(server, network, network.inputs)
    for model in models:
        (actual,) = client.infer(server, model, network.inputs).values()
        assert actual.tobytes() == expected.tobytes(), model


@pytest.mark.parametrize("name", mostly_long(["resnet50", "vit_base", "distilbert"], QUICK))
def test_linalg_gets_the_products_of_stablehlo_and_only_tuned_steps(name):
    ours, twins = (steps.count_kernels(load(own).program) for own in (f"{name}_linalg", name))
    assert not {steps.REFERENCE, "while"} & set(ours)
    for kernel in ("gemm+epilogue", "gemm+map", "conv+epilogue", "winograd+epilogue", "chain"):
        assert ours[kernel] == twins[kernel], kernel
    # The exporters check tokens and average over them differently, in a few tiny steps.
    assert 0 < ours.total() <= twins.total() + 8


def test_resnet50_sees_a_palace_in_the_photograph_of_one():
    palace = 698  # of ImageNet's classes
    network = load("resnet50")
    with cache.serving([network]) as server:
        logits = answer(server, network, {"images": samples.photograph("china.jpg")})
    assert logits.argmax() == palace


def test_resnet50_matches_on_a_photograph_that_it_was_not_exported_with():
    network = load("resnet50")
    model = torch_networks.pretrained_classifier("resnet50.a1_in1k")
    inputs = {"images": samples.photograph("flower.jpg")}
    with cache.serving([network]) as server:
        assert_close(answer(server, network, inputs), torch_networks.evaluate(model, inputs))


def test_minilm_embeds_padded_sentences(encoder):
    network = load("minilm")
    embeddings = []
    with cache.serving([network]) as server:
        for sentence in samples.SENTENCES:
            inputs = encoder.tokenize([sentence], 128)
            embeddings.append(answer(server, network, inputs))
            assert_close(embeddings[-1], torch_networks.evaluate(encoder, inputs))
    guitar, music, bank = np.concatenate(embeddings)
    assert guitar @ music > guitar @ bank


@pytest.mark.long
def test_weights_as_arguments_give_the_same_bits_as_constants():
    constants, arguments = load("minilm"), load("minilm_separate_weights")
    with cache.serving([constants, arguments]) as server:
        metadata = server.get(f"/v2/models/{arguments.name}").json()
        assert [tensor["name"] for tensor in metadata["inputs"]] == ["input_ids", "attention_mask"]
        np.testing.assert_array_equal(
            answer(server, arguments, constants.inputs), answer(server, constants, constants.inputs)
        )


class TestAnyShape:
    @pytest.fixture(scope="class")
    @classmethod
    def network(cls):
        return load("minilm_any_shape")

    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, network):
        with cache.serving([network]) as server:
            yield server

    def test_metadata_shows_the_open_axes(self, server, network):
        metadata = server.get(f"/v2/models/{network.name}").json()
        assert [tensor["shape"] for tensor in metadata["inputs"]] == [[-1, -1], [-1, -1]]
        assert [tensor["shape"] for tensor in metadata["outputs"]] == [[-1, 384]]

    def test_every_length_matches(self, server, network, encoder, is_long):
        torch.set_num_threads(1)  # idle PyTorch threads spin, and would starve the server
        for length in range(1, 513, 1 if is_long else 73):
            inputs = encoder.tokenize([samples.PARAGRAPH * 4], length)
            expected = torch_networks.evaluate(encoder, inputs)
            error = cache.relative_error(answer(server, network, inputs), expected)
            assert error <= cache.TOLERANCE, f"at length {length}"

    @pytest.mark.parametrize(("batch", "length"), [(2, 1), (3, 17), (4, 64), (7, 129), (2, 512)])
    def test_padded_batches_match(self, server, network, encoder, batch, length):
        texts = [samples.PARAGRAPH, *samples.SENTENCES] * 2
        inputs = encoder.tokenize(texts[:batch], length)
        assert_close(answer(server, network, inputs), torch_networks.evaluate(encoder, inputs))

    def test_a_text_longer_than_the_model_allows_is_refused(self, server, network, encoder):
        tensors = [
            {"name": name, "datatype": "INT32", "shape": array.shape, "data": array.tolist()}
            for name, array in encoder.tokenize([samples.PARAGRAPH], 513).items()
        ]
        response = server.post(f"/v2/models/{network.name}/infer", {"inputs": tensors})
        assert response.status == 400
        assert "length <= 512" in response.json()["error"]
