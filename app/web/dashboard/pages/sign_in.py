"""Signing in with an API key, and signing out."""

from fastapi import Request, Response

from riskplane.app.auth import sessions
from riskplane.app.web.dashboard.addresses import HOME, address, on_this_site, see_other
from riskplane.app.web.dashboard.forms import Asked, Form, Posted
from riskplane.app.web.dashboard.messages import done
from riskplane.app.web.dashboard.rendering import page, page_router
from riskplane.app.web.dependencies import Services

router = page_router()


def sign_in_form(
    request: Request, way_back: str, form: Form | None = None, status: int = 200
) -> Response:
    return page(request, "sign_in.html", form, status, way_back=on_this_site(way_back))


@router.get("/sign-in")
def ask_for_a_key(runtime: Services, request: Request, asked: Asked) -> Response:
    if not runtime.keys.required:
        return page(request, "no_keys.html")
    return sign_in_form(request, asked.text("next", HOME))


@router.post("/sign-in")
def sign_in(runtime: Services, request: Request, form: Posted) -> Response:
    with form.attempt():
        token = sessions.sign_in(runtime.engine, form.text("key").strip())
        response = see_other(on_this_site(form.text("next")))
        response.set_cookie(
            sessions.COOKIE,
            token,
            max_age=int(sessions.LIFETIME.total_seconds()),
            httponly=True,
            samesite="lax",  # so that a link from an email or a ticket opens signed in
            secure=request.url.scheme == "https",
        )
        return response
    return sign_in_form(request, form.text("next"), form)


@router.post("/ui/sign-out")
def sign_out(runtime: Services, request: Request) -> Response:
    sessions.sign_out(runtime.engine, request.cookies.get(sessions.COOKIE, ""))
    response = done(address("sign-in"), "You are signed out.")
    response.delete_cookie(sessions.COOKIE)
    return response
