"""The OpenAPI document, made from the registered routes and their models."""

import re
from functools import cache
from http import HTTPStatus
from typing import Any

import azure.durable_functions as df
import azure.functions as func
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from triggers.api.documents import ProblemDetails
from triggers.api.problems import answer
from triggers.api.routing import ENDPOINTS, LIMIT, MAX_PAGE_SIZE, PAGE_SIZE, Call, Endpoint, Query, route
from triggers.auth.local import USER_HEADER

blueprint = df.Blueprint()

Json = dict[str, Any]
References = dict[tuple[Any, JsonSchemaMode], Json]

_SCHEMES = {
    "entra": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT", "description": "An Entra access token."},
    "local": {"type": "apiKey", "in": "header", "name": USER_HEADER, "description": "The caller's own word."},
}


@route(blueprint, "GET", "openapi.json", "Reader")
def describe_api(call: Call) -> func.HttpResponse:
    """This document."""
    return answer(document(str(call.app.settings.auth)))


@cache
def document(auth: str) -> Json:
    wanted: list[tuple[type[BaseModel], JsonSchemaMode]] = [(ProblemDetails, "serialization")]
    wanted += [(endpoint.body, "validation") for endpoint in ENDPOINTS if endpoint.body]
    wanted += [(endpoint.answers, "serialization") for endpoint in ENDPOINTS if endpoint.answers]
    references, schemas = models_json_schema(list(dict.fromkeys(wanted)), ref_template="#/components/schemas/{model}")
    paths: dict[str, Json] = {}
    for endpoint in ENDPOINTS:
        paths.setdefault(f"/api/{endpoint.path}", {})[endpoint.method.lower()] = _operation(endpoint, references, auth)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "aks-cutover",
            "version": "1",
            "description": "Checked, approved and durable cutovers for AKS clusters. Answers may gain fields.",
        },
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {auth: _SCHEMES[auth]}},
    }


def _operation(endpoint: Endpoint, references: References, auth: str) -> Json:
    operation: Json = {
        "operationId": endpoint.name,
        "summary": endpoint.summary,
        "description": f"Needs the role {endpoint.needs}." if endpoint.needs else "The app asks for no sign-in.",
        "security": [{auth: []}] if endpoint.needs else [],
        "parameters": _parameters(endpoint),
        "responses": _success(endpoint, references) | _failures(endpoint, references),
    }
    if body := endpoint.body:
        operation["requestBody"] = {
            "required": any(field.is_required() for field in body.model_fields.values()),
            "content": {"application/json": {"schema": references[body, "validation"]}},
        }
    return operation


def _parameters(endpoint: Endpoint) -> list[Json]:
    text = {"type": "string"}
    names = re.findall(r"\{(\w+)\}", endpoint.path)
    parameters: list[Json] = [{"name": name, "in": "path", "required": True, "schema": text} for name in names]
    parameters += map(_query_parameter, endpoint.query)
    if endpoint.idempotent:
        meaning = "The same key again, from the same caller, returns what the first request made."
        parameters.append({"name": "Idempotency-Key", "in": "header", "description": meaning, "schema": text})
    return parameters


def _query_parameter(query: Query) -> Json:
    meaning = f"Must be {query.meaning}."
    schema: Json = {"type": "string", "pattern": f"^(?:{query.pattern})$"}
    if query == LIMIT:
        meaning = f"How many items. More than {MAX_PAGE_SIZE} counts as {MAX_PAGE_SIZE}."
        schema = {"type": "integer", "minimum": 1, "maximum": 999_999, "default": PAGE_SIZE}
    elif re.fullmatch(r"\w+(\|\w+)+", query.pattern):
        schema = {"type": "string", "enum": query.pattern.split("|")}
    return {"name": query.name, "in": "query", "description": meaning, "schema": schema}


def _success(endpoint: Endpoint, references: References) -> Json:
    schema = references[endpoint.answers, "serialization"] if endpoint.answers else {"type": "object"}
    content = {"application/json": {"schema": schema}}
    content |= {media.partition(";")[0]: {"schema": {"type": "string"}} for media in endpoint.media}
    if endpoint.method == "GET" or endpoint.status == 200:
        return {"200": {"description": "OK", "content": content}}
    location = {"Location": {"required": True, "description": "Where to follow it.", "schema": {"type": "string"}}}
    meaning = "Stored. The engine does the rest." if endpoint.status == 202 else "Stored."
    return {str(endpoint.status): {"description": meaning, "headers": location, "content": content}}


def _failures(endpoint: Endpoint, references: References) -> Json:
    if endpoint.needs is None:
        return {}
    statuses = [400, 401, 403, 429, 500, 503]
    statuses += [404] if "{" in endpoint.path else []
    statuses += [409, 413, 502] if endpoint.method != "GET" else []
    statuses += [422] if endpoint.idempotent else []
    content = {"application/problem+json": {"schema": references[ProblemDetails, "serialization"]}}
    return {str(status): {"description": HTTPStatus(status).phrase, "content": content} for status in sorted(statuses)}
