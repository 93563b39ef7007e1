"""The networks that tests and benchmarks share, and how each is exported.

    python -m tests.networks.catalogue FOLDER NAME...

exports them into FOLDER/NAME/. Use tests.networks.cache.load(NAME) to get one on demand.
NAME_batch16 is the same network for 16 inputs at once, where its row takes a batch.
"""

import json
import logging
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from examples import export_jax, export_pytorch, export_torch_mlir
from tests.networks import cache, jax_networks, other_kinds, quantised, samples, torch_networks
from tests.networks.torch_networks import pretrained_classifier, seeded_classifier

Inputs = dict[str, np.ndarray]
Sample = tuple[torch.nn.Module, Inputs]


def save_sample(folder: Path, module: torch.nn.Module, inputs: Inputs, output: Any) -> None:
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    np.save(folder / "expected.npy", output)
    weight_bytes = sum(parameter.nbytes for parameter in module.parameters())
    description = {"inputs": list(inputs), "weight_bytes": weight_bytes}
    (folder / "network.json").write_text(json.dumps(description))


def save_onnx(folder: Path, module: torch.nn.Module, inputs: Inputs) -> None:
    # The default attention exports with a check for NaN, which costs ONNX Runtime some 5%.
    for part in module.children():
        if isinstance(part, transformers.PreTrainedModel):
            part.set_attn_implementation("eager")
    torch.onnx.export(
        module,
        tuple(map(torch.from_numpy, inputs.values())),
        folder / "model.onnx",
        input_names=list(inputs),
        external_data=False,
        verbose=False,
    )


def from_pytorch(
    folder: Path, module: torch.nn.Module, inputs: Inputs, output: str, **options: Any
) -> None:
    """A variant, which has options other than a tolerance, is not compared with other engines."""
    examples = {name: torch.from_numpy(array) for name, array in inputs.items()}
    export_pytorch.export(module, examples, [output], folder, **options)
    save_sample(folder, module, inputs, torch_networks.evaluate(module, inputs))
    if options.keys() <= {"tolerance"}:
        save_onnx(folder, module, inputs)


def numpy_state(module: torch.nn.Module) -> Inputs:
    return {name: tensor.numpy() for name, tensor in module.state_dict().items()}


def torch_classifier(
    folder: Path, create: Callable[[str], torch.nn.Module], name: str, batch: int = 1
) -> None:
    """The recipe also compares on noise, which a seeded network magnifies, and a large batch has
    room for a rare extreme. Each engine's answer to the photograph is checked as ever."""
    options = {"tolerance": 0.05} if batch > 1 else {}
    inputs = {"images": samples.photograph().repeat(batch, 0)}
    from_pytorch(folder, create(name), inputs, "logits", **options)


def jax_classifier(
    folder: Path,
    network: Callable[[jax_networks.Layers, Any], Any],
    create: Callable[[str], torch.nn.Module],
    name: str,
    layout: str = "NHWC",
    batch: int = 1,
) -> None:
    twin = create(name)
    layers = jax_networks.Layers(numpy_state(twin), layout)
    photograph = samples.photograph(layout=layout).repeat(batch, 0)
    export_jax.export(lambda images: {"logits": network(layers, images)}, photograph, folder=folder)
    save_sample(folder, twin, {"images": photograph}, network(layers, photograph))
    # ONNX convolves NCHW only, so its copy gets the photograph in that order, at no cost to it.
    channels_first = samples.photograph().repeat(batch, 0)
    save_onnx(folder, twin, {"images": channels_first})
    np.save(folder / "images.onnx.npy", channels_first)


def sentence_encoder(
    folder: Path, name: str = torch_networks.MINILM, batch: int = 1, **options: Any
) -> None:
    encoder = torch_networks.SentenceEncoder(name)
    inputs = encoder.tokenize(([samples.PARAGRAPH, *samples.SENTENCES] * batch)[:batch], 128)
    from_pytorch(folder, encoder, inputs, "embedding", **options)


