"""Two people's pages, open at once in a real browser."""

import pytest
from playwright.sync_api import expect

from riskplane.app.auth.keys import create_key
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import now, sessions
from tests.dashboard.browser import follow, press, read
from tests.support.api import bearer, score
from tests.support.loans import SAFE, candidate, store_version
from tests.support.processes import Service

LOANS = "/ui/models/loans"
BAND = "Approve up to a PD of (%)"


@pytest.fixture
def service(sqlite):
    """Versions 1 to 3 have been live in turn. Version 4 is a rating model."""
    for _ in range(3):
        store_version(sqlite, "loans", candidate(), promote=True)
    store_version(sqlite, "loans", candidate(rating=True))
    key = bearer(sqlite, "loan system", "admin")
    with Service(url_of(sqlite), "--no-worker") as running:
        running.client.headers.update(key)
        yield running


@pytest.fixture
def people(new_page, sqlite, tmp_path):
    pages = [new_page(), new_page()]
    for page, name in zip(pages, ("credit", "risk"), strict=True):
        page.key, page.pictures = create_key(sqlite, name, Role.ADMIN, COMMAND_LINE), tmp_path
        page.goto(LOANS)
        sign_in(page)
    return pages


def sign_in(page):
    page.get_by_label("API key").fill(page.key)
    press(page, "Sign in")
    read(page, "is live")


def see_no_message(page):
    read(page, "loans")
    expect(page.locator("main > .notice:is(.good, .bad)")).to_have_count(0)


def open_in(pages, address):
    for page in pages:
        page.goto(address)


def both_roll_back(first, second):
    press(first, "Roll back to version 2")
    read(first, "Version 2 of 'loans' is live. It replaces version 3.", picture="rolled-back")
    press(second, "Roll back to version 2")
    read(second, "Nothing was changed", "by 'credit'", picture="rolled-back-late")
    for page in first, second:
        page.reload()
        see_no_message(page)
        read(page, "Version 2 is live")


def stop_a_replaced_challenger(first, second):
    first.goto(LOANS + "/versions/1")
    press(first, "Run as challenger")
    read(first, "Version 1 in shadow")
    second.goto(LOANS + "/versions/3")
    press(second, "Run as challenger, in place of version 1")
    read(second, "Version 3 in shadow")
    press(first, "Stop the challenger, version 1")
    read(first, "Nothing was changed", "Version 3 in shadow")
    press(first, "Stop the challenger, version 3")
    read(first, "Version 3 is no longer the challenger")


def both_promote_a_rating_model(first, second):
    open_in((first, second), LOANS + "/versions/4")
    press(first, "Promote version 4")
    read(first, "Version 4 is a rating model", "Version 2 is live", picture="asked-first")
    press(first, "Put version 4 live anyway")
    read(first, "Version 4 is live")
    press(second, "Promote version 4")
    read(second, "Nothing was changed", "version 4 is live")
    press(first, "Roll back to version 2")
    press(first, "Put version 2 live anyway")
    read(first, "Version 2 is live")


def clear_a_band_after_going_back(page):
    follow(page, "Policy")
    page.get_by_label(BAND).fill("7")
    press(page, "Preview")
    read(page, "This is a preview")
    press(page, "Save the policy")
    read(page, "The new policy is in force. Approve up to a PD of: from not set to 7%.")
    page.go_back()
    read(page, "Policy 2 is in force", picture="back-at-a-preview")
    page.get_by_label(BAND).fill("")
    press(page, "Save the policy")
    read(page, "Policy 3 is in force", "no refer band", "from 7% to not set")


def both_edit_the_policy(first, second):
    open_in((first, second), LOANS + "/policy")
    first.get_by_label(BAND).fill("10")
    second.get_by_label("Cost ratio").fill("2")
    press(first, "Save the policy")
    read(first, "Policy 4 is in force")
    press(second, "Save the policy")
    read(second, "Nothing was changed", "by credit", "from not set to 10%", picture="policy-late")
    press(second, "Save the policy")
    read(second, "Nothing was changed", "cannot be saved")
    expect(second.get_by_label("Cost ratio")).to_have_value("2")
    follow(second, "Policy")
    second.get_by_label("Cost ratio").fill("2")
    press(second, "Save the policy")
    read(second, "The new policy is in force. Cost ratio: from 5 to 2.")


def both_reword_reasons(first, second):
    open_in((first, second), LOANS + "/reasons")
    first.get_by_label("Sentence for income", exact=True).fill("Income is low")
    second.get_by_label("Sentence for usage", exact=True).fill("Near the limit")
    press(first, "Save the wording")
    read(first, "The new wording is in force")
    press(second, "Save the wording")
    read(second, "Nothing was changed", picture="wording-late")
    follow(second, "Reasons")
    second.get_by_label("Sentence for usage", exact=True).fill("Near the limit")
    press(second, "Save the wording")
    read(second, "The new wording is in force")
    expect(second.get_by_label("Sentence for income", exact=True)).to_have_value("Income is low")
    expect(second.get_by_label("Sentence for usage", exact=True)).to_have_value("Near the limit")


def go_back_to_a_refused_form(page):
    follow(page, "Policy")
    page.get_by_label(BAND).fill("90")
    press(page, "Save the policy")
    read(page, f"“{BAND}” is above the decline cut-off")
    follow(page, "Audit")
    read(page, "Reworded reasons", "Stopped the challenger, version 3", picture="audit")
    page.go_back()
    read(page, "Policy 7 is in force")
    see_no_message(page)


def replay_and_erase(page, client):
    ids = [score(client, SAFE, reference="A-1").json()["decision_id"] for _ in range(3)]
    page.goto(f"/ui/decisions/{ids[0]}")
    press(page, "Replay it")
    read(page, "the answer is identical")
    follow(page, "Audit")
    read(page, "Audit trail")
    page.go_back()
    read(page, "the answer is identical")
    page.get_by_text("Erase this applicant").click()
    page.get_by_label("I understand that this cannot be undone").check()
    read(page, "The reference A-1 has 3 decisions", picture="erasure")
    press(page, "Erase")
    read(page, "Erased 3 decisions.", "No decisions yet")


def let_the_session_end(page, engine):
    page.goto(LOANS + "/versions/3")
    with engine.begin() as connection:
        connection.execute(sessions.update().values(expires_at=now()))
    press(page, "Promote version 3")
    read(page, "nothing was done", picture="session-ended")
    sign_in(page)
    read(page, "Version 2 is live", "Promote version 3")


def test_every_action_does_what_its_page_said_or_nothing(people, service, sqlite):
    first, second = people
    both_roll_back(first, second)
    stop_a_replaced_challenger(first, second)
    both_promote_a_rating_model(first, second)
    clear_a_band_after_going_back(first)
    both_edit_the_policy(first, second)
    both_reword_reasons(first, second)
    go_back_to_a_refused_form(first)
    replay_and_erase(first, service.client)
    let_the_session_end(second, sqlite)
