"""The served OpenAPI document, against the real routes."""

import re

import jsonschema
import openapi_spec_validator
import pytest

from tests.support import programs, serving


@pytest.fixture(scope="module")
def document(server):
    return server.get("/openapi.json").json()


def operations(document):
    paths = document["paths"].items()
    return [(method, path) for path, item in paths for method in item if method != "parameters"]


def check(document, reference, value):
    schema = {"$ref": f"{reference}/content/application~1json/schema", **document}
    jsonschema.validate(value, schema, jsonschema.Draft202012Validator)


def test_it_is_valid(document):
    openapi_spec_validator.validate(document)


def test_it_lists_exactly_the_routes_of_the_table(document):
    table = re.findall(
        r'\{"(GET|POST)", "(/.*?)"', (programs.ROOT / "server/http/routes.c").read_text()
    )
    assert set(operations(document)) == {
        (method.lower(), pattern.replace("{model}", model))
        for method, pattern in table
        for model in ("{name}", "{name}/versions/{version}")
    }


def test_every_operation_answers_as_it_says(server, document):
    inference = serving.request([1, 2, 3], [3], id="1", parameters={"priority": 1})
    check(document, "#/components/requestBodies/Inference", inference)
    for method, path in sorted(operations(document), key=lambda pair: "unload" in pair[1]):
        responses = document["paths"][path][method]["responses"]
        body = inference if path.endswith("/infer") else None
        response = server.request(method.upper(), path.format(name="scores", version=1), body)
        assert response.status == 200, path
        reference = responses["200"]["$ref"]
        content = document["components"]["responses"][reference.split("/")[-1]]["content"]
        if content[response.headers.get_content_type()]:
            check(document, reference, response.json())
        if "{name}" in path:
            response = server.request(method.upper(), path.format(name="absent", version=1), body)
            assert response.status == 404, path
            check(document, responses["default"]["$ref"], response.json())
