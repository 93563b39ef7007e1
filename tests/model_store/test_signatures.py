"""Signatures, with OpenSSL and hashlib as the other party. tests/signing has the reference tool."""

import base64
import hashlib
import json

import pytest

from tests.support.programs import run
from tests.support.signing import CURVES, OPENSSL, make_key, version_files
from tests.support.versions import (
    Clients,
    adder,
    index,
    wait_for_answer,
    wait_for_reason,
    weights_file,
    write_files,
)

PAYLOAD_TYPE = b"application/vnd.in-toto+json"


def signed_message(payload):
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE, len(payload), payload)


def open_bundle(version):
    bundle = json.loads((version / "model.sig").read_text())
    return bundle, json.loads(base64.b64decode(bundle["dsseEnvelope"]["payload"]))


def replace_statement(version, statement, key=None):
    """Puts another statement into the bundle, and with a key has OpenSSL sign it."""
    bundle, _ = open_bundle(version)
    payload = json.dumps(statement, indent=2).encode()
    bundle["dsseEnvelope"]["payload"] = base64.b64encode(payload).decode()
    if key:
        scratch = write_files(key.private.parent, {"message": signed_message(payload)})
        signing = ("-sign", key.private, "-out", scratch / "der", scratch / "message")
        run(OPENSSL, "dgst", f"-{key.hash_name}", *signing)
        signature = base64.b64encode((scratch / "der").read_bytes()).decode()
        bundle["dsseEnvelope"]["signatures"] = [{"sig": signature}]
    write_files(version, {"model.sig": bundle})


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("keys"))


@pytest.fixture
def version(tensorctl, tmp_path, key):
    folder = write_files(tmp_path / "m/1", version_files())
    tensorctl("sign", "--key", key.private, folder)
    return folder


@pytest.fixture
def refusal(verify, key):
    return lambda: verify({}, f"--trusted-key={key.public}", fails=True)


@pytest.mark.parametrize("curve", CURVES)
def test_each_curve_both_ways(tensorctl, verify, version, tmp_path, key, curve):
    ours = make_key(tmp_path, curve)
    tensorctl("sign", "--key", ours.private, version)
    bundle, statement = open_bundle(version)
    listed = {item["name"]: item["digest"] for item in statement["predicate"]["resources"]}
    assert list(listed) == sorted(version_files())
    for name, digest in listed.items():
        assert digest == hashlib.sha256((version / name).read_bytes()).hexdigest()

    envelope = bundle["dsseEnvelope"]
    message = signed_message(base64.b64decode(envelope["payload"]))
    der = base64.b64decode(envelope["signatures"][0]["sig"])
    write_files(tmp_path, {"message": message, "der": der})
    checking = ("-verify", ours.public, "-signature", tmp_path / "der", tmp_path / "message")
    run(OPENSSL, "dgst", f"-{ours.hash_name}", *checking)

    replace_statement(version, statement, ours)
    assert f"by {ours.public}" in verify(
        {}, "--trusted-key", key.public, "--trusted-key", ours.public
    )


@pytest.mark.parametrize("name", version_files())
def test_a_changed_or_removed_file_is_refused_by_name(version, refusal, name):
    content = bytearray((version / name).read_bytes())
    content[-1] ^= 1
    (version / name).write_bytes(content)
    assert f"1/{name} does not match the signature" in refusal()
    (version / name).unlink()
    assert f"1/{name} is missing" in refusal()


@pytest.mark.parametrize("name", ["extra", ".extra", "model.mlir~", "docs/more/extra", "2/extra"])
def test_an_added_file_is_refused_by_name(version, refusal, name):
    write_files(version, {name: ""})
    assert f"1/{name} is not covered" in refusal()


def test_ignore_paths_do_not_excuse_a_file(version, refusal, key):
    _, statement = open_bundle(version)
    statement["predicate"]["serialization"]["ignore_paths"].append("extra")
    replace_statement(version, statement, key)
    write_files(version, {"extra": ""})
    assert "extra is not covered" in refusal()


