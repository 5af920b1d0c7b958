"""Errors in OpenAI's shape. The API's own are in English, as programmers expect."""

from typing import Any

from flask import jsonify, request
from werkzeug import Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from errors import UserError

TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
CODES = {404: "not_found", 405: "method_not_allowed", 413: "request_too_large", 429: "rate_limit_exceeded"}


class ApiError(UserError):
    """`param` is the field of the request that is at fault, and `code` is for programs to compare."""

    def __init__(
        self,
        message: str,
        status: int = 400,
        *,
        param: str | None = None,
        code: str | None = None,
        retry_after: int | None = None,
    ) -> None:
        super().__init__(message, status, retry_after=retry_after)
        self.param, self.code = param, code


def error_body(error: UserError) -> dict[str, Any]:
    param, code = (error.param, error.code) if isinstance(error, ApiError) else (None, None)
    kind = TYPES.get(error.status, "server_error" if error.status >= 500 else "invalid_request_error")
    code = code or CODES.get(error.status)
    return {"error": {"message": str(error), "type": kind, "param": param, "code": code}}


def error_response(error: UserError) -> Response:
    response = jsonify(error_body(error))
    # OpenAI's clients know 400 for a request that will never do.
    response.status_code = 400 if error.status == 422 else error.status
    response.headers.update(error.headers)
    if error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def http_error_response(error: HTTPException) -> Response:
    status = error.code or 500
    explanations = {
        404: "The API has nothing at this address. It offers /v1/chat/completions, /v1/models and /mcp. "
        "If your client uses the Responses API, set it to Chat Completions.",
        405: f"This address does not take {request.method}.",
        413: f"The request is larger than {request.max_content_length} bytes.",
        500: "Something went wrong on our side. Try again, and if it goes on tell an admin.",
    }
    response = error_response(ApiError(explanations.get(status, "The request was not understood."), status))
    if isinstance(error, MethodNotAllowed):
        response.allow.update(error.valid_methods or ())
    return response
