"""tensorctl model_info and infer, in process and against a server."""

import base64
import io
import json
import re
import struct
import zlib

import ml_dtypes
import numpy as np
import pytest

from tests.support import mlir, serving
from tests.support.versions import adder, write_files

# 8 by 8 pixels of (200, 100, 50), as Pillow saves them.
JPEG = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEBAQH/2wBDAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQEBAQEBAQEBAQEBAQEBAQH/wAARCAAIAAgDAREAAhEBAxEB/8QAFAABAAAAAAAAAAAAAAAAAAAABv/EABQQAQAA"
    "AAAAAAAAAAAAAAAAAAD/xAAUAQEAAAAAAAAAAAAAAAAAAAAJ/8QAFBEBAAAAAAAAAAAAAAAAAAAAAP/aAAwDAQACEQMR"
    "AD8APivNg//Z"
)

# One red pixel in Apple's kind of PNG, which stores blue first.
RED_FROM_APPLE = base64.b64decode(
    "iVBORw0KGgoAAAAEQ2dCSVAAIAIr1bN/AAAADUlIRFIAAAABAAAAAQgG"
    "AAAAHxXEiQAAAAtJREFUY2Bg+P8fAAMCAf9BixtiAAAAAElFTkSuQmCC"
)

LOAD_LINE = r"Load model to DDR cost [\d.e+]+ms\.\n"
RULE = "-" * 69


def png(pixels):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.fixture(params=["in process", "on a server"])
def model_flags(request, tmp_path, serve):
    def flags(program):
        path = write_files(tmp_path, {"net.mlir": program}) / "net.mlir"
        return (
            ["--model_file", path] if request.param == "in process" else ["--url", serve(path).url]
        )

    return flags


def test_model_info_has_hrt_model_execs_layout(tensorctl, model_flags):
    output = tensorctl("model_info", *model_flags(mlir.echo_program("tensor<1x1000xf32>"))).stdout
    fields = (
        "valid shape: (1,1000)\naligned byte size: 4000\ntensor type: HB_DNN_TENSOR_TYPE_F32\n"
        "quanti type: NONE\nstride: (4000,4)\n\n"
    )
    assert re.sub("^" + LOAD_LINE, "", output) == (
        f"This model file has 1 model:\n[net]\n{RULE}\n[model name]: net\n\n"
        f"input[0]: \nname: x0\n{fields}output[0]: \nname: y0\n{fields}{RULE}\n"
    )