def speech_encoder(folder: Path, name: str, batch: int = 1) -> None:
    seconds = np.arange(30 * 16_000) / 16_000
    rising_tone = np.sin(2 * np.pi * 100 * seconds**2)
    extract = transformers.WhisperFeatureExtractor()
    spectrogram = extract(rising_tone, sampling_rate=16_000, return_tensors="np").input_features
    inputs = {"spectrogram": spectrogram.repeat(batch, 0)}
    from_pytorch(folder, torch_networks.SpeechEncoder(name), inputs, "features")


def mlp(folder: Path, batch: int = 1) -> None:
    features = np.random.default_rng(0).standard_normal((batch, 1024), np.float32)
    from_pytorch(folder, torch_networks.seeded_mlp(), {"features": features}, "logits")


def in_int8(folder: Path, model: torch.nn.Module, examples: list[Inputs], calibrate: bool) -> None:
    """The expected output is the f32 network's, which each engine approaches in its own way."""
    inputs = examples[0]
    folder.mkdir(parents=True, exist_ok=True)
    save_sample(folder, model, inputs, torch_networks.evaluate(model, inputs))
    save_onnx(folder, model, inputs)
    quantised.quantise_onnx(folder / "model.onnx", examples if calibrate else [])
    if calibrate:
        model = quantised.calibrated(model, (example["images"] for example in examples))
    else:
        model = quantised.dynamic(model)
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    export_pytorch.export(model, tensors, ["output"], folder, tolerance=cache.NARROW_TOLERANCE)


def resnet50_int8(folder: Path) -> None:
    examples = [{"images": samples.photograph(name)} for name in samples.PHOTOGRAPHS]
    in_int8(folder, pretrained_classifier("resnet50.a1_in1k"), examples, calibrate=True)


def minilm_int8(folder: Path) -> None:
    encoder = torch_networks.SentenceEncoder()
    in_int8(folder, encoder, [encoder.tokenize([samples.PARAGRAPH], 128)], calibrate=False)


def seeded_on_images(folder: Path, create: Callable[[], torch.nn.Module]) -> None:
    from_pytorch(folder, torch_networks.seeded(create), {"images": samples.photograph()}, "output")


def recurrent(
    folder: Path,
    create: Callable[[], torch.nn.Module],
    network: Callable[[jax_networks.Layers, Any], Any],
    shape: tuple[int, ...],
) -> None:
    torch.manual_seed(0)
    twin = create().eval()
    layers = jax_networks.Layers(numpy_state(twin))
    inputs = {"steps": np.random.default_rng(0).standard_normal(shape, np.float32)}
    export_jax.export(lambda steps: network(layers, steps), *inputs.values(), folder=folder)
    save_sample(folder, twin, inputs, torch_networks.evaluate(twin, inputs))
    save_onnx(folder, twin, inputs)


