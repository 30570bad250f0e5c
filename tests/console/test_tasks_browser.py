"""Tasks in Chromium: every action, and pages that update while a person is using them."""

import pytest
from playwright.sync_api import expect

from tests.console.support import click, said
from tests.support.fleet import wait_for

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("api")]


def test_running_work_updates_around_a_draft_and_is_stopped_retried_and_dropped(project, fleet, page):
    project.add_agent("web", "--command", str(fleet.program("web", f"echo Reading; {wait_for('never')}")))
    task = fleet.send("web", "Fix the cart\n" + "A long story.\n" * 60)["task"]
    other = page.context.new_page()
    other.goto(f"{page.root}tasks")
    page.goto(f"{page.root}tasks/{task}")
    reply = page.get_by_label("Your reply")
    reply.fill("Half a")
    top = reply.bounding_box()["y"]

    fleet.start()
    expect(page.locator("#runs pre")).to_have_text("Reading")
    page.keyboard.type(" thought")
    expect(reply).to_have_value("Half a thought")
    assert abs(reply.bounding_box()["y"] - top) < 2 and page.evaluate("scrollY") > 0

    other.get_by_role("link", name="its run").click()
    expect(other.locator("#activity pre")).to_have_text("Reading")
    click(page, "Stop")
    expect(other.locator("#next-try")).to_contain_text("There is no other until you ask")
    click(page, "Retry")
    expect(page.locator("#runs .state")).to_have_text(["running", "stopped"])
    expect(page.locator("#thread textarea")).to_have_value("Half a thought")
    click(page, "Send")
    assert fleet.unread("web")[-1]["text"] == "Half a thought"
    click(page, "Drop")
    project.json("reply", task, "From a terminal")
    expect(page.locator("#thread")).to_contain_text("From a terminal")  # and the question is still open
    assert fleet.task(task)["state"] == "working"
    click(page, "Drop it")
    expect(page.locator("#runs .state")).to_have_text(["stopped", "stopped"])
    assert fleet.task(task)["state"] == "dropped"


def test_the_first_page_answers_dismisses_and_lands_while_a_check_runs(project, fleet, page):
    check = fleet.folder / "check"
    check.write_text(f"HERE={fleet.folder}; echo ran >> $HERE/checks; {wait_for('go')}")
    project.configure(f'[land]\ncheck = ["sh {check}"]')
    project.commit()
    first, second = (fleet.work("api", f"touch api/{name}")["id"] for name in "ab")
    asking = fleet.work("api", "touch outside; nafuda send human 'Which currency?'")["id"]
    page.reload()

    page.locator(f"#{first}").get_by_role("button", name="Land").dblclick(delay=50)
    expect(page.locator(f"#{first}")).to_contain_text("landing")
    click(page.locator(f"#{second}"), "Reply")
    page.keyboard.type("Add a")
    project.json("reply", second, "Meanwhile, from a terminal")
    fleet.touch("go")
    expect(page.locator("#notice")).to_contain_text(f"Task {first} landed on main")
    expect(page.locator(f"#waiting #{second} textarea")).to_be_focused()  # its row has moved, with the draft
    page.keyboard.type(" test")
    click(page, "Send")
    assert "Sent to api" in said(page) and fleet.unread("api")[-1]["text"] == "Add a test"
    assert fleet.lines("checks") == ["ran"]

    click(page, "Dismiss")
    click(page.locator(f"#ready #{asking}"), "Land")
    expect(page.locator("form.editor")).to_contain_text("outside its scope")
    click(page, "Land it")
    expect(page.locator(f"#{asking}")).to_have_count(0)
    assert (project.root / "outside").exists() and not (project.root / "api/b").exists()
