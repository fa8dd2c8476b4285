"""Every refusal has one shape: {"error": {"kind", "message"}}."""

import logging
from dataclasses import dataclass

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from earmark.errors import ConflictError, EarmarkError, InputError, NoModelError, NotFoundError, UsageError
from earmark.records import Failure

KINDS = {
    400: "bad_request",
    401: "unauthorised",
    403: "forbidden",
    404: "not_found",
    405: "wrong_method",
    408: "too_slow",
    409: "conflict",
    413: "too_large",
    422: "invalid",
    429: "busy",
    503: "unavailable",
}
STATUSES: dict[type, int] = {UsageError: 422, NotFoundError: 404, ConflictError: 409, NoModelError: 409}

log = logging.getLogger("earmark")


@dataclass(frozen=True)
class Problem:
    error: Failure


def status_of(error: InputError) -> int:
    return 413 if error.kind == "too_large" else 422


def explain_errors(app: FastAPI) -> None:
    app.exception_handler(HTTPException)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(EarmarkError)(_failed)
    app.exception_handler(OSError)(_failed)


def _problem(status: int, message: str, kind: str | None = None) -> JSONResponse:
    message = message.encode(errors="backslashreplace").decode()
    return JSONResponse({"error": {"kind": kind or KINDS.get(status, "error"), "message": message}}, status)


async def _refused(_: Request, error: HTTPException) -> JSONResponse:
    response = _problem(error.status_code, error.detail)
    response.headers.update(error.headers or {})
    return response


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    first = error.errors()[0]
    return _problem(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")


async def _failed(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, InputError):
        return _problem(status_of(error), error.message, error.kind)
    if status := STATUSES.get(type(error)):
        return _problem(status, str(error))
    log.error("%s", error)  # it may name this machine's paths
    return _problem(503, "The server cannot use its store. Its log has the cause.")