def greedy_decoder(folder: Path, name: str, count: int = 32) -> None:
    """The loop is written in JAX. The expected tokens are those of transformers' generate()."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    encoded = tokenizer("The lighthouse keeper looked out to sea and", return_tensors="pt")
    generated = model.generate(**encoded, max_new_tokens=count, do_sample=False, eos_token_id=None)
    prompt = encoded.input_ids.numpy().astype(np.int32)
    state = numpy_state(model.transformer)
    export_jax.export(
        lambda prompt: {"tokens": jax_networks.gpt2_generate(state, prompt, count)},
        prompt,
        folder=folder,
    )
    save_sample(folder, model, {"prompt": prompt}, generated[:, -count:].numpy().astype(np.int32))


def as_stablehlo(folder: Path, create: Callable[[], Sample]) -> None:
    from_pytorch(folder, *create(), "output")


def as_linalg(folder: Path, create: Callable[[], Sample]) -> None:
    module, inputs = create()
    numbered = {f"input{position}": array for position, array in enumerate(inputs.values())}
    export_torch_mlir.export(module, list(map(torch.from_numpy, inputs.values())), folder)
    save_sample(folder, module, numbered, torch_networks.evaluate(module, inputs))


def resnet50() -> Sample:
    return pretrained_classifier("resnet50.a1_in1k"), {"images": samples.photograph()}


def vit_base() -> Sample:
    classifier = torch_networks.ImageClassifier("google/vit-base-patch16-224")
    return classifier, {"images": samples.photograph()}


def distilbert() -> Sample:
    encoder = torch_networks.SentenceEncoder("distilbert/distilbert-base-uncased")
    return encoder, encoder.tokenize([samples.PARAGRAPH], 128)


def pretrained(name: str) -> dict[str, Any]:
    return {"create": pretrained_classifier, "name": name}


def seeded(name: str) -> dict[str, Any]:
    return {"create": seeded_classifier, "name": name}


ANY_BATCH_AND_LENGTH = {0: "batch", 1: "length"}

# Weights are pretrained, except where a row says seeded, and in the MLP, the LSTM and the GRU.
NETWORKS: dict[str, Callable[..., None]] = {
    "resnet50": partial(torch_classifier, **pretrained("resnet50.a1_in1k")),
    "efficientnet_b0": partial(torch_classifier, **seeded("efficientnet_b0")),
    "convnext_tiny": partial(torch_classifier, **seeded("convnext_tiny")),
    "resnet18_nhwc": partial(
        jax_classifier, network=jax_networks.resnet18, **pretrained("resnet18.a1_in1k")
    ),
    "resnet18_nchw": partial(
        jax_classifier,
        network=jax_networks.resnet18,
        layout="NCHW",
        **pretrained("resnet18.a1_in1k"),
    ),
    "mobilenet_v2": partial(
        jax_classifier, network=jax_networks.mobilenet_v2, **seeded("mobilenetv2_100")
    ),
    "vit_small": partial(
        jax_classifier, network=jax_networks.vision_transformer, **seeded("vit_small_patch16_224")
    ),
    "minilm": sentence_encoder,
    "minilm_separate_weights": partial(sentence_encoder, separate_weights=True),
    "minilm_any_shape": partial(
        sentence_encoder,
        batch=2,
        dynamic_axes=dict.fromkeys(("input_ids", "attention_mask"), ANY_BATCH_AND_LENGTH),
        constraints=["length <= 512"],
    ),
    "bert_base": partial(sentence_encoder, name="google-bert/bert-base-uncased"),
    "whisper_tiny_encoder": partial(speech_encoder, name="openai/whisper-tiny"),
    "vit_base": partial(as_stablehlo, create=vit_base),
    "distilbert": partial(as_stablehlo, create=distilbert),
    "resnet50_linalg": partial(as_linalg, create=resnet50),
    "vit_base_linalg": partial(as_linalg, create=vit_base),
    "distilbert_linalg": partial(as_linalg, create=distilbert),
    "mlp": mlp,
    "distilgpt2": partial(greedy_decoder, name="distilbert/distilgpt2"),
    "unet": partial(seeded_on_images, create=other_kinds.UNet),
    "detector": partial(seeded_on_images, create=other_kinds.Detector),
    "lstm": partial(
        recurrent, create=other_kinds.Tagger, network=other_kinds.tagger, shape=(1, 128, 128)
    ),
    "gru": partial(
        recurrent,
        create=other_kinds.TwoWayTagger,
        network=other_kinds.two_way_tagger,
        shape=(4, 200, 80),
    ),
    "resnet50_int8": resnet50_int8,
    "minilm_int8": minilm_int8,
}


def export(name: str, folder: Path) -> None:
    """Writes FOLDER/NAME/."""
    # Renamed when whole, so that an interrupted export is never taken for a finished one.
    unfinished = folder / f".{name}"
    row, _, batch = name.partition("_batch")
    NETWORKS[row](unfinished, **({"batch": int(batch)} if batch else {}))
    unfinished.rename(folder / name)


def main() -> None:
    folder, *names = sys.argv[1:]
    if unknown := {name.partition("_batch")[0] for name in names} - set(NETWORKS):
        sys.exit(f"no network {', '.join(sorted(unknown))}; there are {', '.join(NETWORKS)}")
    transformers.logging.set_verbosity_error()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", FutureWarning)
    for name in names:
        export(name, Path(folder))


if __name__ == "__main__":
    main()
