"""The cookie by which a browser reads where it can send no token: links, downloads and `EventSource`."""

from fastapi import APIRouter, Request, Response

from hearthcast.stream.api.gate import bearer_token, cookie_name
from hearthcast.stream.api.tokens import cookie_for

router = APIRouter(prefix="/v1", tags=["access"])


@router.post("/session", status_code=204)
async def sign_in(request: Request, response: Response) -> None:
    """Set a cookie that allows reading, until the browser closes or the request's token is changed."""
    if token := bearer_token(request):
        over_tls = request.headers.get("origin", "").startswith("https:")
        response.set_cookie(cookie_name(request), cookie_for(token), httponly=True, samesite="lax", secure=over_tls)


@router.delete("/session", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    """Remove that cookie."""
    response.delete_cookie(cookie_name(request))