def test_unsigned_and_wrongly_signed(tensorctl, version, refusal, tmp_path):
    write_files(version, {"model.mlir": adder(5)})
    _, statement = open_bundle(version)
    for resource in statement["predicate"]["resources"]:
        resource["digest"] = hashlib.sha256((version / resource["name"]).read_bytes()).hexdigest()
    replace_statement(version, statement)
    assert "not made by a trusted key" in refusal()
    tensorctl("sign", "--key", make_key(tmp_path).private, version)
    assert "not made by a trusted key" in refusal()
    write_files(version, {"model.sig": "{"})
    assert "model.sig: invalid JSON" in refusal()
    (version / "model.sig").unlink()
    assert "is unsigned" in refusal()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda s: s.update(predicateType="other"), '"predicateType" is "other"'),
        (lambda s: s["predicate"]["serialization"].update(method="shards"), '"shards"'),
        (lambda s: s["predicate"]["resources"].pop(), "subject's digest"),
        (lambda s: s["predicate"]["resources"][0].update(name="../1/.hidden"), "is missing"),
    ],
)
def test_a_well_signed_statement_may_still_be_unfit(version, refusal, key, change, cause):
    _, statement = open_bundle(version)
    change(statement)
    replace_statement(version, statement, key)
    assert cause in refusal()


def test_base64_may_be_url_safe_and_unpadded(verify, version, key):
    _, statement = open_bundle(version)
    statement["subject"][0]["name"] = "???>>>"  # whose encoding has both of the special letters
    replace_statement(version, statement, key)
    bundle, _ = open_bundle(version)
    envelope = bundle["dsseEnvelope"]
    for holder, name in ((envelope, "payload"), (envelope["signatures"][0], "sig")):
        holder[name] = base64.urlsafe_b64encode(base64.b64decode(holder[name])).decode().rstrip("=")
    assert {"-", "_"} <= set(envelope["payload"])
    assert "signed" in verify({"1/model.sig": bundle}, f"--trusted-key={key.public}")


def test_the_unsigned_outer_config_only_schedules(verify, version, refusal, key):
    allowed = {"version_policy": {"all": {}}, "dynamic_batching": {"max_requests": 2}}
    verify({"config.json": allowed}, f"--trusted-key={key.public}")
    write_files(version.parent, {"config.json": allowed | {"entry_point": "main"}})
    assert 'move "entry_point"' in refusal()


def test_a_kubernetes_volume_verifies(tensorctl, version, tmp_path, key):
    volume = write_files(tmp_path / "volume", {})
    version.rename(volume / "..2025_01_01")
    (volume / "..data").symlink_to("..2025_01_01")
    for path in (volume / "..data").iterdir():
        (volume / path.name).symlink_to(f"..data/{path.name}")
    assert "signed" in tensorctl("verify", volume, f"--trusted-key={key.public}").stdout


def test_the_wrong_kind_of_key_is_named(tensorctl, verify, version, tmp_path, key):
    def signing_error(path, *flags):
        return tensorctl("sign", "--key", path, version, *flags, check=False).stderr

    run(OPENSSL, "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "ed.pem")
    encrypting = ("-aes256", "-passout", "pass:secret", "-out", tmp_path / "locked.pem")
    run(OPENSSL, "ec", "-in", key.private, *encrypting)
    assert "ECDSA" in signing_error(tmp_path / "ed.pem")
    assert "public key" in signing_error(key.public)
    assert "--password" in signing_error(tmp_path / "locked.pem")
    assert signing_error(tmp_path / "locked.pem", "--password=secret") == ""
    assert "private key" in verify({}, f"--trusted-key={key.private}", fails=True)

    unusual = tmp_path / "unusual.pem"
    run(OPENSSL, "ec", "-in", key.private, "-pubout", "-conv_form", "compressed", "-out", unusual)
    assert "-conv_form uncompressed" in verify({}, f"--trusted-key={unusual}", fails=True)
    unusual.write_text(key.public.read_text() * 2)
    assert "several keys" in verify({}, f"--trusted-key={unusual}", fails=True)


@pytest.mark.parametrize("algorithm", ["x25519", "x448"])
def test_a_key_that_only_mbedtls_3_can_read_is_refused_for_its_curve(verify, tmp_path, algorithm):
    private, public = tmp_path / "other.pem", tmp_path / "other.pub"
    run(OPENSSL, "genpkey", "-algorithm", algorithm, "-out", private)
    run(OPENSSL, "pkey", "-in", private, "-pubout", "-out", public)
    assert "must be ECDSA" in verify({}, f"--trusted-key={public}", fails=True)


def test_a_signed_version_may_be_overwritten_in_place(tensorctl, serve, version, key):
    """Unsigned, the new weights would serve with the old program in between."""
    server = serve(version.parent, f"--trusted-key={key.public}")
    assert index(server, "m")[1]["signed_by"] == str(key.public)
    with Clients(server, [("m", None)], lambda _, answer: answer in (1, 7)):
        write_files(version, {"weights.safetensors": weights_file({"w": 5})})
        wait_for_reason(server, "m", 1, "weights.safetensors does not match")
        write_files(version, version_files(7))
        tensorctl("sign", "--key", key.private, version)
        wait_for_answer(server, "m", (1, 7))