def test_model_info_of_several_files_and_dynamic_shapes(tensorctl, tmp_path):
    program = mlir.echo_program("tensor<2x?x3xi16>", "tensor<i1>", "tensor<1xui8>")
    write_files(tmp_path, {"a.mlir": program, "b.mlir": adder(1)})
    output = tensorctl("model_info", "--model_file=a.mlir,b.mlir", cwd=tmp_path).stdout
    assert "has 2 model:\n" in output
    assert "valid shape: (2,-1,3)\naligned byte size: -1\n" in output
    assert "stride: (-1,6,2)\n" in output
    assert re.findall(r"TYPE_(\w+)", output)[:3] == ["S16", "BOOL8", "U8"]
    flags = ("--model_file=a.mlir,b.mlir", "--model_name=b", "--json")
    (model,) = json.loads(tensorctl("model_info", *flags, cwd=tmp_path).stdout)["models"]
    assert model["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [2]}]


def test_infer_prints_frames_and_dumps(tensorctl, model_flags, tmp_path):
    x = np.arange(6, dtype=np.float32).reshape(2, 3) / 8
    flags = model_flags(mlir.add_program(np.ones_like(x)).replace('"y"', '"a/b"'))
    write_files(tmp_path, {"x.bin": x.tobytes()})
    flags += ["--input_file", "x.bin", "--enable_dump", "true"]
    output = tensorctl("infer", *flags, "--frame_count=2", cwd=tmp_path).stdout
    frame = r"\n-{21}Frame %d begin-{21}\nInfer time: \d+\.\d{3} ms\n-{21}Frame %d end-{21}\n"
    assert re.match(LOAD_LINE + frame % (0, 0) + frame % (1, 1), output)
    assert (tmp_path / "model_infer_input_0_x.bin").read_bytes() == x.tobytes()
    assert (tmp_path / "model_infer_output_0_a_b.bin").read_bytes() == (x + 1).tobytes()

    text = ("--dump_format=txt", "--dump_path=new/folder", "--dump_precision=2")
    tensorctl("infer", *flags, *text, "--dump_txt_axis=1", cwd=tmp_path)
    dumped = tmp_path / "new/folder/model_infer_output_0_a_b.txt"
    assert dumped.read_text() == "1.00 1.12 1.25\n1.38 1.50 1.62\n"
    tensorctl("infer", *flags, *text, cwd=tmp_path)
    assert np.loadtxt(dumped).shape == (6,)


def test_each_steps_output_can_be_dumped(tensorctl, tmp_path):
    x, sizes = np.linspace(-1, 1, 64, dtype=np.float32)[None], [64, 80, 48]
    write_files(tmp_path, {"net.mlir": serving.perceptron(sizes), "x.npy": x})
    flags = ("--model_file=net.mlir", "--input_file=x.npy", "--dump_path=out")
    tensorctl("infer", *flags, "--dump_intermediate=2", cwd=tmp_path)
    for line, weights in zip((3, 6), serving.perceptron_weights(sizes), strict=True):
        x = np.tanh(x @ weights)
        name = f"layer-*-stablehlo.dot_general-line{line}-output-0-1x{x.size}xf32.bin"
        (path,) = (tmp_path / "out").glob(name)
        np.testing.assert_allclose(np.fromfile(path, np.float32), x[0], atol=1e-6)
        np.testing.assert_allclose(np.loadtxt(path.with_suffix(".txt")), x[0], atol=1e-6)


def test_flags_in_every_spelling_and_those_of_the_bpu(tensorctl, tmp_path):
    write_files(tmp_path, {"net.mlir": adder(1), "x.txt": "1 2"})
    flags = "-model_file net.mlir --input-file=x.txt stray --frame_count 5 --frame_count=1"
    flags += " --model_name= --core_id 1,2 --roi_infer false --noenable_dump --thread_num 2"
    result = tensorctl("infer", *flags.split(), cwd=tmp_path)
    assert result.stdout.count("Infer time") == 1
    assert re.findall(r"--(\w+) is ignored", result.stderr) == ["core_id", "roi_infer"]
    mistyped = tensorctl("infer", "--model_fiel=x", check=False)
    assert (mistyped.returncode, "did you mean --model_file?" in mistyped.stderr) == (2, True)
    assert "did you mean 'infer'" in tensorctl("infre", check=False).stderr
    assert tensorctl("-v").stdout == tensorctl("perf", "--version").stdout != ""
    assert "--thread_num" in tensorctl("perf", "-h").stdout


@pytest.mark.parametrize("code", list("?bhiqBHIQefdFD"))
def test_npy_round_trip(echo, code):
    array = (np.arange(24).reshape(2, 3, 4) % 5).astype(code)
    type_ = mlir.tensor_type(array.shape, array.dtype)
    for saved in (array, np.asfortranarray(array.astype(array.dtype.newbyteorder(">")))):
        np.testing.assert_array_equal(echo(type_, "x.npy", saved), array, strict=True)


@pytest.mark.parametrize(
    ("type_", "name", "content", "expected"),
    [
        ("tensor<f32>", "x.npy", np.array(0.1), np.array(0.1, "f")),
        ("tensor<0x2xf32>", "x.npy", np.zeros((0, 2)), np.zeros((0, 2), "f")),
        ("tensor<1x2xi32>", "x.npy", np.array([3, 4]), np.array([[3, 4]], "i")),
        ("tensor<1xbf16>", "x.npy", np.array([1.5], ml_dtypes.bfloat16), np.array([1.5], "f")),
        ("tensor<?x2xi8>", "x.bin", b"\1\2\3\xff", np.array([[1, 2], [3, -1]], "b")),
        (
            "tensor<3xf32>",
            "x.txt",
            "\ufeff# a\r\n1e-1, -2, inf\r\n",
            np.array([0.1, -2, np.inf], "f"),
        ),
        ("tensor<?xf32>", "x.csv", '"1.5","-2"\r\n', np.array([1.5, -2], "f")),
        ("tensor<?xui64>", "x.TXT", f"{2**64 - 1}\t1.0e+00", np.array([2**64 - 1, 1], "Q")),
    ],
)
def test_input_files(echo, type_, name, content, expected):
    np.testing.assert_array_equal(echo(type_, name, content), expected, strict=True)


@pytest.mark.parametrize(
    ("type_", "name", "content", "cause"),
    [
        ("tensor<2x3xf32>", "x.npy", np.zeros((3, 2)), "shape [3, 2], but [2, 3]"),
        ("tensor<1xi8>", "x.npy", np.array([300]), "300, which does not fit i8"),
        ("tensor<1xi32>", "x.npy", np.array([0.5]), "0.5, which does not fit i32"),
        ("tensor<1xf32>", "x.npy", np.array(["a"]), "'U1' is not a number"),
        ("tensor<2xf32>", "x.npy", npy(np.zeros(2))[:-1], "takes 16 bytes, but the file holds 15"),
        ("tensor<2xf32>", "x.npy", npy(np.zeros(2))[:30], "header is damaged"),
        ("tensor<2xf64>", "x.npy", npy(np.zeros(2)).replace(b"Y\1", b"Y\4"), "version is 4.0"),
        ("tensor<2xf32>", "x.txt", "1\n-1e999", "line 2: '-1e999' does not fit f32"),
        ("tensor<2xf32>", "x.bin", bytes(7), "has 7 bytes, but tensor<2xf32> takes 8"),
        ("tensor<?x?xf32>", "x.bin", bytes(8), "--input_valid_shape"),
        ("tensor<2xf32>", "x.txt", "1\n#N/A", "line 2: '#N/A' is not a number"),
        ("tensor<?xf32>", "x.txt", "1,5;2,5", "decimal"),
        ("tensor<?xf32>", "x.txt", "1,2\n3,", "line 2: a value is missing"),
        ("tensor<?xf32>", "x.txt", "", "the file is empty"),
        ("tensor<?xf32>", "x.txt", "1,5 2,5", "decimal"),
        ("tensor<?xf32>", "x.csv", '"1,000","2"', "is not a number"),
        ("tensor<?xf32>", "x.txt", "1,,2", "a value is missing"),
        ("tensor<2xf32>", "x.txt", "1 2".encode("utf-16-le"), "UTF-16"),
        ("tensor<1x784xf32>", "x.jpg", JPEG, "NHWC or NCHW"),
        ("tensor<1x3x2x2xf32>", "x.png", b"text", "cannot be read as an image"),
        ("tensor<1x3x2x2xf32>", "x.png", RED_FROM_APPLE[:-12], "image: it is cut short"),
    ],
)
def test_bad_input_files(echo, type_, name, content, cause):
    assert cause in echo(type_, name, content)


def test_input_valid_shape(echo):
    assert echo("tensor<?x?xi8>", "x.bin", bytes(6), "--input_valid_shape=2,3").shape == (2, 3)
    assert "[2,3], but" in echo("tensor<?x2xi8>", "x.bin", bytes(6), "--input_valid_shape=2,3")


def test_images(echo):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    image = png(pixels)
    np.testing.assert_array_equal(echo("tensor<1x?x?x3xui8>", "x.png", image)[0], pixels)
    np.testing.assert_array_equal(
        echo("tensor<4x6x3xi8>", "x.png", image), pixels.astype(int) - 128
    )
    normalised = echo(
        "tensor<2x3x4x6xf32>", "x.png", image, "--image_mean=.1,.2,.3", "--image_std=2"
    )
    expected = ((pixels / 255 - [0.1, 0.2, 0.3]) / 2).transpose(2, 0, 1)
    np.testing.assert_allclose(normalised, [expected] * 2, atol=1e-7)

    assert "cannot be 0" in echo("tensor<4x6x3xf32>", "x.png", image, "--image_std=1,0,1")

    assert echo("tensor<1x1x3xui8>", "x.png", RED_FROM_APPLE).ravel().tolist() == [255, 0, 0]

    scaled = echo("tensor<1x5x4x3xui8>", "x.jpg", JPEG)
    np.testing.assert_allclose(scaled, np.broadcast_to([200, 100, 50], scaled.shape), atol=2)

    red = png(np.full((4, 4, 3), [255, 0, 0], np.uint8))  # 81, 90, 240 in BT.601's tables
    luma = echo("tensor<1x?x?x1xui8>", "x.png", red, "--input_img_properties=Y")
    chroma = echo("tensor<1x?x?x2xui8>", "x.png", red, "--input_img_properties=UV")
    assert (luma.ravel().tolist(), chroma.ravel().tolist()) == ([81] * 16, [90, 240] * 4)


def test_a_picture_is_not_used_whole_where_a_crop_is_asked_for(echo):
    crop = ("--roi_infer", "true", "--roi=0,0,3,3")
    assert "--roi_infer is not supported" in echo("tensor<1x3x2x2xf32>", "x.jpg", JPEG, *crop)
    assert "--roi_infer is not supported" in echo("tensor<1x2x2x1xui8>", "x.bin", bytes(4), *crop)
    assert echo("tensor<2xf32>", "x.txt", "1 2", *crop).tolist() == [1, 2]


def test_comparing_with_expected_files(tensorctl, tmp_path):
    actual, expected = np.array([3.0, 4.0]), np.array([3.0, 4.5])
    write_files(tmp_path, {"net.mlir": adder(1), "x.npy": actual - 1, "y.npy": expected})
    flags = ("infer", "--model_file=net.mlir", "--input_file=x.npy", "--expected_file=y.npy")
    (result,) = json.loads(tensorctl(*flags, "--json", cwd=tmp_path).stdout)["comparisons"]
    assert result["largest_error"] == 0.5
    cosine = actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected)
    assert result["cosine_similarity"] == pytest.approx(cosine, abs=1e-12)
    assert (
        "largest error 0.5 at element 1"
        in tensorctl(*flags, "--tolerance=.12", cwd=tmp_path).stdout
    )
    assert tensorctl(*flags, "--tolerance=.11", cwd=tmp_path, check=False).returncode == 1
