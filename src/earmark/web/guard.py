"""Checks a request's token and role before any of its body is read, and holds the body to the limits."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, get_origin

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message, Receive

from earmark.records.moderation import ROLES, Role, Token
from earmark.store import tokens
from earmark.web.problems import Problem
from earmark.web.service import Service

LARGEST_JSON = 2**20  # bytes

_bearer = HTTPBearer(auto_error=False, description="From `earmark token add NAME`.")


def router(prefix: str = "/v1") -> APIRouter:
    responses: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}
    return APIRouter(prefix=prefix, route_class=_Guarded, dependencies=[Depends(_bearer)], responses=responses)


def needs(role: Role, hears_file: bool = False) -> dict[str, Any]:
    """A route's `openapi_extra`, which is also what the guard goes by."""
    return {"x-role": role} | ({"x-hears-file": True} if hears_file else {})


def answering(media_type: str) -> dict[str, Any]:
    """The options of a route whose answer is not JSON."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


class _Guarded(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, extra = super().get_route_handler(), self.openapi_extra or {}
        role, hears_file = extra["x-role"], "x-hears-file" in extra

        async def guarded(request: Request) -> Response:
            service: Service = request.app.state.service
            limits = service.home.settings.server
            request.state.token = await _admitted(service, request, role)
            self._refuse_unknown(request)
            most = int(limits.max_body_mb * 1e6) if hears_file else LARGEST_JSON
            if int(request.headers.get("content-length", 0)) > most:
                raise _too_large(most)
            if hears_file and service.files_in_hand >= limits.max_files:
                raise HTTPException(
                    429, "The server has as many files as it can take. Try again.", {"Retry-After": "1"}
                )
            service.files_in_hand += hears_file
            try:
                return await handle(
                    Request(request.scope, _limited(request.receive, most, service.home.settings.stall_s))
                )
            finally:
                service.files_in_hand -= hears_file

        return guarded

    def _refuse_unknown(self, request: Request) -> None:
        """A filter or a `block` that was ignored would mislead, or lose something."""
        models: list[Any] = [each.field_info.annotation for each in self.dependant.query_params]
        known = {name: field for model in models for name, field in model.model_fields.items()}
        for name in request.query_params:
            if name not in known:
                hint = "Its fields go in the body." if self.body_field else f"It takes: {', '.join(known) or 'none'}."
                raise HTTPException(422, f'This route has no query parameter "{name}". {hint}')
            if len(request.query_params.getlist(name)) > 1 and get_origin(known[name].annotation) is not list:
                raise HTTPException(422, f'"{name}" takes one value.')
        has_body = int(request.headers.get("content-length", 0)) > len("{}") or "transfer-encoding" in request.headers
        if has_body and not self.body_field:
            raise HTTPException(422, "This route takes no body. Its parameters go in the query.")


async def _admitted(service: Service, request: Request, role: Role) -> Token:
    challenge = {"WWW-Authenticate": "Bearer"}
    if not (given := await _bearer(request)):
        raise HTTPException(401, 'Send a token, as "Authorization: Bearer TOKEN".', challenge)
    token = await run_in_threadpool(lambda: service.home.query(lambda db: tokens.holder(db, given.credentials)))
    if not token:
        raise HTTPException(401, "The token is unknown or revoked.", challenge)
    if ROLES.index(token.role) < ROLES.index(role):
        raise HTTPException(403, f'This needs the role "{role}", and the token has "{token.role}".')
    return token


def _limited(receive: Receive, most: int, patience_s: float) -> Receive:
    size = 0

    async def limited() -> Message:
        nonlocal size
        try:
            message = await asyncio.wait_for(receive(), patience_s)
        except TimeoutError:
            raise HTTPException(408, f"Nothing of the body has come for {patience_s:g} s.") from None
        if (size := size + len(message.get("body", b""))) > most:
            raise _too_large(most)
        return message

    return limited


def _too_large(most: int) -> HTTPException:
    return HTTPException(413, f"The body is over the limit of {most / 1e6:g} MB.")


async def _caller(request: Request) -> Token:
    return request.state.token


Caller = Annotated[Token, Depends(_caller)]
