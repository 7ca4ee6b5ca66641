"""Every form acts once, however often it is sent.

Each form that a page draws gets a random token. A submission is that token with everything else
that was sent, so a form that is altered and sent again is a new submission. The first request to
record a submission in the database runs its route. Any other, in any process, waits for it:

- If the answer has a `Location`, the form acted, and every repeat is led to the same place.
- Any other answer changed nothing. The record is then deleted, so the form can be sent again.

The record holds a hash, the place and the message. The token is not stored, so the hash gives no
way to test a guess at what was sent.
"""

import re
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial, wraps
from typing import Any

import sqlalchemy as sa
from fastapi import Request, Response
from fastapi.routing import APIRoute

from riskplane.app.common.errors import DATABASE_DOWN, Conflict
from riskplane.app.common.threads import run_periodically
from riskplane.app.db.tables import Row, form_submissions, now
from riskplane.app.scoring.requests import hash_of_file, hash_of_json
from riskplane.app.web.dashboard.addresses import Done, done, see_other
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.uploads import Upload

TOKEN = "form_token"

_REMEMBERED_FOR = timedelta(days=1)
_POLL_SECONDS = 0.05
_HEARTBEAT_SECONDS = 5
_SILENCE_SECONDS = 30  # A process that has missed this many seconds of heartbeats has died.

# Users' text is escaped, so it cannot match.
_FORM = re.compile(r"(<form\b.*?)(</form>)", re.DOTALL)


def with_tokens(html: str) -> str:
    """Give a token to each form that can be posted."""
    field = f'<input type="hidden" name="{TOKEN}" value="{secrets.token_urlsafe(16)}">'
    return _FORM.sub(lambda form: form[1] + field * ('method="post"' in form[1]) + form[2], html)


class PageRoute(APIRoute):
    """A route of the dashboard. If it takes a posted form or an upload, it acts on that once."""

    def __init__(self, path: str, endpoint: Callable[..., Response], **options: Any) -> None:
        is_posted = "POST" in (options.get("methods") or ())
        super().__init__(path, _acting_once(endpoint) if is_posted else endpoint, **options)


def _acting_once(endpoint: Callable[..., Response]) -> Callable[..., Response]:
    """Wrap the endpoint itself, which runs only once the caller is admitted and the body read."""

    @wraps(endpoint)
    def guarded(**arguments: Any) -> Response:
        request, act = arguments["page"].request, partial(endpoint, **arguments)
        sent = next((one for one in arguments.values() if isinstance(one, Form | Upload)), None)
        request.state.submission = key = None if sent is None else _submission_key(request, sent)
        return _Submission(request.app.state.runtime.engine, key).answer(act) if key else act()

    return guarded


def _submission_key(request: Request, sent: Form | Upload) -> str | None:
    """Return None for a post with no token, and for signing in or out, which are safe to repeat."""
    fields, caller = sent.fields, request.state.caller
    if isinstance(sent, Upload):  # Its other fields are options, and an unknown one is refused.
        sent.fields = [(name, text) for name, text in fields if name != TOKEN]
    if caller is None or not dict(fields).get(TOKEN):
        return None
    content = hash_of_file(sent.path) if isinstance(sent, Upload) else None
    return hash_of_json([caller.name, request.scope["path"], fields, content])


class _Submission:
    def __init__(self, engine: sa.Engine, key: str) -> None:
        self._engine, self._key = engine, key
        self._is_this = form_submissions.c.sha256 == key

    def answer(self, act: Callable[[], Response]) -> Response:
        while not self._claim():
            if first := self._wait_for_the_first():
                return first
        response, ended = None, threading.Event()
        run_periodically(
            "mark a form as being worked on", self._heartbeat, _HEARTBEAT_SECONDS, ended
        )
        try:
            response = act()
            return response
        finally:
            ended.set()
            with suppress(*DATABASE_DOWN):  # The user must still learn what the form did.
                self._record_answer(response)

    def _claim(self) -> bool:
        expired = form_submissions.c.created_at < now() - _REMEMBERED_FOR
        try:
            self._write(
                form_submissions.delete().where(expired),
                form_submissions.insert().values(sha256=self._key),
            )
        except sa.exc.IntegrityError:
            return False
        return True

    def _heartbeat(self) -> None:
        self._write(form_submissions.update().where(self._is_this).values(seen_at=now()))

    def _record_answer(self, response: Response | None) -> None:
        if response is None or "location" not in response.headers:
            self._write(form_submissions.delete().where(self._is_this))
            return
        answer = {"place": response.headers["location"]}
        if isinstance(response, Done):
            answer |= {"message": response.message.text, "tone": response.message.tone}
        self._write(form_submissions.update().where(self._is_this).values(answer))

    def _wait_for_the_first(self) -> Response | None:
        """Return the answer to the first request, or None if that request changed nothing."""
        seen_at, deadline = None, 0.0
        while (first := self._read()) and first.place is None:
            if first.seen_at != seen_at:  # Hosts' clocks may differ, so only a change counts.
                seen_at, deadline = first.seen_at, time.monotonic() + _SILENCE_SECONDS
            if time.monotonic() > deadline:
                raise Conflict(
                    "This form was sent before, and the service stopped while working on it. "
                    "Open its page again, and see whether it took effect."
                )
            time.sleep(_POLL_SECONDS)
        if first is None:
            return None
        if first.message is None:
            return see_other(first.place)
        message = f"{first.message} The form was sent again, and acted only once."
        return done(first.place, message, first.tone)

    def _read(self) -> Row | None:
        with self._engine.connect() as connection:
            return connection.execute(form_submissions.select().where(self._is_this)).first()

    def _write(self, *statements: sa.Executable) -> None:
        with self._engine.begin() as connection:
            for statement in statements:
                connection.execute(statement)
